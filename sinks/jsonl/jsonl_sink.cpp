// Appends the events of a source to files of JSON Lines, each named after the first number that it can hold.
//
// A small hidden file holds the offset, the length of the newest file, and the metadata entries. Replacing it
// is the commit: on opening, whatever lies past that length is cut off and written again.

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <sstream>

#include "base/text.h"
#include "model/format.h"
#include "model/json.h"
#include "sinks/sink.h"

namespace tailrace::sinks {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kFileBytes = std::uint64_t{128} << 20U;
constexpr std::size_t kBufferBytes = std::size_t{1} << 20U;
constexpr std::size_t kMostOffsetBytes = std::size_t{64} << 20U;

class JsonlSink final : public Sink {
 public:
  explicit JsonlSink(const Route& route)
      : Sink({.atomicity = Atomicity::kTransaction,
              .keeps_events = true,
              .flush = {.batch_bytes = kBufferBytes}}),
        source_(route.source.name),
        folder_(fs::absolute(route.sink.path)),
        offset_path_(folder_ / ("." + source_ + ".mark")) {}

  [[nodiscard]] TableName target(const Schema& /*schema*/, const config::Options& /*table*/) const override {
    return {};
  }

  std::optional<StreamOffset> peek() override {
    fs::path existing = folder_;
    while (access(existing.c_str(), F_OK) != 0 && errno == ENOENT) existing = existing.parent_path();
    if (access((existing / ".").c_str(), W_OK) != 0) throw os_error("write in " + existing.string());
    if (!fs::exists(offset_path_)) {
      refuse_unmarked_files();
      return std::nullopt;
    }
    StreamOffset offset;
    std::istringstream in(read_file(offset_path_, kMostOffsetBytes));
    if (!in.view().ends_with('\n') ||
        !(in >> offset.stream >> offset.epoch >> offset.seq >> file_start_ >> file_bytes_))
      throw damaged_offset();
    Metadata metadata;
    for (std::string name, hex; in >> name;) {
      std::optional<std::string> value = in >> hex ? from_hex(hex) : std::nullopt;
      if (!value) throw damaged_offset();
      metadata[name] = std::move(*value);
    }
    check_metadata_format(offset_path_.string(), metadata);
    restore_metadata(std::move(metadata));
    return offset;
  }

  StreamOffset open(const StreamOffset& initial) override {
    make_folder(folder_);
    lock_ = Descriptor::open(folder_ / ("." + source_ + ".lock"), O_RDWR | O_CREAT);
    if (!lock_.try_lock()) {
      throw Error(
          Fault::kTransient,
          fmt::format("another process writes the events of \"{}\" into {}", source_, folder_.string()),
          "give each pipeline and each sink a folder of its own");
    }
    const std::optional<StreamOffset> stored = peek();
    const StreamOffset offset = stored.value_or(initial);
    if (!stored) {
      file_start_ = offset.seq + 1;
      save(offset);
    }
    // Another stream's files are not ours to mend, unless the caller takes them over.
    is_foreign_ = offset.stream != initial.stream;
    if (!is_foreign_) mend(offset);
    return offset;
  }

  void write(const EventBatch& batch) override {
    for (const Delivery& each : batch.deliveries) {
      spellings_.try_emplace(each.schema->id, source_, *each.schema).first->second.put(buffer_, each.event);
      if (buffer_.size() >= kBufferBytes) drain();
    }
  }

  void flush(const StreamOffset& offset) override {
    if (is_foreign_) mend(offset);
    is_foreign_ = false;
    drain();
    if (file_.is_open()) file_.sync(file_path().string());
    if (file_bytes_ >= kFileBytes) start_file(offset);
    save(offset);
  }

  void discard() override {
    buffer_.clear();
    file_ = Descriptor();
    const std::optional<StreamOffset> stored = peek();
    if (!stored) throw Error(Fault::kTransient, offset_path_.string() + " was taken away");
    mend(*stored);
  }

 private:
  [[nodiscard]] fs::path file_path() const {
    return folder_ / fmt::format("{}.{:012}.jsonl", source_, file_start_);
  }

  [[nodiscard]] Error damaged_offset() const {
    return {Fault::kOperatorAction, offset_path_.string() + " is damaged",
            fmt::format("restore it. To start again, remove it and move the files {}.*.jsonl away", source_)};
  }

  void refuse_unmarked_files() const {
    if (!fs::exists(folder_)) return;
    for (const fs::path& path : fs::directory_iterator(folder_)) {
      if (!path.filename().string().starts_with(source_ + ".") || path.extension() != ".jsonl") continue;
      throw Error(Fault::kOperatorAction, path.string() + " already holds events",
                  "move such files away, or choose another folder");
    }
  }

  void mend(const StreamOffset& offset) {
    const std::uint64_t found_bytes = fs::exists(file_path()) ? fs::file_size(file_path()) : 0;
    if (found_bytes > file_bytes_) fs::resize_file(file_path(), file_bytes_);
    if (found_bytes >= file_bytes_) return;
    // A consumer has taken the newest file away.
    start_file(offset);
    save(offset);
  }

  // The names keep their order also when a replay has moved the offset back.
  void start_file(const StreamOffset& offset) {
    file_ = Descriptor();
    file_start_ = std::max(offset.seq, file_start_) + 1;
    file_bytes_ = 0;
  }

  void drain() {
    if (buffer_.empty()) return;
    if (!file_.is_open()) {
      file_ = Descriptor::open(file_path(), O_WRONLY | O_CREAT | O_APPEND);
      sync_folder();
    }
    if (!fs::exists(file_path())) throw Error(Fault::kTransient, file_path().string() + " was taken away");
    file_.write(buffer_, file_path().string());
    // The disk begins now, so that the commit has little to wait for.
    sync_file_range(file_.get(), static_cast<off_t>(file_bytes_), static_cast<off_t>(buffer_.size()),
                    SYNC_FILE_RANGE_WRITE);
    file_bytes_ += buffer_.size();
    buffer_.clear();
  }

  void save(const StreamOffset& offset) const {
    const std::string draft = offset_path_.string() + ".new";
    const Descriptor file = Descriptor::open(draft, O_WRONLY | O_CREAT | O_TRUNC);
    std::string text =
        fmt::format("{} {} {} {} {}\n", offset.stream, offset.epoch, offset.seq, file_start_, file_bytes_);
    for (const auto& [name, value] : all_metadata()) {
      if (!value.empty()) text += fmt::format("{} {}\n", name, to_hex(value));
    }
    file.write(text, draft);
    file.sync(draft);
    fs::rename(draft, offset_path_);
    sync_folder();
  }

  void sync_folder() const { Descriptor::open(folder_, O_RDONLY | O_DIRECTORY).sync(folder_.string()); }

  std::string source_;
  fs::path folder_;
  fs::path offset_path_;
  Descriptor lock_;
  Descriptor file_;
  Seq file_start_ = 1;
  std::uint64_t file_bytes_ = 0;
  bool is_foreign_ = false;
  std::map<SchemaId, EventJson> spellings_;
  std::string buffer_;
};

}  // namespace

SinkKind jsonl_sink() {
  return {.spec = {.name = "jsonl", .schemes = {"jsonl"}, .is_file = true},
          .connect = [](const Route& route, Intent) -> std::unique_ptr<Sink> {
            return std::make_unique<JsonlSink>(route);
          }};
}

}  // namespace tailrace::sinks
