#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>

#include "sinks/delivery/target_state.h"
#include "sinks/quarantine/quarantine_index.h"
#include "sinks/quarantine/rejections.h"

namespace tailrace::sinks {

// Takes events into a sink's transaction, and keeps its quarantine.
//
// An entry is stored before the sink commits past its event. It is erased when an event that replaces it has
// been written: if that transaction fails, the event comes again.
class QuarantiningWriter {
 public:
  // The sink is open. Each event that is written is of one of `tables`.
  QuarantiningWriter(const Route& route, Sink& sink, stream::Stream& stream,
                     const std::map<TableId, AssessedTable>& tables);

  // With `sifts`, an event that the target rejects is passed over if a later one mends its row. Any other
  // goes into quarantine if on_error says so, and else throws. All writes of a transaction must agree on
  // `sifts`, which needs can_sift().
  void write(const EventBatch& batch, bool sifts);
  [[nodiscard]] bool can_sift() const { return isolation_ != nullptr; }
  // Sifts some entries that are due, as a transaction's only write. Returns false if there were none. Those
  // past `loaded` come again in any case.
  bool write_due(Seq loaded);
  // Whether the transaction needs later events before it can commit.
  bool wants_more() { return rejections_.awaits_any() || (can_sift() && isolation_->has_waiting_rows()); }
  void flush(const StreamOffset& offset);
  void discard();

  // The table's target is about to be backfilled, which replaces its entries unless it keeps versions.
  void before_backfill(const AssessedTable& assessed);
  // The table has a new version, under which the target may take its entries.
  void retry_entries(TableId table) { entries_.make_due(table); }

  // The events that were committed since the last call.
  LabelCounts take_counts() { return std::exchange(committed_, {}); }

  // It sees each batch first, and may throw.
  void set_guard(std::function<void(const EventBatch&)> guard) { guard_ = std::move(guard); }

 private:
  using Ids = std::set<std::string>;

  // Counts rows for one message after the commit.
  struct Tally {
    std::size_t rows = 0;
    std::string first_error;

    void add(std::string_view error) {
      if (rows++ == 0) first_error = error;
    }
  };

  // Returns the error if it sifts and the target rejects any.
  std::optional<TableError> write_some(std::span<const Delivery> deliveries, Pass pass, bool sifts);
  std::optional<TableError> try_write(std::span<const Delivery> deliveries, Pass pass);
  void write_together(std::vector<Delivery> collided, Pass pass);
  bool write_without_stale_values(const Delivery& delivery, Pass pass);
  void track_written(const Delivery& delivery);

  void reject(const Delivery& delivery, const TableError& error, Pass pass);
  bool pass_over(const Delivery& delivery, const TableError& error, Pass pass);
  [[nodiscard]] std::optional<Label> first_rejected(const Delivery& delivery) const;
  [[nodiscard]] bool is_outdated(SchemaId version) const;
  [[nodiscard]] bool keeps_each(const Delivery& delivery) const;
  bool must_wait(const Delivery& delivery, const Ids& passing);

  void replace_entries(const Delivery& delivery);
  void end_earlier_entries(const Delivery& delivery);
  void erase(const std::string& first, const std::string& limit);
  void set_aside(const Delivery& delivery, std::string_view error);
  void write_entries(std::vector<Delivery> deliveries, Pass pass);
  void finish_release();

  Route route_;
  Sink& sink_;
  std::function<void(const EventBatch&)> guard_;
  RowIsolation* isolation_;
  stream::Stream& stream_;
  const std::map<TableId, AssessedTable>& tables_;
  bool quarantines_;
  QuarantineIndex entries_;
  Rejections rejections_;

  std::optional<BatchRange> range_;  // Of the batch that is being written.
  // The ids of the entries that are being tried again. Delivery::quarantine_entry counts them.
  std::vector<std::string> retried_;
  Ids released_;   // To be erased after the commit, as nothing would bring them back.
  Ids tentative_;  // To be erased if the transaction fails, as the sink then stops before their events.

  // In this transaction.
  Tally quarantined_;
  Tally mended_;
  LabelCounts written_;
  LabelCounts committed_;
};

}  // namespace tailrace::sinks
