#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "merge/gate.h"
#include "merge/row_numbers.h"
#include "merge/workspace.h"

namespace tailrace::merge {

// Reads a row from the source, as of the transaction in `origin` or later. Nothing if the row is gone.
using Reread =
    std::function<std::optional<std::string>(const Schema&, std::string_view key, const Origin& origin)>;

// Turns reports about single keys into events, by comparing them with the row index.
class Labeller {
 public:
  Labeller(const stream::Stream& stream, const Reread& reread, stream::Checkpoint& checkpoint)
      : stream_(stream), reread_(reread), checkpoint_(checkpoint), row_numbers_(stream, checkpoint) {}

  // Labels from the front of `run` until about `max_bytes` are in use, and returns how many reports that
  // took: at least one. `run` holds no table-wide report. Call it once.
  std::size_t label(std::span<const Report> run, std::span<const Origin> origins, std::size_t max_bytes);

 private:
  using Slot = Workspace::Slot;

  // Empty unless some key is computed. Each then names the target keys that its report may touch.
  std::vector<Report> by_target_keys(std::span<const Report> run);
  void apply(std::size_t at, const Report& report, const Origin& origin);
  void apply_transformed(std::size_t at, const Report& report, const Schema& schema, const Origin& origin);
  void apply_by_target_key(Gate& gate, const Report& report, std::string_view target_key,
                           const Schema& schema, const Origin& origin);
  // These two return whether that has changed the row.
  bool apply_by_key(std::size_t at, const Report& report, const Schema& schema, const Origin& origin);
  bool put(Slot& slot, const Schema& schema, const Origin& origin, std::string_view row, bool is_sure,
           std::string_view old_key);
  void erase(Slot& slot, const Schema& schema, const Origin& origin, std::string_view new_key = {});
  bool can_fill_from(const Slot& previous, const Schema& schema);
  std::string_view fill_from(std::string_view donor);
  std::optional<std::string> reread(const Schema& schema, std::string_view key, const Origin& origin);

  const stream::Stream& stream_;
  const Reread& reread_;
  stream::Checkpoint& checkpoint_;
  RowNumbers row_numbers_;
  std::unique_ptr<Workspace> workspace_;
  std::deque<std::string> target_keys_;
  std::size_t completed_bytes_ = 0;
  std::string scratch_;
  std::string old_scratch_;
  std::vector<std::string_view> cells_;  // Of the partial row at hand.
  std::vector<std::string_view> donor_cells_;
};

}  // namespace tailrace::merge
