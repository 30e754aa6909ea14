#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sinks/delivery/target_state.h"
#include "stream/index/snapshot.h"

namespace tailrace::sinks {

// The rejected events that one transaction of a sink passes over, because later events replace their rows.
//
// A mended row comes later in the log than the event that the target rejects, so a sink that stopped at that
// event would never get it. The transaction goes on until the later event is written, and cannot commit
// before.
class Rejections {
 public:
  explicit Rejections(const stream::Stream& stream) : stream_(stream) {}

  // Whether the row has had another event since, as far as that can be told quickly.
  bool is_replaced(const Delivery& rejected, const AssessedTable& assessed);

  // The transaction needs a later event of this row, or this one after all.
  void await(const Delivery& rejected, const TableError& error);
  void track_written(const Delivery& delivery);

  [[nodiscard]] bool awaits_any() const { return !awaited_.empty(); }
  // The label of the first event that was passed over, if the delivery's row is awaited.
  [[nodiscard]] std::optional<Label> first_label(const Delivery& delivery) const;
  // Whether this very event is the last of its row that was passed over.
  [[nodiscard]] bool is_last(const Delivery& delivery) const;

  // Throws the first rejection if a row is still awaited.
  void check_settled() const;
  void clear();

 private:
  struct Awaited {
    Label first_label = Label::kNew;
    Seq last_seq = 0;
  };

  bool differs_from_index(const Delivery& delivery);
  bool has_later_reset(const Delivery& delivery);

  const stream::Stream& stream_;
  std::unique_ptr<stream::Snapshot> snapshot_;
  std::map<TableId, Seq> known_resets_;
  std::map<std::string, Awaited> awaited_;  // By the quarantine_id() of the row.
  std::map<TableId, TableError> first_errors_;
};

// What can be saved of a row whose version has columns that `newest` lacks: the row with NULL in each of them
// in turn, and then in all.
[[nodiscard]] std::vector<std::string> without_gone_values(std::string_view row, const Schema& version,
                                                           const Schema& newest);

}  // namespace tailrace::sinks
