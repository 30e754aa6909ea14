#include "flows/steps/json_paths.h"

#include <fmt/core.h>

#include <algorithm>

namespace tailrace::flows {
namespace {

bool lies_within(std::string_view part, std::string_view whole) {
  return part.size() < whole.size() && part.begin() >= whole.begin() && part.end() <= whole.end();
}

}  // namespace

std::string_view JsonAncestors::object_above(std::string_view row, std::size_t count) {
  while (!levels_.empty() && !lies_within(row, levels_.back().whole)) levels_.pop_back();
  while (true) {
    std::string_view next = document_;
    if (!levels_.empty()) {
      const std::vector<std::string_view>& parts = levels_.back().parts;
      next =
          *std::ranges::partition_point(parts, [&](std::string_view each) { return each.end() < row.end(); });
    }
    if (!lies_within(row, next)) break;
    Level level{next};
    transform::each_json_part(
        next, [&](const std::string&, std::string_view part) { level.parts.push_back(part); });
    levels_.push_back(std::move(level));
  }
  for (std::size_t at = levels_.size(); at-- > 0;) {
    if (transform::json_opening(levels_[at].whole) != '{') continue;
    if (--count == 0) return levels_[at].whole;
  }
  return {};
}

FieldPath::FieldPath(std::string_view text, bool has_rows) {
  // A name such as @timestamp has no mark in front.
  const std::string_view mark = text.substr(0, text.find_first_of(".["));
  if (mark == "$$") {
    start_ = Start::kRoot;
  } else if (mark == "$") {
    start_ = has_rows ? Start::kRowOrRoot : Start::kRow;
  } else if (!mark.empty() && mark.find_first_not_of('^') == std::string_view::npos) {
    start_ = Start::kAbove;
    levels_up_ = mark.size();
  } else if (mark != "@") {
    path_ = transform::JsonPath(text);
    return;
  }
  steps_ = text.substr(mark.size());
  path_ = transform::JsonPath("$" + steps_);
}

bool FieldPath::is_in(std::string_view part) const {
  bool is_found = false;
  path_.each(part, [&](std::string_view) { is_found = true; });
  return is_found;
}

bool FieldPath::begin_document(std::string_view document, const transform::JsonPath& rows) {
  holder_ = found_ = {};
  if (start_ != Start::kRowOrRoot) return true;
  bool has_inner_rows = false;
  rows.each(document, [&](std::string_view row) {
    if (!lies_within(row, document)) return;
    has_inner_rows = true;
    was_in_row_ = was_in_row_ || is_in(row);
  });
  was_in_root_ = was_in_root_ || (has_inner_rows && is_in(document));
  return !was_in_row_ || !was_in_root_;
}

std::string_view FieldPath::find(std::string_view row, JsonAncestors& ancestors) {
  if (start_ == Start::kRow || (start_ == Start::kRowOrRoot && !was_in_root_)) return path_.only(row).bytes;
  const std::string_view holder =
      start_ == Start::kAbove ? ancestors.object_above(row, levels_up_) : ancestors.document();
  if (holder.empty()) throw transform::BadValue("its path has more ^ than there are objects around the row");
  if (holder.begin() != holder_.begin()) {
    found_ = path_.only(holder).bytes;
    holder_ = holder;
  }
  return found_;
}

std::string FieldPath::advice() const {
  return fmt::format(R"(write "$${0}" for the root's, or "@{0}" for the row's)", steps_);
}

}  // namespace tailrace::flows
