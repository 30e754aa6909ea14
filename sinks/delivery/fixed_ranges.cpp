#include "sinks/delivery/fixed_ranges.h"

#include <algorithm>

#include "base/tagged.h"

namespace tailrace::sinks {
namespace {

constexpr const char* kRangesKey = "ranges";

struct FixedRange {
  TableId only = 0;
  Pass pass = Pass::kFirst;
  Seq after = 0;
  StreamOffset end;

  static void fields(auto& self, auto& field) {
    field(1, self.only);
    field(2, self.pass);
    field(3, self.after);
    field(4, self.end.stream);
    field(5, self.end.epoch);
    field(6, self.end.seq);
  }
};

// One for each held table at most. All others share two, as a replay may come before a run is tried again.
using FixedRanges = std::vector<FixedRange>;

FixedRanges fixed_ranges(const Sink& sink) { return decode_list<FixedRanges>(sink.metadata(kRangesKey)); }

FixedRanges fixed_ranges_without(const Sink& sink, const EventRange& range) {
  FixedRanges all = fixed_ranges(sink);
  std::erase_if(all, [&](const FixedRange& each) {
    return each.only == range.only && (range.only != 0 || each.pass == range.pass);
  });
  return all;
}

}  // namespace

std::optional<Seq> find_fixed_end(const Sink& sink, const EventRange& range) {
  for (const FixedRange& each : fixed_ranges(sink)) {
    if (each.only == range.only && each.pass == range.pass && each.after == range.after &&
        each.end.seq <= range.until)
      return each.end.seq;
  }
  return std::nullopt;
}

void fix_range(Sink& sink, const EventRange& range, const StreamOffset& end) {
  FixedRanges all = fixed_ranges_without(sink, range);
  all.push_back({.only = range.only, .pass = range.pass, .after = range.after, .end = end});
  sink.set_metadata(kRangesKey, encode_list(all));
}

void release_range(Sink& sink, const EventRange& range) {
  sink.set_metadata(kRangesKey, encode_list(fixed_ranges_without(sink, range)));
}

void keep_range_for(Sink& sink, TableId table, Seq cursor) {
  for (const FixedRange& each : fixed_ranges(sink)) {
    if (each.only == 0 && each.after == cursor)
      fix_range(sink, {.after = cursor, .pass = each.pass, .only = table}, each.end);
  }
}

bool drop_lost_ranges(Sink& sink, const stream::Stream& stream) {
  const auto is_ours = [&](const FixedRange& each) {
    return stream.judge(each.end) == stream::OffsetRelation::kOurs;
  };
  if (std::ranges::all_of(fixed_ranges(sink), is_ours)) return false;
  sink.set_metadata(kRangesKey, "");
  TargetState::edit_all(
      sink, [](const std::string&, TargetState& state) { state.apply(TargetTransition::kMissedEvents); });
  return true;
}

}  // namespace tailrace::sinks
