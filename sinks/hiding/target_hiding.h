#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sinks/hiding/clear_values.h"

namespace tailrace::sinks {

// What the hidden columns of one table mean for one of its targets. It borrows its arguments.
//
// Clear values that the source still has are erased. That waits for the end of the scan which the hiding
// causes: if max_deletes holds that scan's deletes, the target may have the only copy. Any other clear value
// makes the table wait for a person, unless it has keep_hidden_past.
class TargetHiding {
 public:
  enum class Progress : std::uint8_t {
    kDone,
    kLater,       // Events may be loaded, but a column is yet to be cleared after a scan or a backfill.
    kBeforeLoad,  // The same, and no event may be loaded until then: masked values would mix with clear ones.
  };
  struct Findings {
    std::vector<Error> problems;
    std::vector<std::string> notes;
  };

  // `assessed` is what assess() has made, and is not saved yet. The sink stands at `offset`. `stream` is null
  // if there is none yet.
  TargetHiding(const Route& route, Sink& sink, const AssessedTable& assessed, const config::Options& table,
               const stream::Stream* stream, Seq offset);

  // Comes before the target is prepared. Calls `commit` for what it has erased or recorded, and throws if the
  // table has to wait for a person.
  Progress carry_out(const std::function<void()>& commit);
  // Changes nothing. `left_out` are the source's columns that the newest version does not copy.
  [[nodiscard]] Findings inspect(const std::vector<std::string>& left_out);

 private:
  using Columns = std::vector<ClearColumn>;

  [[nodiscard]] std::vector<TracedColumn> hidden_columns(std::vector<std::string> more) const;
  [[nodiscard]] bool is_newly_hidden(const TracedColumn& traced) const;
  [[nodiscard]] bool is_due(const TracedColumn& traced) const;
  [[nodiscard]] Columns with_values(const TracedColumn& traced, bool takes_uncertain);
  [[nodiscard]] bool has_others(const Columns& columns);
  [[nodiscard]] bool may_have_kept_rows() const;
  [[nodiscard]] Seq cursor() const;
  [[nodiscard]] bool has_ending_events(bool is_rewritten) const;
  [[nodiscard]] bool is_scanned(const TracedColumn& traced) const;
  [[nodiscard]] Error must_choose(const std::vector<std::string>& names) const;
  // Nothing if the current rows can lose the column's values now.
  std::optional<Progress> put_off(const TracedColumn& traced, const Columns& current, bool is_rewritten);
  Progress clear(const TracedColumn& traced, std::vector<std::string>& waiting);
  bool erase_current(const Columns& columns);
  void inspect_leftovers(const TracedColumn& traced, Findings& findings);
  ClearValues& values();

  const Route& route_;
  Sink& sink_;
  SqlSink* sql_;  // Null if its targets are out of our reach.
  const AssessedTable& assessed_;
  const Schema& newest_;
  const config::Options& table_;
  const stream::Stream* stream_;
  Seq offset_;
  bool keeps_past_;
  TargetState stored_;
  SchemaPtr prepared_;
  HidingProgress hiding_;
  std::optional<ClearValues> values_;
  std::function<void()> commit_;
};

}  // namespace tailrace::sinks
