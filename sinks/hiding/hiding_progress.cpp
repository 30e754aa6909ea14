#include "sinks/hiding/hiding_progress.h"

#include <algorithm>

#include "base/tagged.h"
#include "base/text.h"

namespace tailrace::sinks {

HidingProgress::HidingProgress(Sink& sink, const TargetSpec& spec)
    : sink_(sink),
      name_("hidden/" + digest((spec.target.table.empty() ? spec.schema->name : spec.target).text() +
                               spec.shard_suffix())) {
  entries_ = decode_list<decltype(entries_)>(sink.metadata(name_));
}

const HidingProgress::Entry* HidingProgress::find(const TracedColumn& column) const {
  const auto found =
      std::ranges::find_if(entries_, [&](const auto& each) { return column.names.contains(each.first); });
  return found == entries_.end() ? nullptr : &found->second;
}

void HidingProgress::set(const TracedColumn& column, const Entry& entry) {
  std::erase_if(entries_, [&](const auto& each) { return column.names.contains(each.first); });
  entries_[column.name] = entry;
  save();
}

void HidingProgress::forget_lifted(const Schema& newest, const std::vector<TracedColumn>& hidden) {
  for (const Column& column : newest.columns) {
    const std::string& name = source_name(column);
    if (std::ranges::none_of(hidden, [&](const TracedColumn& each) { return each.names.contains(name); }))
      entries_.erase(name);
  }
  save();
}

std::vector<std::string> HidingProgress::open_columns() const {
  std::vector<std::string> names;
  for (const auto& [name, entry] : entries_) {
    if (entry.stage != Stage::kGone) names.push_back(name);
  }
  return names;
}

void HidingProgress::save() {
  const std::string record = encode_list(entries_);
  if (record == sink_.metadata(name_)) return;
  sink_.set_metadata(name_, record);
  has_changed_ = true;
}

}  // namespace tailrace::sinks
