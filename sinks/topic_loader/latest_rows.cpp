#include "sinks/topic_loader/latest_rows.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "model/row.h"
#include "model/value_text.h"
#include "sinks/sql/version_writer.h"

namespace tailrace::sinks {
namespace {

// A target may have other types than the source, but mostly spells a key alike.
std::string spelt_key(RowReader& values, std::size_t count) {
  std::string text;
  for (; count > 0; --count) put_string(text, to_text(values.next()));
  return text;
}

class HeldRowReader {
 public:
  HeldRowReader(db::Database& database, const db::TableInfo& table, const TargetSpec& spec,
                const ColumnNames& spelling, const std::set<std::string>& columns)
      : read_(table.schema_of(spelling.in_target(*spec.schema).key_names())) {
    std::vector<std::string> names(columns.begin(), columns.end());
    if (spec.load >= Load::kHistory) names.emplace_back(kSeq);
    if (spec.load == Load::kAppend) names.emplace_back(kLabelColumn);
    for (const std::string& name : names) {
      const db::ColumnInfo* const column = table.column(spelling.of(name));
      if (column == nullptr) continue;
      read_.columns.push_back({.name = column->name, .type = column->type});
      names_.push_back(name);
    }
    reader_ = database.reader(table, read_);
  }

  // Returns false if the spelling of a row's key does not tell which of several it answers.
  bool read(std::span<const std::string_view> keys, std::map<std::string_view, HeldRow>& rows) {
    std::map<std::string, std::string_view> asked;
    for (const std::string_view key : keys) {
      RowReader values(key);
      asked[spelt_key(values, read_.key.size())] = key;
    }
    bool is_matched = true;
    reader_->read_keys(keys, [&](std::string_view row) {
      RowReader values(row);
      const auto found = asked.find(spelt_key(values, read_.key.size()));
      if (found != asked.end() || keys.size() == 1) {
        keep_latest(values, rows[found != asked.end() ? found->second : keys[0]]);
      } else {
        is_matched = false;
      }
      return true;
    });
    return is_matched;
  }

 private:
  static constexpr std::string_view kLabelColumn = "_label";

  static Value value_in(const HeldRow& row, std::string_view column) {
    const auto found = row.values.find(std::string(column));
    return found == row.values.end() ? Value() : RowReader(found->second).next();
  }

  void keep_latest(RowReader& values, HeldRow& latest) const {
    HeldRow row;
    for (std::size_t at = read_.key.size(); !values.done(); ++at)
      row.values[names_[at - read_.key.size()]] = values.next_encoded();
    row.is_deleted = value_in(row, kLabelColumn).bytes == label_name(Label::kDeleted);
    if (value_in(row, kSeq).number + (row.is_deleted ? 1 : 0) > value_in(latest, kSeq).number ||
        latest.values.empty())
      latest = std::move(row);
  }

  Schema read_;
  std::vector<std::string> names_;  // The source's, for the columns after the key.
  std::unique_ptr<db::TableReader> reader_;
};

}  // namespace

std::map<std::string_view, HeldRow> read_held_rows(SqlSink& sink, const TargetSpec& spec,
                                                   const std::set<std::string>& columns,
                                                   const std::set<std::string_view>& keys) {
  constexpr std::size_t kKeysPerQuery = 2000;
  std::map<std::string_view, HeldRow> rows;
  const std::optional<db::TableInfo> table = sink.database().find_table(spec.target);
  if (!table) return rows;
  HeldRowReader reader(sink.database(), *table, spec, sink.column_names(spec, *table), columns);
  const std::vector<std::string_view> all(keys.begin(), keys.end());
  std::size_t count = kKeysPerQuery;
  for (std::span<const std::string_view> rest = all; !rest.empty();) {
    const std::span<const std::string_view> some = rest.first(std::min(count, rest.size()));
    const bool is_read = reader.read(some, rows);
    if (is_read) rest = rest.subspan(some.size());
    count = is_read ? std::min(2 * count, kKeysPerQuery) : some.size() / 2;
  }
  return rows;
}

// PostgreSQL moves the largest values out until a row fits 2 kB. So it moves one only if the row would not
// fit with all its columns of that size, and never one that is no larger than the pointer to it.
bool may_be_toasted(const Value& value, std::size_t columns) {
  constexpr std::size_t kRowBytes = 2000;
  constexpr std::size_t kPointerBytes = 24;
  constexpr std::size_t kMostItemOverhead = 16;
  if (!holds_bytes(value.kind) || value.bytes == "{}") return false;
  std::size_t stored = value.bytes.size() + 8;
  if (value.bytes.starts_with('{'))
    stored += kPointerBytes +
              (kMostItemOverhead * static_cast<std::size_t>(std::ranges::count(value.bytes, ',') + 1));
  return stored > kPointerBytes && stored * columns > kRowBytes;
}

bool may_be_base64(const Value& value) {
  const auto is_digit = [](unsigned char each) {
    return std::isalnum(each) != 0 ||
           std::string_view("+/-_=").find(static_cast<char>(each)) != std::string_view::npos;
  };
  return value.bytes.size() % 4 == 0 && std::ranges::all_of(value.bytes, is_digit) &&
         std::ranges::any_of(value.bytes, [](unsigned char each) { return std::isupper(each) != 0; });
}

}  // namespace tailrace::sinks
