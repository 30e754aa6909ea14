#pragma once

#include <optional>
#include <string>
#include <vector>

#include "db/database.h"

namespace tailrace::capture::cursor {

// The two ends of a stretch of an index, in SQL. Either may be empty.
struct Range {
  std::string lower;
  std::string upper;

  [[nodiscard]] std::string condition() const;
};

// The present, as a column with a zone and one without would show it.
struct Present {
  Instant zoned = 0;
  Instant unzoned = 0;
};

// What the values of a timestamp column mean. Besides dates and timestamps, they may be ISO 8601 text, or
// Unix times in seconds or in thousandths, millionths or billionths of one. A counter passes for the first.
class Stamps {
 public:
  // Before every stamp that counts.
  static constexpr Instant kDawn = kUnixEpoch - kMicrosPerDay;

  // A SQLite column can hold any of the forms.
  Stamps(const db::Database& database, const db::ColumnInfo& column, bool is_untyped);

  [[nodiscard]] bool is_usable() const { return has_times_ || has_text_ || has_numbers_; }

  // Nothing for a value that is no stamp, or one that the present has not reached.
  [[nodiscard]] static std::optional<Instant> time_of(const Value& value, const Present& present);

  // Together they hold every stamp past `from`, and but few others.
  [[nodiscard]] std::vector<Range> after(Instant from) const;
  // Their highest values are stamps that the present has reached, and seldom long ago.
  [[nodiscard]] std::vector<Range> until(const Present& present) const;

 private:
  [[nodiscard]] std::string compare(std::string_view sign, Instant instant, char separator) const;

  std::string name_;
  Kind kind_;
  bool has_times_;
  bool has_text_;
  bool has_numbers_;
  bool is_untyped_;
};

}  // namespace tailrace::capture::cursor
