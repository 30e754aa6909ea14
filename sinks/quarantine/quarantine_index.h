#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "sinks/quarantine/quarantine.h"
#include "sinks/sink.h"

namespace tailrace::sinks {

// The entries of one sink's quarantine, without their rows, and the changes to them that are yet to be saved.
// Its ids are those of quarantine_id().
class QuarantineIndex {
 public:
  struct Item {
    Seq seq = 0;
    SchemaId version = 0;
    Label label = Label::kNew;
    bool is_rejected = false;  // Otherwise it only waits behind an earlier version of its row.
    std::optional<Instant> ended_at;
  };
  using Items = std::map<std::string, Item>;

  QuarantineIndex(stream::Stream& stream, const std::string& sink);

  [[nodiscard]] const Items& items() const { return items_; }
  // The last entry of the row `row` before `id`, or the end.
  [[nodiscard]] Items::const_iterator previous(const std::string& row, const std::string& id) const;
  // Those that are to be tried again.
  [[nodiscard]] std::set<std::string>& due() { return due_; }
  // The stored entry, as of the last save().
  [[nodiscard]] std::string read(const std::string& id) const;

  // An entry that is there already stays ended.
  void put(const std::string& id, const Event& event, std::string_view error);
  // A later version of its row has passed the entry.
  void end(const std::string& id, Instant time);
  // Durably, for the entries of the table.
  void make_due(TableId table);
  // Returns the entry that follows.
  Items::const_iterator erase(Items::const_iterator item);
  void erase(const std::string& id);
  // Leaves the stored entry, for erase() to remove later.
  void forget(const std::string& id);

  void save();
  // Saves, and reads the stored entries again.
  void reload();

 private:
  stream::Stream& stream_;
  std::string sink_;
  QuarantineEdits edits_;
  Items items_;
  std::set<std::string> due_;
  std::set<std::string> newly_ended_;
};

}  // namespace tailrace::sinks
