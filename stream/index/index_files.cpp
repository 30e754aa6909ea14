#include "stream/index/index_files.h"

#include <fcntl.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/heartbeat.h"
#include "base/log.h"
#include "base/tagged.h"
#include "base/thread_name.h"

namespace tailrace::stream {
namespace {

constexpr std::string_view kFilePrefix = "index/file/";
constexpr std::string_view kErasedPrefix = "index/erased/";

std::string record_key(std::string_view prefix, std::integral auto number) {
  std::string key(prefix);
  put_fixed(key, number);
  return key;
}

std::set<TableId> tables_in(const FileSet& files) {
  std::set<TableId> tables;
  for (const FileSet::Member& member : files.members) {
    for (const auto& [table, section] : member.file->sections()) tables.insert(table);
  }
  return tables;
}

// What a table's rows take in the files. It has one entry for each row, and all its other entries are
// replaced ones or tombstones. Which ones those are is not known, so this takes the lower of two guesses. The
// average of all entries is too high if a few large rows change often, and that of the oldest is too high if
// the rows have shrunk.
std::uint64_t live_bytes(const FileSet& files, TableId table, std::uint64_t rows) {
  std::uint64_t entries = 0;
  std::uint64_t bytes = 0;
  std::uint64_t oldest_bytes = 0;
  for (const FileSet::Member& member : files.members) {
    const SortedFile::Section* const section = files.section(member, table);
    if (section == nullptr) continue;
    if (entries < rows)
      oldest_bytes += std::min(section->entries, rows - entries) * (section->bytes / section->entries);
    entries += section->entries;
    bytes += section->bytes;
  }
  return entries == 0 ? 0 : std::min(oldest_bytes, std::min(rows, entries) * (bytes / entries));
}

bool is_mostly_stale(const FileSet& files, const Catalog& catalog) {
  std::uint64_t all = 0;
  for (const FileSet::Member& member : files.members) {
    for (const auto& [table, section] : member.file->sections()) all += section.bytes;
  }
  std::uint64_t live = 0;
  for (const TableId table : tables_in(files)) live += live_bytes(files, table, catalog.table(table).rows());
  return all > 2 * live;
}

// Where the `count` successive files with the fewest bytes begin. Small files are merged with each other, so
// a large one is seldom written again.
std::size_t cheapest_to_merge(const FileSet& files, std::size_t count) {
  std::pair<std::uint64_t, std::size_t> cheapest{UINT64_MAX, 0};
  for (std::size_t first = 0; first + count <= files.members.size(); ++first)
    cheapest = std::min(cheapest, std::pair(files.part(first, count).bytes(), first));
  return cheapest.second;
}

bool has_room_for(const std::filesystem::path& folder, std::uint64_t bytes) {
  std::error_code unknown;
  return std::filesystem::space(folder, unknown).available > bytes;
}

void link_or_copy(const std::filesystem::path& file, const std::filesystem::path& copy) {
  std::error_code problem;
  std::filesystem::create_hard_link(file, copy, problem);
  if (!problem) return;
  std::filesystem::copy_file(file, copy, problem);
  errno = problem.value();
  if (problem) throw os_error("copy " + file.string());
  Descriptor::open(copy, O_RDONLY).sync(copy.string());
}

}  // namespace

IndexFiles::IndexFiles(Store& store, Access access, CompactionLimits limits)
    : store_(store), limits_(limits) {
  FileSet files;
  std::uint64_t last_number = 0;
  for (auto cursor = store.with_prefix(Family::kMeta, kFilePrefix); cursor.valid(); cursor.next()) {
    const auto record = decode_record<SortedFile::Record>(cursor.value());
    files.members.push_back(
        {.generation = ByteReader(cursor.key().substr(kFilePrefix.size())).fixed<std::uint64_t>(),
         .file = std::make_shared<const SortedFile>(store.folder(), record)});
    last_number = std::max(last_number, record.number);
  }
  for (auto cursor = store.with_prefix(Family::kMeta, kErasedPrefix); cursor.valid(); cursor.next()) {
    const auto table = ByteReader(cursor.key().substr(kErasedPrefix.size())).fixed<TableId>();
    files.erased_through[table] = ByteReader(cursor.value()).varint();
    last_number = std::max(last_number, files.erased_through[table]);
  }
  next_number_ = last_number + 1;
  current_ = std::make_shared<const FileSet>(std::move(files));
  if (access == Access::kWrite) remove_unrecorded_files();
}

void IndexFiles::remove_unrecorded_files() const {
  const std::shared_ptr<const FileSet> files = current();
  std::set<std::filesystem::path> recorded;
  for (const FileSet::Member& member : files->members) recorded.insert(member.file->path().filename());
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(store_.folder())) {
    if (file.extension() == SortedFile::kEnding && !recorded.contains(file.filename()))
      std::filesystem::remove(file);
  }
}

