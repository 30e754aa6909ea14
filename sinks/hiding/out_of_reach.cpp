#include "sinks/hiding/out_of_reach.h"

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "sinks/hiding/clear_values.h"

namespace tailrace::sinks {
namespace {

// A file is named SOURCE.SEQ.ENDING, after the first event that it can hold.
std::vector<std::string> files_up_to(const Route& route, Seq last) {
  const std::string prefix = route.source.name + ".";
  std::vector<std::string> files;
  std::error_code missing;
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(route.sink.path, missing)) {
    const std::string stem = path.stem().string();
    const std::optional<Seq> first =
        stem.starts_with(prefix) ? parse_number<Seq>(stem.substr(prefix.size())) : std::nullopt;
    if (first && *first <= last) files.push_back("file " + std::filesystem::absolute(path).string());
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace

std::vector<std::string> out_of_reach(const Route& route, Sink& sink, const Task& task,
                                      const TracedColumn& traced, const stream::Stream* stream) {
  const HidingNote note(sink, task);
  const SchemaPtr prepared = prepared_version(Record::of(sink, task), task, stream);
  const HidingNote::Entry* const noted =
      prepared && traced.is_clear_in(*prepared) ? nullptr : note.find(traced);
  if (noted != nullptr ? noted->stage == HidingNote::Stage::kGone
                       : !was_ever_clear(traced, task.schema->table_id, stream))
    return {};
  if (!task.target.table.empty()) return {"topic " + task.target.table};
  return files_up_to(route,
                     parse_number<Seq>(noted != nullptr ? noted->last_clear : "").value_or(UINT64_MAX));
}

}  // namespace tailrace::sinks
