#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "stream/stream.h"

// The events that a sink has set aside. They are metadata of the stream, so they outlast the log.
namespace tailrace::sinks {

// For each sink and source.
constexpr std::size_t kMostQuarantined = 100'000;

// It borrows its bytes.
struct Quarantined {
  Event event;
  std::string_view error;  // Empty for a version that only waits behind an earlier one of its key.
  bool is_due = false;     // It is to be tried again.
  // Set for a version of a history that a later one has passed: when that began.
  std::optional<Instant> ended_at;

  [[nodiscard]] std::string encode() const;
  static Quarantined decode(std::string_view bytes);

  static void fields(auto& self, auto& field) {
    field(1, self.event);
    field(2, self.error);
    field(3, self.is_due);
    field(4, self.ended_at);
  }
};

// An entry's id starts with that of its table, and then with that of its row. Those of a row sort by `seq`.
[[nodiscard]] std::string quarantine_id(TableId table);
[[nodiscard]] std::string quarantine_id(TableId table, std::string_view key);
[[nodiscard]] std::string quarantine_id(TableId table, std::string_view key, Seq seq);

// In the order of their ids. Both withhold hidden values, and the first passes over entries with a hidden
// key.
void each_quarantined(const stream::Stream& stream, const std::string& sink,
                      const std::function<void(std::string_view id, const Quarantined&)>& visit);
[[nodiscard]] std::string read_quarantined(const stream::Stream& stream, const std::string& sink,
                                           const std::string& id);
[[nodiscard]] std::uint64_t count_quarantined(const stream::Stream& stream, const std::string& sink,
                                              TableId table);

// Takes the values that these columns show out of the entries of every sink, former ones too. They stay in
// the files until Stream::erase_columns().
void erase_from_quarantine(stream::Stream& stream, TableId table,
                           const std::vector<stream::HiddenColumn>& columns);

// Changes to the entries of one sink. They are stored some megabytes at a time, and by save().
class QuarantineEdits {
 public:
  QuarantineEdits(stream::Stream& stream, std::string sink) : stream_(stream), sink_(std::move(sink)) {}

  void put(std::string_view id, const Quarantined& entry);
  void erase(std::string_view id);
  void save();

 private:
  stream::Stream& stream_;
  std::string sink_;
  std::map<std::string, std::string> metadata_;
  std::size_t bytes_ = 0;
};

}  // namespace tailrace::sinks
