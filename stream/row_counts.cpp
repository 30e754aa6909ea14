#include "stream/row_counts.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <queue>
#include <span>

#include "base/error.h"
#include "base/text.h"
#include "model/row.h"

namespace tailrace::stream {
namespace {

constexpr std::size_t kRunBlockBytes = std::size_t{32} << 10U;
constexpr const char* kScratchFile = "a scratch file in the state folder";

}  // namespace

struct CountedLine {
  std::string_view key;
  std::string_view row;
  std::int32_t count = 0;

  static CountedLine read(ByteReader& in) { return {in.string(), in.string(), in.fixed<std::int32_t>()}; }
};

// The lines of `first`, and then those of the blocks.
class RowCounts::RunReader {
 public:
  RunReader(const Descriptor& file, std::span<const Block> blocks, std::string first = {})
      : file_(file), blocks_(blocks), bytes_(std::move(first)), unread_(bytes_) {}

  [[nodiscard]] const CountedLine& line() const { return line_; }

  bool next() {
    if (unread_.done()) {
      if (blocks_.empty()) return false;
      const Block block = blocks_.front();
      blocks_ = blocks_.subspan(1);
      bytes_.resize(block.size);
      const ssize_t got = pread(file_.get(), bytes_.data(), block.size, static_cast<off_t>(block.offset));
      if (std::cmp_not_equal(got, block.size)) throw os_error(std::string("read ") + kScratchFile);
      unread_ = ByteReader(bytes_);
    }
    line_ = CountedLine::read(unread_);
    return true;
  }

 private:
  const Descriptor& file_;
  std::span<const Block> blocks_;
  std::string bytes_;
  ByteReader unread_;
  CountedLine line_;
};

void RowCounts::add(std::string_view key, std::string_view row, std::int32_t count) {
  unsorted_.push_back({sort_prefix(key), bytes_.size()});
  put_string(bytes_, key);
  put_string(bytes_, row);
  put_fixed(bytes_, count);
  if (bytes_.size() >= memory_bytes_) spill();
}

std::string RowCounts::take_sorted() {
  const auto from = [&](const Unsorted& line) { return std::string_view(bytes_).substr(line.start); };
  std::ranges::sort(unsorted_, [&](const Unsorted& a, const Unsorted& b) {
    if (a.prefix != b.prefix) return a.prefix < b.prefix;
    return ByteReader(from(a)).string() < ByteReader(from(b)).string();
  });
  std::string sorted;
  sorted.reserve(bytes_.size());
  for (const Unsorted& line : unsorted_) {
    ByteReader in(from(line));
    CountedLine::read(in);
    sorted += from(line).substr(0, from(line).size() - in.rest().size());
  }
  bytes_.clear();
  unsorted_.clear();
  return sorted;
}

void RowCounts::spill() {
  if (!file_.is_open()) {
    const std::filesystem::path path = folder_ / ("scratch-" + random_id());
    file_ = Descriptor::open(path, O_RDWR | O_CREAT | O_EXCL);
    std::filesystem::remove(path);
  }
  const std::string sorted = take_sorted();
  file_.write(sorted, kScratchFile);
  std::vector<Block>& blocks = runs_.emplace_back();
  for (ByteReader in(sorted); !in.done();) {
    const std::size_t unread = in.rest().size();
    while (!in.done() && unread - in.rest().size() < kRunBlockBytes) CountedLine::read(in);
    blocks.push_back({file_bytes_, unread - in.rest().size()});
    file_bytes_ += blocks.back().size;
  }
}

void RowCounts::each(const Visit& visit) {
  std::deque<RunReader> readers;
  readers.emplace_back(file_, std::span<const Block>(), take_sorted());
  for (const std::vector<Block>& blocks : runs_) readers.emplace_back(file_, blocks);
  const auto is_later = [](const RunReader* a, const RunReader* b) { return a->line().key > b->line().key; };
  std::priority_queue<RunReader*, std::vector<RunReader*>, decltype(is_later)> heads;
  for (RunReader& reader : readers) {
    if (reader.next()) heads.push(&reader);
  }
  std::string key;
  std::string row;
  while (!heads.empty()) {
    key = heads.top()->line().key;
    row = heads.top()->line().row;
    std::int64_t count = 0;
    while (!heads.empty() && heads.top()->line().key == key) {
      RunReader* const reader = heads.top();
      heads.pop();
      count += reader->line().count;
      if (reader->next()) heads.push(reader);
    }
    visit(key, row, count);
  }
}

}  // namespace tailrace::stream
