// Store::Files: many changes as sorted files.

#include <fmt/core.h>
#include <rocksdb/sst_file_writer.h>

#include "stream/rocksdb/rocks.h"

namespace tailrace::stream {

struct Store::Files::Draft {
  void finish_file() {
    if (writer) rocks.check(writer->Finish());
    writer.reset();
  }

  Rocks& rocks;
  Family family;
  std::vector<std::string> paths;
  std::unique_ptr<rocksdb::SstFileWriter> writer;
  std::size_t bytes = 0;  // In the last file.
};

Store::Files::Files(Store& store, Family family)
    : draft_(std::make_unique<Draft>(Draft{.rocks = *store.rocks_, .family = family})) {}

Store::Files::~Files() {
  std::error_code ignored;
  for (const std::string& path : draft_->paths) std::filesystem::remove(path, ignored);
}

void Store::Files::put(std::string_view key, std::string_view value) {
  Draft& draft = *draft_;
  if (!draft.writer) {
    rocksdb::ColumnFamilyHandle* const handle = draft.rocks.handle(draft.family);
    rocksdb::Options options = draft.rocks.db().GetOptions(handle);
    options.bottommost_compression = options.compression;
    draft.writer = std::make_unique<rocksdb::SstFileWriter>(rocksdb::EnvOptions(), options, handle, false);
    draft.rocks.check(draft.writer->Open(draft.paths.emplace_back(
        fmt::format("{}/{}{}", draft.rocks.folder().string(), draft.paths.size(), kDraftEnding))));
    draft.bytes = 0;
  }
  draft.rocks.check(value.empty() ? draft.writer->Delete(key) : draft.writer->Put(key, value));
  draft.bytes += key.size() + value.size();
}

void Store::Files::may_part() {
  if (draft_->bytes >= std::size_t{4} << 20U) draft_->finish_file();
}

void Store::Files::add_to_store() {
  draft_->finish_file();
  if (!draft_->paths.empty()) draft_->rocks.ingest(draft_->family, draft_->paths);
}

}  // namespace tailrace::stream
