#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "capture/strategy.h"
#include "capture/wal/objects.h"

// Tables that inherit from a captured one and give it their rows. The log reports each under its own id, and
// only if it is published itself.
namespace tailrace::capture::wal {

struct HeirPart {
  std::uint32_t id = 0;
  std::string name;      // Quoted.
  std::string obstacle;  // Why it must not be published; empty if it may be.
  bool has_stored_in_identity = false;
};

// By the id of the captured table. Each plan has an entry.
using HeirParts = std::map<std::uint32_t, std::vector<HeirPart>>;
[[nodiscard]] HeirParts read_heir_parts(const SourceContext& context, const ObjectFacts& objects,
                                        const std::vector<Plan*>& plans);

// Has `check` tell of the heirs that are not published.
void explain_scanned_heirs(const SourceContext& context, const ObjectFacts& objects,
                           const std::vector<Plan*>& plans);

// Asks for the scans that make up for what the log does not say about tables with heirs.
class HeirScans {
 public:
  explicit HeirScans(const Context& context) : context_(context) {}

  // `published` has the ids of the relations that the log reports. It also asks for the sweeps that are due.
  void attach(const std::vector<Table*>& tables, const std::set<std::uint32_t>& published);
  // Asks for a scan of each wanted table that has an unpublished heir.
  void catch_up();

  // The log has taken the key out of one relation of the table. Another may still have it: a row is often
  // moved by an insert and then a delete.
  void on_removed(const Table& table, std::string_view key);
  // Looks for those keys in the source. It must come before the position that passes them is stored.
  void confirm_removals();

 private:
  struct Family {
    Table* table = nullptr;
    bool has_unpublished = false;
    std::vector<std::string> removed;
  };

  bool may_have_any(const Table& table, const std::vector<std::string>& keys);

  const Context& context_;
  std::map<TableName, Family> families_;
};

}  // namespace tailrace::capture::wal
