#pragma once

#include <functional>
#include <set>

#include "sinks/sink.h"

// What a sink may do beyond the core. It has a capability by deriving from it as well as from Sink. Whole
// transactions need no method: see Atomicity.
namespace tailrace::sinks {

// Null if the sink lacks it.
template <typename Capability>
[[nodiscard]] Capability* capability(Sink& sink) {
  return dynamic_cast<Capability*>(&sink);
}

using VisitRow = std::function<void(std::string_view row)>;

// The current rows of a target, with the columns of the spec's schema.
struct Contents {
  std::string engine;
  std::vector<Type> types;
  std::vector<std::string> missing_columns;  // They read as NULL, which may be all that the source has there.
  bool is_empty = false;
  std::function<void(const VisitRow&)> each;
  // If set, gives a row of the source as the target would store it, until the next call. Each thread needs a
  // copy of its own.
  std::function<std::string_view(std::string_view row)> as_stored;
};

// Which rows of a target to count. Those of other shards never are.
struct RowCount {
  std::uint64_t limit = 0;  // The count ends here.
  bool only_current = false;
  std::optional<Seq> last_seq;  // Only the rows of events up to this one.
};

struct TargetCount {
  const TargetSpec* spec = nullptr;
  RowCount rows;
};

// Reads a target's rows. Without it, `verify` passes over the sink, a backfill is a reset and every row, and
// nothing notices an emptied target.
class ReadBack {
 public:
  virtual ~ReadBack() = default;

  // Nothing if the target holds events and not rows. It never comes between write() and flush().
  virtual std::optional<Contents> contents(const TargetSpec& spec) = 0;
  // For a prepared target, with the rows that are yet to be flushed. Nothing if they cannot be counted.
  virtual std::optional<std::uint64_t> count_rows(const TargetSpec& /*spec*/, const RowCount& /*query*/) {
    return std::nullopt;
  }
  // Outside a transaction: many counts at once. Those that it gives no answer for are left to count_rows().
  virtual std::vector<std::optional<std::uint64_t>> count_each(const std::vector<TargetCount>& counts) {
    return std::vector<std::optional<std::uint64_t>>(counts.size());
  }
  // The tables for which a count would have to wait for somebody's lock.
  virtual std::set<TableId> find_locked(const std::vector<const TargetSpec*>& /*specs*/) { return {}; }
};

// Tells which row the target rejects, and goes on without it. Without it, there is no quarantine, and a
// rejected row stops its table.
class RowIsolation {
 public:
  virtual ~RowIsolation() = default;

  // As write(), but if the target rejects any row, it writes none and returns the error. No row is left to
  // wait. The error for a single delivery names it.
  virtual std::optional<TableError> try_write(const EventBatch& batch) = 0;
  // Whether rows that write() took wait for others to make room, as later events may. A flush would throw.
  virtual bool has_waiting_rows() { return false; }
};

// Where the values of one column go.
struct Mapping {
  std::string type;          // In the target.
  bool is_narrower = false;  // Than the type that we would give it.
};

// A column that a shard has lost, while others may still write it.
struct VacatedColumn {
  std::uint32_t id = 0;
  std::string name;
  bool keeps_copy = false;  // The source cannot give its values again.
};

// For a sink whose targets are tables with typed columns, in a catalog.
class TableCatalog {
 public:
  virtual ~TableCatalog() = default;

  // Says that these targets are looked at next, and that what is found may be kept until end_prefetch(). One
  // look at all of them is much cheaper than one at each. Only the schema and the target of a spec count.
  virtual void prefetch(const std::vector<TargetSpec>& specs) = 0;
  virtual void end_prefetch() = 0;
  // Stores the metadata, and then creates those of the targets that are missing. One that the database
  // refuses is left to prepare(), which tells why.
  virtual void create(const std::vector<TargetSpec>& specs) = 0;
  // As prepare(), but leaves the metadata to the next flush. Returns false, and does nothing, if the target
  // is missing or has to be altered.
  virtual bool prepare_unaltered(const TargetSpec& spec) = 0;
  virtual bool exists(const TableName& target) = 0;
  // One for each column of the schema. Throws if the target cannot have such a table.
  virtual std::vector<Mapping> map_types(const TargetSpec& spec) = 0;
  // After a transient fault with one table: whether the others can still be reached.
  virtual bool is_connected() = 0;
  // For a prepared target that shards share: sets the columns to NULL in this shard's rows, by the next
  // flush.
  virtual void vacate(const TargetSpec& spec, const std::vector<VacatedColumn>& columns) = 0;
};

// Nothing if the target's rows cannot be read.
[[nodiscard]] inline std::optional<Contents> read_contents(Sink& sink, const TargetSpec& spec) {
  auto* const reader = capability<ReadBack>(sink);
  return reader == nullptr ? std::nullopt : reader->contents(spec);
}

// None if the target has no types.
[[nodiscard]] inline std::vector<Mapping> map_types(Sink& sink, const TargetSpec& spec) {
  auto* const catalog = capability<TableCatalog>(sink);
  return catalog == nullptr ? std::vector<Mapping>() : catalog->map_types(spec);
}

}  // namespace tailrace::sinks