std::shared_ptr<const FileSet> IndexFiles::current() const {
  const std::scoped_lock lock(current_mutex_);
  return current_;
}

void IndexFiles::publish(const std::function<void(FileSet&)>& change) {
  const std::scoped_lock lock(current_mutex_);
  FileSet next = *current_;
  change(next);
  current_ = std::make_shared<const FileSet>(std::move(next));
}

SortedFile::Writer IndexFiles::new_file() {
  remove_abandoned_files();
  return {store_.folder(), next_number_++};
}

// A write that fails may still have reached the disk, so its file has to stay until a later write succeeds.
void IndexFiles::record(Store::Batch& batch, const SortedFile* file) {
  try {
    store_.write(batch);
  } catch (const Error&) {
    const std::scoped_lock lock(abandoned_mutex_);
    if (file != nullptr) abandoned_.push_back(file->path());
    throw;
  }
}

// It throws for as long as the store cannot be written. So on a full disk, retries do not fill the space that
// is freed with more such files.
void IndexFiles::remove_abandoned_files() {
  const std::scoped_lock lock(abandoned_mutex_);
  if (abandoned_.empty()) return;
  Store::Batch nothing(store_);
  store_.write(nothing);
  std::error_code left_to_the_next_start;
  for (const std::filesystem::path& file : abandoned_) std::filesystem::remove(file, left_to_the_next_start);
  abandoned_.clear();
}

std::shared_ptr<const SortedFile> IndexFiles::finish(SortedFile::Writer& writer) const {
  if (writer.empty()) return nullptr;
  std::shared_ptr<const SortedFile> file =
      std::make_shared<const SortedFile>(store_.folder(), writer.finish());
  writer.keep();
  return file;
}

void IndexFiles::add(std::shared_ptr<const SortedFile> file, Store::Batch& batch) {
  if (file)
    batch.put(Family::kMeta, record_key(kFilePrefix, file->record().number), encode_record(file->record()));
  record(batch, file.get());
  if (!file) return;
  const FileSet::Member member{.generation = file->record().number, .file = std::move(file)};
  publish([&](FileSet& files) { files.members.push_back(member); });
}

void IndexFiles::erase(std::span<const TableId> tables, Store::Batch& batch) {
  const std::uint64_t generation = next_number_ - 1;
  std::string stored;
  put_varint(stored, generation);
  for (const TableId table : tables) batch.put(Family::kMeta, record_key(kErasedPrefix, table), stored);
  store_.write(batch);
  publish([&](FileSet& files) {
    for (const TableId table : tables) files.erased_through[table] = generation;
  });
}

void IndexFiles::compact_if_put_off(const Catalog& catalog) {
  remove_abandoned_files();
  if (is_put_off_) compact_if_due(catalog);
}

