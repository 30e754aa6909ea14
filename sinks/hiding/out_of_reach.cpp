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

std::vector<std::string> out_of_reach(const Route& route, Sink& sink, const TargetSpec& spec,
                                      const TracedColumn& traced, const stream::Stream* stream) {
  const HidingProgress hiding(sink, spec);
  const SchemaPtr prepared = prepared_version(TargetState::of(sink, spec), spec, stream);
  const HidingProgress::Entry* const recorded =
      prepared && traced.is_clear_in(*prepared) ? nullptr : hiding.find(traced);
  if (recorded != nullptr ? recorded->stage == HidingProgress::Stage::kGone
                          : !was_ever_clear(traced, spec.schema->table_id, stream))
    return {};
  if (!spec.target.table.empty()) return {"topic " + spec.target.table};
  return files_up_to(route,
                     parse_number<Seq>(recorded != nullptr ? recorded->last_clear : "").value_or(UINT64_MAX));
}

}  // namespace tailrace::sinks
