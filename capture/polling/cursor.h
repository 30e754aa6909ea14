#pragma once

#include <map>
#include <memory>
#include <string>

#include "capture/strategy.h"

// What `timestamp` and `log_table` share. Each follows a column whose values grow, but do not become visible
// in order. A value is final only once every transaction that was open some time after it was seen has
// ended. The rows up to it are then read once more.
namespace tailrace::capture::cursor {

// How far a column has been followed. It is stored with the rows that it speaks of.
struct Reach {
  std::int64_t final = 0;   // All rows up to this value are reported, and no more can appear.
  std::int64_t seen = 0;    // The highest value that was read.
  std::int64_t oldest = 0;  // The first id that a log table was last known to hold.
  // Digests of the keys in its newest entries, by id. They tell when ids are given out a second time.
  std::map<std::int64_t, std::string> landmarks;

  static void fields(auto& self, auto& field) {
    field(1, self.final);
    field(2, self.seen);
    field(3, self.oldest);
    field(4, self.landmarks);
  }
};

// The cursor column of one table.
class CursorColumn {
 public:
  struct Terms {
    std::string basis;          // A reach is good only while this stays the same.
    Duration settling{};        // From seeing a value until no new transaction can be given a lesser one.
    Duration first_settling{};  // The same for the value that start() gives.
    bool needs_fence = true;
    bool needs_sweep = true;
  };
  struct Step {
    std::size_t rows = 0;
    bool is_last = false;
  };

  virtual ~CursorColumn() = default;

  [[nodiscard]] virtual Terms terms() const = 0;
  // From where to follow a table that is about to be scanned.
  virtual Reach start() = 0;
  // Whether changes beyond `reach` may have left no trace.
  virtual bool is_broken(Reach& /*reach*/) { return false; }
  // Whether the source still has the newest changes that were read. One that was restored has lost them.
  virtual bool has_newest(const Reach& reach) = 0;
  virtual bool is_locked() = 0;

  // A pass puts the changes above `from` into the batch builder, a page at a time.
  virtual void begin_pass(std::int64_t from) = 0;
  virtual Step read_page(Reach& reach) = 0;
  // The scanner is about to read or to report rows of the table.
  virtual void forget_reports() {}
};

using OpenCursorColumn = std::unique_ptr<CursorColumn> (*)(const Context&, db::Activity&, const Table&,
                                                           bool is_blind);

[[nodiscard]] std::unique_ptr<Strategy> open_cursor(const Context& context, OpenCursorColumn open_column);

// Adds the notes that both strategies give on their column.
void explain_column(const SourceContext& context, Plan& plan, const db::TableInfo& table,
                    const db::ColumnInfo& column, const db::CursorFacts& facts,
                    const std::string& blind_spot);

}  // namespace tailrace::capture::cursor
