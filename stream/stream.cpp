#include "stream/stream.h"

#include <fmt/core.h>

#include "base/text.h"
#include "stream/format_upgrade.h"

namespace tailrace::stream {
namespace {

constexpr std::string_view kIdKey = "id";
constexpr std::string_view kEpochKey = "epoch";

std::string epoch_end_key(std::string_view epoch) { return fmt::format("epoch/{}", epoch); }

}  // namespace

Stream::Stream(const std::filesystem::path& folder, Access access, WriteBackLimits limits,
               MigrateRecord migrate)
    : store_(folder, access),
      catalog_(in_present_format(store_, access, migrate)),
      hidden_(store_, catalog_),
      log_(
          store_, [this](Seq seq) { write_back_.flush_if_needs(seq); }, &hidden_),
      files_(store_, access, limits.compaction),
      write_back_(store_, log_, catalog_, files_, limits),
      index_(
          store_, write_back_.entries(), [this] { return files_.current(); }, hidden_),
      spool_(store_),
      id_(store_.get(Family::kMeta, kIdKey).value_or(random_id())),
      epoch_(store_.get(Family::kMeta, kEpochKey).value_or("")) {
  if (access == Access::kRead) return;
  begin_epoch();
  write_back_.recover();
}

void Stream::await_compactions(const std::stop_token& stop) const {
  while ((store_.is_compacting() || files_.is_compacting()) && !stop.stop_requested())
    pause_for(Duration(10), {});
}

void Stream::begin_epoch() {
  Store::Batch batch(store_);
  if (!epoch_.empty()) batch.put(Family::kMeta, epoch_end_key(epoch_), std::to_string(log_.head().whole));
  epoch_ = random_id();
  batch.put(Family::kMeta, kIdKey, id_);
  batch.put(Family::kMeta, kEpochKey, epoch_);
  store_.write(batch);
}

// A restored folder hands out numbers a second time, but under a new epoch. So an offset is ours only if
// its own epoch got as far here.
OffsetRelation Stream::judge(const StreamOffset& offset) const {
  if (offset.stream != id_) return OffsetRelation::kForeign;
  const std::optional<Seq> reached =
      offset.epoch == epoch_
          ? log_.head().whole
          : parse_number<Seq>(store_.get(Family::kMeta, epoch_end_key(offset.epoch)).value_or(""));
  return offset.seq <= reached.value_or(0) ? OffsetRelation::kOurs : OffsetRelation::kAhead;
}

std::optional<std::string> Stream::metadata(std::string_view name) const {
  return store_.get(Family::kMeta, metadata_store_key(name));
}

void Stream::save_metadata(std::string_view name, std::string_view value) {
  store_.write(Family::kMeta, metadata_store_key(name), value);
}

void Stream::save_metadata(const std::map<std::string, std::string>& entries) {
  if (entries.empty()) return;
  Store::Batch batch(store_);
  for (const auto& [name, value] : entries) {
    if (value.empty()) {
      batch.erase(Family::kMeta, metadata_store_key(name));
    } else {
      batch.put(Family::kMeta, metadata_store_key(name), value);
    }
  }
  store_.write(batch);
}

void Stream::each_metadata(std::string_view prefix,
                           const std::function<bool(std::string_view, std::string_view)>& visit) const {
  const std::string start = metadata_store_key(prefix);
  Store::Cursor cursor = store_.with_prefix(Family::kMeta, start);
  while (cursor.valid() && visit(cursor.key().substr(start.size()), cursor.value())) cursor.next();
}

}  // namespace tailrace::stream
