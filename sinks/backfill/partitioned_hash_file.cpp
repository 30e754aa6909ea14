#include "sinks/backfill/partitioned_hash_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <tuple>

#include "base/error.h"
#include "base/text.h"

namespace tailrace::sinks {
namespace {

using Line = PartitionedHashFile::Line;
using Lines = std::span<const Line>;

// A billion rows make parts of a million.
constexpr std::size_t kParts = 1024;
constexpr std::size_t kTailBytes = std::size_t{32} << 10U;
constexpr const char* kFileName = "a scratch file in the state folder";

std::size_t part_of(std::string_view key) { return std::hash<std::string_view>()(key) % kParts; }

Lines take_key(Lines& lines, std::string_view key) {
  std::size_t count = 0;
  while (count < lines.size() && lines[count].key == key) ++count;
  return std::exchange(lines, lines.subspan(count)).first(count);
}

// A key comes more than once where it is the whole row, or in a history that has several versions open.
void compare_key(Lines wanted, Lines found, const PartitionedHashFile::Differ& tell) {
  const bool has_twins = found.size() > wanted.size() && !found[0].spelling.empty();
  for (std::size_t at = 0; at < std::max(wanted.size(), found.size()); ++at) {
    if (at >= wanted.size()) {
      tell(Label::kDeleted, found[at]);
    } else if (at >= found.size()) {
      tell(Label::kNew, wanted[at]);
    } else {
      tell(wanted[at].hash == found[at].hash && !has_twins ? Label::kIdentical : Label::kChanged, wanted[at]);
    }
  }
}

}  // namespace

PartitionedHashFile::PartitionedHashFile(std::filesystem::path folder)
    : folder_(std::move(folder)), parts_(kParts) {}

void PartitionedHashFile::add(const Line& line) {
  Part& part = parts_[part_of(line.key)];
  const std::size_t before = part.tail.size();
  put_string(part.tail, line.key);
  put_string(part.tail, line.spelling);
  put_fixed(part.tail, line.hash);
  bytes_ += part.tail.size() - before;
  open_number_ = SIZE_MAX;
  if (part.tail.size() >= kTailBytes) spill(part);
}

void PartitionedHashFile::shrink() {
  if (bytes_ < 8 * kTailBytes) return;
  for (Part& part : parts_) {
    spill(part);
    part.tail.shrink_to_fit();
  }
}

void PartitionedHashFile::spill(Part& part) {
  if (!file_.is_open()) {
    const std::filesystem::path path = folder_ / ("scratch-" + random_id());
    file_ = Descriptor::open(path, O_RDWR | O_CREAT | O_EXCL);
    std::filesystem::remove(path);
  }
  file_.write(part.tail, kFileName);
  part.spilled.emplace_back(std::exchange(file_bytes_, file_bytes_ + part.tail.size()), part.tail.size());
  part.tail.clear();
}

const std::vector<Line>& PartitionedHashFile::open(std::size_t number) {
  if (open_number_ == number) return open_lines_;
  open_number_ = number;
  open_bytes_ = parts_[number].tail;
  for (const auto& [offset, size] : parts_[number].spilled) {
    open_bytes_.resize(open_bytes_.size() + size);
    const ssize_t got =
        pread(file_.get(), &open_bytes_[open_bytes_.size() - size], size, static_cast<off_t>(offset));
    if (std::cmp_not_equal(got, size)) throw os_error(std::string("read ") + kFileName);
  }
  open_lines_.clear();
  for (ByteReader in(open_bytes_); !in.done();)
    open_lines_.push_back({in.string(), in.string(), in.fixed<std::uint64_t>()});
  const auto by_key = [](const Line& a, const Line& b) {
    return std::tie(a.key, a.hash) < std::tie(b.key, b.hash);
  };
  if (!std::ranges::is_sorted(open_lines_, by_key)) std::ranges::sort(open_lines_, by_key);
  return open_lines_;
}

void PartitionedHashFile::each(const std::function<void(const Line&)>& visit) {
  for (std::size_t number = 0; number < kParts; ++number)
    std::ranges::for_each(open(number), std::cref(visit));
}

bool PartitionedHashFile::contains(std::string_view key) {
  return std::ranges::binary_search(open(part_of(key)), key, {}, &Line::key);
}

LabelCounts PartitionedHashFile::compare(PartitionedHashFile& wanted, PartitionedHashFile& found,
                                         const Differ& differ, const std::stop_token& stop) {
  LabelCounts counts;
  const Differ tell = [&](Label label, const Line& line) {
    ++counts[label];
    if (label != Label::kIdentical) differ(label, line);
  };
  for (std::size_t number = 0; number < kParts; ++number) {
    check_stop(stop);
    Lines left = wanted.open(number);
    Lines right = found.open(number);
    while (!left.empty() || !right.empty()) {
      const std::string_view key =
          right.empty() || (!left.empty() && left[0].key < right[0].key) ? left[0].key : right[0].key;
      compare_key(take_key(left, key), take_key(right, key), tell);
    }
  }
  return counts;
}

}  // namespace tailrace::sinks