void IndexFiles::compact_if_due(const Catalog& catalog) {
  is_put_off_ = is_compacting_;
  if (is_put_off_) return;
  if (const std::optional<Error> failure = std::exchange(failure_, std::nullopt)) throw Error(*failure);
  const std::shared_ptr<const FileSet> files = current();
  std::size_t first = 0;
  std::size_t count = files->members.size();
  if (!is_mostly_stale(*files, catalog) || !has_room_for(store_.folder(), files->bytes() / 2)) {
    if (count <= limits_.most_files) return;
    count = count - limits_.most_files + std::max<std::size_t>(1, limits_.most_files / 3);
    first = cheapest_to_merge(*files, count);
    if (!has_room_for(store_.folder(), files->part(first, count).bytes())) return;
  }
  FileSet inputs = files->part(first, count);
  FileSet older = files->part(0, first);
  if (inputs.bytes() < limits_.background_bytes) {
    merge_or_warn(inputs, older, {});
    return;
  }
  is_compacting_ = true;
  try {
    compactor_ = std::jthread(
        [this, merged = std::move(inputs), before = std::move(older)](const std::stop_token& stop) {
          name_thread("compact");
          merge_or_warn(merged, before, stop);
          is_compacting_ = false;
        });
  } catch (const std::system_error&) {
    is_compacting_ = false;
    throw;
  }
}

void IndexFiles::rewrite(const Edit& edit) {
  compactor_ = {};
  const std::shared_ptr<const FileSet> files = current();
  if (!files->members.empty()) merge(*files, {}, edit, {});
  remove_unrecorded_files();
}

// The index is whole without a compaction, so a full disk only puts that off.
void IndexFiles::merge_or_warn(const FileSet& inputs, const FileSet& older, const std::stop_token& stop) {
  try {
    merge(inputs, older, nullptr, stop);
  } catch (const Error& error) {
    if (error.fault() != Fault::kTransient) failure_ = error;
    log::warn(error.within("the row index is not compacted for now").describe());
  }
}

void IndexFiles::merge(const FileSet& inputs, const FileSet& older, const Edit& edit,
                       const std::stop_token& stop) {
  SortedFile::Writer writer = new_file();
  for (const TableId table : tables_in(inputs)) {
    const bool needs_tombstones = older.has(table);
    LayeredCursor::Layers layers;
    inputs.add_layers(table, layers);
    for (LayeredCursor entries(std::move(layers), {}); entries.valid(); entries.next()) {
      if (stop.stop_requested()) return;
      const std::string_view value = entries.value();
      if (needs_tombstones || !value.empty())
        writer.put(table, entries.key(), edit ? edit(table, value) : value);
    }
  }
  replace(inputs, finish(writer));
}

// A table that was erased meanwhile stays so, as the output's generation is no later than its inputs'.
void IndexFiles::replace(const FileSet& inputs, std::shared_ptr<const SortedFile> output) {
  const std::uint64_t oldest = inputs.members.front().generation;
  const std::uint64_t newest = inputs.members.back().generation;
  Store::Batch batch(store_);
  for (const FileSet::Member& input : inputs.members)
    batch.erase(Family::kMeta, record_key(kFilePrefix, input.generation));
  if (output) batch.put(Family::kMeta, record_key(kFilePrefix, newest), encode_record(output->record()));

  const Heartbeat::Rest rest;
  const std::scoped_lock lock(replacing_);
  record(batch, output.get());
  publish([&](FileSet& files) {
    auto place = std::ranges::find(files.members, oldest, &FileSet::Member::generation);
    place = files.members.erase(place, place + std::ssize(inputs.members));
    if (output) files.members.insert(place, {.generation = newest, .file = std::move(output)});
  });
  std::error_code left_to_the_next_start;
  for (const FileSet::Member& input : inputs.members)
    std::filesystem::remove(input.file->path(), left_to_the_next_start);
}

void IndexFiles::copy_to(const std::filesystem::path& folder) const {
  const std::scoped_lock lock(replacing_);
  store_.copy_to(folder);
  const std::shared_ptr<const FileSet> files = current();
  for (const FileSet::Member& member : files->members)
    link_or_copy(member.file->path(), folder / member.file->path().filename());
  Descriptor::open(folder, O_RDONLY | O_DIRECTORY).sync(folder.string());
}

}  // namespace tailrace::stream
