#include "stream/log/segment.h"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "model/row_difference.h"

namespace tailrace::stream {
namespace {

constexpr std::size_t kHeaderBytes = 8 + 4 + 8 + 1;
// Added to an event's label.
constexpr unsigned kOriginFollows = 0x80;
constexpr unsigned kHasOtherKey = 0x40;
constexpr unsigned kIncremental = 0x20;  // A difference stands in place of `before`.
constexpr unsigned kLabelBits = ~(kOriginFollows | kHasOtherKey | kIncremental);
// Stands alone for an event that was taken out.
constexpr unsigned kSkipped = 0x3f;

}  // namespace

Segment::Segment(std::string bytes) : bytes_(std::make_shared<const std::string>(std::move(bytes))) {
  ByteReader in(*bytes_);
  first_seq_ = in.fixed<Seq>();
  count_ = in.fixed<std::uint32_t>();
  stored_at_ = in.fixed<Instant>();
  ends_whole_ = in.byte() != 0;
}

Segment Segment::edited(const std::function<std::optional<Event>(const Event&)>& edit) const {
  SegmentBuilder builder;
  // The builder tells origins apart by their addresses, so two take turns.
  std::array<Origin, 2> origins;
  std::size_t turn = 0;
  Reader reader(*this);
  while (const Event* const event = reader.next()) {
    const std::optional<Event> kept = edit(*event);
    if (!kept) continue;
    while (first_seq_ + builder.count() < event->seq) builder.skip();
    const Origin& last = origins.at(turn);
    const Origin& next = event->origin;
    if (std::tie(last.time, last.position, last.tx, last.scan) !=
        std::tie(next.time, next.position, next.tx, next.scan)) {
      turn = 1 - turn;
      origins.at(turn) = next;
    }
    builder.add(origins.at(turn), *kept);
  }
  while (builder.count() < count_) builder.skip();
  return builder.build(first_seq_, stored_at_, ends_whole_);
}

Segment::Reader::Reader(const Segment& segment, std::pmr::memory_resource* befores)
    : in_(segment.encoded().substr(kHeaderBytes)), event_{.seq = segment.first_seq_ - 1}, befores_(befores) {}

const Event* Segment::Reader::next() {
  if (in_.done()) return nullptr;
  unsigned head = in_.byte();
  for (; head == kSkipped; head = in_.byte()) {
    ++event_.seq;
    if (in_.done()) return nullptr;
  }
  if ((head & kLabelBits) > static_cast<unsigned>(Label::kReset)) ByteReader::fail();
  if ((head & kOriginFollows) != 0) event_.origin = Origin::decode(in_);
  ++event_.seq;
  event_.label = static_cast<Label>(head & kLabelBits);
  event_.schema = in_.varint<SchemaId>();
  event_.key = in_.string();
  const std::string_view before = in_.string();
  event_.after = in_.string();
  event_.is_incremental = (head & kIncremental) != 0;
  event_.difference = event_.is_incremental ? before : std::string_view();
  event_.before = event_.is_incremental ? restored_before() : before;
  event_.other_key = (head & kHasOtherKey) != 0 ? in_.string() : std::string_view();
  return &event_;
}

std::string_view Segment::Reader::restored_before() {
  if (befores_ == nullptr) return {};
  if (event_.difference.empty()) return event_.after;
  restore_before(event_.after, event_.difference, scratch_);
  char* const copy = static_cast<char*>(befores_->allocate(scratch_.size(), 1));
  std::ranges::copy(scratch_, copy);
  return {copy, scratch_.size()};
}

void SegmentBuilder::add(const Origin& origin, const Event& event) {
  difference_.clear();
  const bool is_incremental =
      event.is_incremental && !event.before.empty() && put_difference(difference_, event.before, event.after);
  const bool new_origin = origin_ != &origin;
  origin_ = &origin;
  put_byte(body_, static_cast<unsigned>(event.label) | (new_origin ? kOriginFollows : 0) |
                      (event.other_key.empty() ? 0 : kHasOtherKey) | (is_incremental ? kIncremental : 0));
  if (new_origin) origin.encode(body_);
  put_varint(body_, event.schema);
  put_string(body_, event.key);
  put_string(body_, is_incremental ? std::string_view(difference_) : event.before);
  put_string(body_, event.after);
  if (!event.other_key.empty()) put_string(body_, event.other_key);
  ++count_;
}

void SegmentBuilder::skip() {
  put_byte(body_, kSkipped);
  ++count_;
}

Segment SegmentBuilder::build(Seq first_seq, Instant stored_at, bool ends_whole) const {
  std::string out;
  out.reserve(kHeaderBytes + body_.size());
  put_fixed(out, first_seq);
  put_fixed(out, count_);
  put_fixed(out, stored_at);
  put_byte(out, ends_whole ? 1 : 0);
  out += body_;
  return Segment(std::move(out));
}

void SegmentBuilder::clear() {
  body_.clear();
  count_ = 0;
  origin_ = nullptr;
}

}  // namespace tailrace::stream
