#pragma once

#include <functional>
#include <memory>
#include <memory_resource>
#include <optional>
#include <string>
#include <string_view>

#include "model/event.h"

namespace tailrace::stream {

// A run of events with consecutive numbers: the unit in which the log is stored, read and trimmed.
// Copies share their bytes.
class Segment {
 public:
  explicit Segment(std::string bytes);

  [[nodiscard]] Seq first_seq() const { return first_seq_; }
  [[nodiscard]] Seq last_seq() const { return first_seq_ + count_ - 1; }
  [[nodiscard]] Instant stored_at() const { return stored_at_; }
  // If true, the last event ends a source transaction.
  [[nodiscard]] bool ends_whole() const { return ends_whole_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_->size(); }
  [[nodiscard]] std::string_view encoded() const { return *bytes_; }

  // A copy with what `edit` makes of each event. Where that is nothing, readers skip the event's number.
  [[nodiscard]] Segment edited(const std::function<std::optional<Event>(const Event&)>& edit) const;

  // Events borrow from the segment, except for the `before` of an incremental one, which has to be restored.
  class Reader {
   public:
    // Restored rows last as long as the reader.
    explicit Reader(const Segment& segment) : Reader(segment, nullptr) { befores_ = &own_befores_; }
    // They last as long as `befores`. If that is null, they are left out, which is cheaper.
    Reader(const Segment& segment, std::pmr::memory_resource* befores);
    // Null at the end. The event lasts until the next call.
    const Event* next();

   private:
    std::string_view restored_before();

    ByteReader in_;
    Event event_;
    std::pmr::monotonic_buffer_resource own_befores_;
    std::pmr::memory_resource* befores_;
    std::string scratch_;
  };

 private:
  std::shared_ptr<const std::string> bytes_;
  Seq first_seq_;
  std::uint32_t count_;
  Instant stored_at_;
  bool ends_whole_;
};

class SegmentBuilder {
 public:
  // Successive events share an origin if they pass the same object. `event.seq` and `event.difference` are
  // ignored.
  void add(const Origin& origin, const Event& event);

  // Uses up a number without an event.
  void skip();

  [[nodiscard]] std::uint32_t count() const { return count_; }
  [[nodiscard]] std::string_view body() const { return body_; }
  [[nodiscard]] Segment build(Seq first_seq, Instant stored_at, bool ends_whole) const;
  void clear();

 private:
  std::string body_;
  std::string difference_;
  std::uint32_t count_ = 0;
  const Origin* origin_ = nullptr;
};

}  // namespace tailrace::stream
