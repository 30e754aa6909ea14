#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "stream/checkpoint.h"

namespace tailrace::merge {

// For a transformed table: which rows are held back, and which row of the source owns each computed key. Rows
// are named by the keys of their reports. Its changes go into the checkpoint.
class Gate {
 public:
  Gate(const stream::Catalog& catalog, stream::Checkpoint& checkpoint, const Schema& schema)
      : catalog_(catalog),
        checkpoint_(checkpoint),
        schema_(schema),
        state_(checkpoint.table(schema.table_id)) {}

  // It counts the violation, unless the row is held for it already.
  void hold(std::string_view key, std::string_view row, std::string_view violation, Instant time,
            std::string_view wanted_key = {});
  void release(std::string_view key);
  // Takes a held row off the quarantine's list, for as long as it is reported as it is now.
  void drop(std::string_view key);
  void count(std::string_view violation);

  // Empty if the row has none.
  [[nodiscard]] std::string target_key_of(std::string_view key) const;
  // Returns false, and holds the row, if another has that key.
  bool claim(std::string_view key, std::string_view target_key, std::string_view row, Instant time);
  // Takes the key from its owner. Returns the row that has waited for it, and has it now.
  std::optional<std::string> vacate(std::string_view target_key);

  // Forgets the held rows that the present scan has not met. Returns false if that needs another checkpoint.
  bool release_unseen(std::size_t max_bytes);
  // Comes before any other change in its checkpoint.
  void clear();
  // The same before a reload, whose rows stay dropped if they come again as they were.
  void clear_for_reload();

 private:
  [[nodiscard]] std::optional<std::string> get(stream::TransformKeySpace key_space,
                                               std::string_view key) const {
    return checkpoint_.transform_state().get(key_space, schema_.table_id, key);
  }
  void put(stream::TransformKeySpace key_space, std::string_view key, std::string_view value) {
    checkpoint_.transform_state().put(key_space, schema_.table_id, key, value);
  }
  void mark_dropped(std::string_view key, std::string_view version);
  void save_dropped_rows(std::uint64_t rows);
  void give(std::string_view target_key, std::string_view owner);

  const stream::Catalog& catalog_;
  stream::Checkpoint& checkpoint_;
  const Schema& schema_;
  stream::TableState& state_;
};

}  // namespace tailrace::merge
