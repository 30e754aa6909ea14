#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "capture/strategy.h"

namespace tailrace::capture {

// For capture = "trigger": our triggers on the tables whose changes can cascade into captured ones. Those
// need not be captured themselves. What is noted there makes their heirs need a rescan.
class AncestorTriggers {
 public:
  AncestorTriggers(const Context& context, db::Triggers& triggers) : context_(context), triggers_(triggers) {}

  // Installs what these tables need, and adds the names for remove_except() to `kept`. An ancestor that
  // cannot have its triggers just now becomes the problem of its heirs. The tables stay in use until the next
  // call.
  void attach(const std::vector<Table*>& tables, std::vector<TableName>& kept);

  // Reads a bounded number of entries from the ancestors of `tables`. Returns whether more may be waiting.
  bool poll(const std::vector<Table*>& tables);
  // Reads a bounded number of entries from every ancestor, and waits for locks. Returns the same.
  bool catch_up();

  [[nodiscard]] std::size_t unpurged() const { return unpurged_; }
  // Inside the caller's transaction, once all that was reported is durable.
  void purge();

 private:
  struct Ancestor {
    db::RowChanges changes;  // Those that any heir minds.
    std::vector<std::pair<Table*, const db::RowChanges*>> heirs;
    std::string id;
    std::unique_ptr<db::DeltaTable> delta;  // Null unless it is installed.
  };

  void install(const TableName& name, Ancestor& ancestor);
  bool read_unless_locked(const TableName& name, Ancestor& ancestor);
  bool read_some(Ancestor& ancestor);

  const Context& context_;
  db::Triggers& triggers_;
  std::map<TableName, Ancestor> ancestors_;
  std::size_t unpurged_ = 0;
};

}  // namespace tailrace::capture
