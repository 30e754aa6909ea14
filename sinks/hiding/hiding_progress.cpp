#include "sinks/hiding/hiding_progress.h"

#include <algorithm>

#include "base/text.h"

namespace tailrace::sinks {

HidingNote::HidingNote(Sink& sink, const Task& task)
    : sink_(sink),
      name_("hidden/" + digest((task.target.table.empty() ? task.schema->name : task.target).text() +
                               task.shard_suffix())) {
  const std::string note = sink.note(name_);
  for (ByteReader in(note); !in.done();) {
    const std::string column(in.string());
    entries_[column] = {static_cast<Stage>(in.byte()), std::string(in.string())};
  }
}

const HidingNote::Entry* HidingNote::find(const TracedColumn& column) const {
  const auto found =
      std::ranges::find_if(entries_, [&](const auto& each) { return column.names.contains(each.first); });
  return found == entries_.end() ? nullptr : &found->second;
}

void HidingNote::set(const TracedColumn& column, const Entry& entry) {
  std::erase_if(entries_, [&](const auto& each) { return column.names.contains(each.first); });
  entries_[column.name] = entry;
  save();
}

void HidingNote::forget_lifted(const Schema& newest, const std::vector<TracedColumn>& hidden) {
  for (const Column& column : newest.columns) {
    const std::string& name = source_name(column);
    if (std::ranges::none_of(hidden, [&](const TracedColumn& each) { return each.names.contains(name); }))
      entries_.erase(name);
  }
  save();
}

std::vector<std::string> HidingNote::open_columns() const {
  std::vector<std::string> names;
  for (const auto& [name, entry] : entries_) {
    if (entry.stage != Stage::kGone) names.push_back(name);
  }
  return names;
}

void HidingNote::save() {
  std::string note;
  for (const auto& [column, entry] : entries_) {
    put_string(note, column);
    put_byte(note, static_cast<unsigned>(entry.stage));
    put_string(note, entry.last_clear);
  }
  if (note == sink_.note(name_)) return;
  sink_.set_note(name_, note);
  has_changed_ = true;
}

}  // namespace tailrace::sinks
