#pragma once

#include <map>
#include <memory>

#include "sinks/claims.h"
#include "sinks/sink.h"
#include "stream/stream.h"

namespace tailrace::sinks {

// Moves the events of one stream into one sink, in runs of whole transactions. One thread drives it.
// After an exception, make a new one: it goes on from the sink's own mark.
class Loader {
 public:
  Loader(const Route& route, stream::Stream& stream, Claims& claims);

  // Prepares new tables, and commits one run of events. Returns false if there was none.
  bool load_some();

  // The last event that the sink has committed.
  [[nodiscard]] Seq loaded() const { return loaded_; }

 private:
  void prepare_tables();
  void prepare(const Schema& schema);
  void write(const std::deque<stream::Segment>& segments, Seq after);
  bool takes(const Schema& schema);

  Route route_;
  stream::Stream& stream_;
  Claims& claims_;
  std::unique_ptr<Sink> sink_;
  Seq loaded_ = 0;
  std::uint64_t catalog_version_ = 0;
  std::map<TableId, bool> taken_;
  std::vector<Delivery> deliveries_;
};

// Throws unless a sink that stands at `mark` can go on with `stream`, which is null if there is none yet.
void check_mark(const Sink& sink, const Mark& mark, const stream::Stream* stream);

// Whether events of the table lie before `seq`. Throws if the sink has passed them without loading them
// into `target`.
bool check_loaded(const Route& route, const Sink& sink, const stream::Stream& stream, const Schema& schema,
                  const TableName& target, Seq seq);

}  // namespace tailrace::sinks
