#include "flows/spill/sorter.h"

#include <algorithm>

#include "model/row.h"

namespace tailrace::flows {

Sorter::Sorter(FlowContext& context)
    : context_(context), stop_(context.stop.get_token()), spool_(context.scratch_folder) {
  context.add_shares(1);
}

void Sorter::add(std::string_view key, std::string_view row) {
  constexpr std::size_t kMostRoom = std::size_t{2} << 30U;
  constexpr std::size_t kOverhead = sizeof(JobEntryInput) + 5;
  if (room_ == 0) {
    // Growing would copy them. Pages that are never touched cost nothing.
    room_ = std::min(context_.share_bytes(), kMostRoom);
    arena_.reserve(room_);
    entries_.reserve(room_ / kOverhead);
  }
  if (arena_.size() + key.size() + row.size() + kOverhead + (entries_.size() * sizeof(JobEntryInput)) > room_)
    spill();
  const std::size_t offset = arena_.size();
  put_string(arena_, key);
  arena_ += row;
  entries_.push_back({sort_prefix(key), static_cast<std::uint32_t>(offset),
                      static_cast<std::uint32_t>(arena_.size() - offset)});
}

void Sorter::sort() {
  const auto is_before = [&](const JobEntryInput& one, const JobEntryInput& other) {
    if (one.prefix != other.prefix) return one.prefix < other.prefix;
    const int order = ByteReader(record_of(one)).string().compare(ByteReader(record_of(other)).string());
    return order != 0 ? order < 0 : one.offset < other.offset;
  };
  if (!std::ranges::is_sorted(entries_, is_before)) std::ranges::sort(entries_, is_before);
}

void Sorter::spill() {
  constexpr std::size_t kAhead = 8;
  if (entries_.empty()) return;
  sort();
  const std::uint64_t begin = spool_.size();
  for (std::size_t at = 0; at < entries_.size(); ++at) {
    if (at + kAhead < entries_.size()) __builtin_prefetch(&arena_[entries_[at + kAhead].offset]);
    spool_.add(record_of(entries_[at]));
  }
  runs_.push_back({begin, spool_.size()});
  entries_.clear();
  arena_.clear();
}

void Sorter::begin_reading() {
  if (runs_.empty()) {
    sort();
    return;
  }
  spill();
  std::string().swap(arena_);
  entries_ = std::vector<JobEntryInput>();
  const std::size_t most_runs = std::max<std::size_t>(room_ / Spool::kBlockBytes, 8);
  while (runs_.size() > most_runs) {
    Spool next(context_.scratch_folder);
    std::vector<Run> longer;
    for (std::span<const Run> left = runs_; !left.empty();
         left = left.subspan(std::min(most_runs, left.size()))) {
      const std::uint64_t begin = next.size();
      merge_.start(spool_, left.first(std::min(most_runs, left.size())));
      for (std::string_view record; merge_.next(record); check_stop(stop_)) next.add(record);
      longer.push_back({begin, next.size()});
    }
    spool_ = std::move(next);
    runs_ = std::move(longer);
  }
  merge_.start(spool_, runs_);
}

bool Sorter::next() {
  constexpr std::size_t kAhead = 8;
  check_stop(stop_);
  if (!is_reading_) {
    is_reading_ = true;
    begin_reading();
  }
  std::string_view record;
  if (runs_.empty() ? read_ == entries_.size() : !merge_.next(record)) return false;
  if (read_ + kAhead < entries_.size()) __builtin_prefetch(&arena_[entries_[read_ + kAhead].offset]);
  ByteReader in(runs_.empty() ? record_of(entries_[read_++]) : record);
  key_ = in.string();
  row_ = in.rest();
  return true;
}

void Sorter::clear() {
  if (!runs_.empty()) room_ = 0;
  arena_.clear();
  entries_.clear();
  spool_.clear();
  runs_.clear();
  is_reading_ = false;
  read_ = 0;
}

namespace {

constexpr auto kComesLater = [](const auto& one, const auto& other) {
  if (one.prefix != other.prefix) return one.prefix > other.prefix;
  const int order = one.key.compare(other.key);
  return order != 0 ? order > 0 : one.run > other.run;
};

}  // namespace

void Sorter::Merge::start(const Spool& spool, std::span<const Run> runs) {
  cursors_.clear();
  heap_.clear();
  last_run_ = SIZE_MAX;
  for (const Run& run : runs) cursors_.emplace_back(spool, run.begin, run.end);
  for (std::size_t run = 0; run < runs.size(); ++run) advance(run);
}

void Sorter::Merge::advance(std::size_t run) {
  std::string_view record;
  if (!cursors_[run].next(record)) return;
  const std::string_view key = ByteReader(record).string();
  heap_.push_back({sort_prefix(key), run, key, record});
  std::ranges::push_heap(heap_, kComesLater);
}

bool Sorter::Merge::next(std::string_view& record) {
  if (last_run_ != SIZE_MAX) advance(std::exchange(last_run_, SIZE_MAX));
  if (heap_.empty()) return false;
  std::ranges::pop_heap(heap_, kComesLater);
  record = heap_.back().record;
  last_run_ = heap_.back().run;
  heap_.pop_back();
  return true;
}

}  // namespace tailrace::flows
