#include "sinks/sink.h"

#include <algorithm>
#include <array>

#include "model/format.h"
#include "upgrade/format_1.h"

namespace tailrace::sinks {
namespace {

constexpr std::array<std::string_view, 4> kLoadNames = {"upsert", "soft_delete", "history", "append"};

}  // namespace

Load load_of(const config::Options& table) {
  return static_cast<Load>(std::ranges::find(kLoadNames, table.text("load")) - kLoadNames.begin());
}

std::string_view load_name(Load load) { return kLoadNames.at(static_cast<std::size_t>(load)); }

std::string Sink::metadata(const std::string& name) const {
  const auto found = metadata_.find(name);
  return found == metadata_.end() ? "" : found->second;
}

void Sink::set_metadata(const std::string& name, const std::string& value) {
  if (metadata(name) == value) return;
  changed_.merge(migrated_);
  migrated_.clear();
  changed_[name] = metadata_[name] = value;
  const std::string format_key(kFormatKey);
  const std::string format = std::to_string(kFormatVersion);
  if (metadata(format_key) != format) changed_[format_key] = metadata_[format_key] = format;
}

// Loaders that share a sink change its metadata only under a lock. So nothing is written back before a
// change.
void Sink::restore_metadata(Metadata stored) {
  metadata_ = std::move(stored);
  changed_.clear();
  migrated_.clear();
  for (auto& [name, value] : metadata_) {
    std::string migrated = upgrade::sink_record(name, value);
    if (migrated != value) migrated_[name] = value = std::move(migrated);
  }
}

config::OptionSpec on_error_option() {
  return {.name = "on_error",
          .type = config::OptionType::kChoice,
          .choices = {"stop", "hold_table", "quarantine"},
          .default_value = "stop",
          .help = "What happens to a row that the target rejects.",
          .see = "targets.md#a-row-that-the-target-rejects"};
}

config::OptionSpec on_existing_option() {
  return {.name = "on_existing",
          .type = config::OptionType::kChoice,
          .choices = {"refuse", "adopt", "keep"},
          .default_value = "refuse",
          .help = "What happens to a target that already holds rows.",
          .see = "targets.md#a-target-that-holds-rows"};
}

std::vector<SinkKind>& sink_kinds() {
  static std::vector<SinkKind> all = [] {
    std::vector<SinkKind> kinds = sql_sinks();
    kinds.push_back(jsonl_sink());
    kinds.push_back(kafka_sink());
    return kinds;
  }();
  return all;
}

std::unique_ptr<Sink> connect(const Route& route, Intent intent) {
  const auto kind =
      std::ranges::find(sink_kinds(), route.sink.engine, [](const SinkKind& each) { return each.spec.name; });
  require(kind != sink_kinds().end());
  return kind->connect(route, intent);
}

}  // namespace tailrace::sinks
