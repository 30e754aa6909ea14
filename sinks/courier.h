#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>

#include "sinks/quarantine.h"
#include "sinks/record.h"

namespace tailrace::sinks {

// Takes events into a sink's transaction, and keeps its quarantine.
//
// An entry is stored before the sink commits past its event. It is erased when an event that replaces it has
// been written: if that transaction fails, the event comes again.
class Courier {
 public:
  // The sink is open. Each event that is written has a feed.
  Courier(const Route& route, Sink& sink, stream::Stream& stream, const std::map<TableId, Feed>& feeds);

  // With `sifts`, events that the target rejects go into quarantine. All writes of a transaction must agree
  // on it.
  void write(std::span<const Delivery> deliveries, Pass pass, bool sifts);
  // Sifts some entries that are due, as a transaction's only write. Returns false if there were none. Those
  // past `loaded` come again in any case.
  bool write_due(Seq loaded);
  void commit(const Mark& mark);
  void roll_back();

  // The table's target is about to be filled, which replaces its entries unless it keeps versions.
  void before_fill(const Feed& feed);

  // The events that were committed since the last call.
  LabelCounts take_counts() { return std::exchange(committed_, {}); }

 private:
  using Ids = std::set<std::string>;

  // Returns the error if it sifts and the target rejects any.
  std::optional<TableError> write_some(std::span<const Delivery> deliveries, Pass pass, bool sifts);
  void write_together(std::vector<Delivery> collided, Pass pass);
  [[nodiscard]] bool must_wait(const Delivery& delivery, const Ids& passing) const;
  void replace_entries(const Delivery& delivery);
  void erase(const std::string& first, const std::string& limit);
  void set_aside(const Delivery& delivery, std::string_view error);
  void finish_release();
  void read_ids();

  Route route_;
  Sink& sink_;
  stream::Stream& stream_;
  const std::map<TableId, Feed>& feeds_;
  QuarantineEdits edits_;
  Ids ids_;
  Ids due_;

  std::map<const char*, std::string>
      retried_;   // While entries are tried again: their ids, by where their rows lie.
  Ids released_;  // To be erased after the commit, as nothing would bring them back.

  std::size_t rejected_ = 0;  // In this transaction.
  std::string first_rejection_;
  LabelCounts written_;
  LabelCounts committed_;
};

}  // namespace tailrace::sinks
