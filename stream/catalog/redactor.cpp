#include "stream/catalog/redactor.h"

#include <algorithm>

#include "model/report.h"
#include "model/row.h"
#include "model/row_id.h"

namespace tailrace::stream {

const Redactor::Cells& Redactor::cells_of(SchemaId version) {
  const auto [place, is_new] = versions_.try_emplace(version);
  if (is_new && version != 0) place->second = locate(catalog_.schema(version));
  return place->second;
}

Redactor::Cells Redactor::locate(const Schema& version) const {
  Cells cells;
  for (const HiddenColumn& hidden : columns_(version.table_id)) {
    const Column* const column = version.column(hidden.id);
    if (column == nullptr) continue;
    const auto at = static_cast<std::size_t>(column - version.columns.data());
    if (hidden.lifted_at != 0) {
      const bool was_withheld = hidden.mask.empty() || derivation_of(*column) != hidden.mask;
      if (was_withheld && version.id <= hidden.lifted_at) cells.owed.push_back(at);
    } else if (!hidden.is_shown_by(*column)) {
      if (!version.is_key(at)) cells.befores.emplace_back(at, hidden.hidden_at);
    } else {
      cells.hidden.push_back(at);
      if (!hidden.mask.empty()) cells.owed.push_back(at);
      // A row id is made of all the other values.
      if (version.is_key(at) || is_numbered(version)) cells.has_key = true;
    }
  }
  return cells;
}

std::string_view Redactor::blank(std::string_view bytes, const std::vector<std::size_t>& positions,
                                 std::string& out) {
  if (bytes.empty() || positions.empty()) return bytes;
  split_row(bytes, values_);
  out.clear();
  for (std::size_t at = 0; at < values_.size(); ++at) {
    if (std::ranges::count(positions, at) > 0) {
      put_value(out, {});
    } else {
      out += values_[at];
    }
  }
  return out;
}

HeldRow Redactor::held_row(HeldRow stored) {
  if (!hides_any(stored.schema)) return stored;
  stored.row = blank(stored.row, cells_of(stored.schema).hidden, after_);
  stored.violation = before_ =
      RuleViolation{std::string(kWithheldMessage), RuleViolation::decode(stored.violation).rules}.encode();
  return stored;
}

Entry Redactor::entry(Entry stored) {
  if (!stored.exists()) return stored;
  const Cells& cells = cells_of(stored.schema);
  const bool is_row = stored.form != Entry::Form::kFingerprint;
  stored.is_withheld =
      !cells.owed.empty() && (!is_row || blank(stored.bytes, cells.owed, before_) != stored.bytes);
  if (is_row) stored.bytes = blank(stored.bytes, cells.hidden, after_);
  return stored;
}

Event Redactor::event(Event stored) {
  const Cells& cells = cells_of(stored.schema);
  positions_ = cells.hidden;
  for (const auto& [at, until] : cells.befores) {
    if (stored.seq <= until) positions_.push_back(at);
  }
  // A target may have got the values that are taken out here.
  if (!positions_.empty()) stored.is_incremental = false;
  stored.before = blank(stored.before, positions_, before_);
  stored.after = blank(stored.after, cells.hidden, after_);
  return stored;
}

bool Redactor::touches(const Event& event) {
  const Cells& cells = cells_of(event.schema);
  return !cells.hidden.empty() ||
         std::ranges::any_of(cells.befores, [&](const auto& each) { return event.seq <= each.second; });
}

Segment Redactor::segment(Segment stored) {
  Segment::Reader reader(stored);
  const Event* first = reader.next();
  while (first != nullptr && !touches(*first)) first = reader.next();
  if (first == nullptr) return stored;
  return stored.edited([&](const Event& each) {
    return !each.key.empty() && hides_key(each.schema) ? std::nullopt : std::optional(event(each));
  });
}

}  // namespace tailrace::stream
