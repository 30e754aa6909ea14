#include "db/mysql/column_types.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "db/database.h"
#include "db/mysql/client/errors.h"
#include "db/mysql/types.h"

namespace tailrace::db::mysql {
namespace {

constexpr int kKeyBytes = 3072;  // InnoDB's limit.
constexpr int kBytesPerCharacter = 4;
constexpr int kUuidLength = 36;

// 0 for a type that has no limit in characters or bytes.
int declared_length(const Type& type) {
  return type.kind == Kind::kText || type.kind == Kind::kBytes ? type.length.value_or(0) : 0;
}

// What the target has: for each collation that it knows, the most bytes that a character takes.
std::map<std::string, int> known_collations(Mysql& database, const Schema& schema) {
  std::map<std::string, int> widths;
  if (schema.engine != kEngine) return widths;
  for (const Column& column : schema.columns) widths[column.type.collation] = 0;
  widths.erase("");
  for (auto& [collation, width] : widths) {
    try {  // No one catalog lists them all, on every version.
      database.cache().ask(fmt::format("SELECT CONVERT('' USING {}) COLLATE {}",
                                       database.quote(charset_of(collation)), database.quote(collation)));
    } catch (const Error& error) {
      if (error.fault() == Fault::kTransient) throw;
      continue;
    }
    const TextRows found = database.cache().ask(
        "SELECT MAXLEN FROM information_schema.CHARACTER_SETS WHERE CHARACTER_SET_NAME = " +
        database.literal(charset_of(collation)));
    width = found.empty() ? kBytesPerCharacter : parse_number<int>(found[0][0]).value_or(kBytesPerCharacter);
  }
  std::erase_if(widths, [](const auto& each) { return each.second == 0; });
  return widths;
}

bool is_vector(const Type& type) { return type.builtin.starts_with("vector"); }

// They came with MySQL 9 and MariaDB 11.7.
bool has_vectors(Mysql& database) {
  const std::string version = database.cache().ask("SELECT VERSION()")[0][0];
  const std::vector<std::string_view> parts = split(version, '.');
  const std::pair number(parse_number<int>(parts.at(0)).value_or(0),
                         parse_number<int>(parts.at(1)).value_or(0));
  return number >= (database.is_mariadb() ? std::pair(11, 7) : std::pair(9, 0));
}

class TypeChooser {
 public:
  TypeChooser(Mysql& database, const Schema& schema, int short_text_bytes)
      : schema_(schema),
        is_mariadb_(database.is_mariadb()),
        keeps_vectors_(std::ranges::any_of(schema.columns, is_vector, &Column::type) &&
                       has_vectors(database)),
        collations_(known_collations(database, schema)),
        short_text_room_(short_text_bytes) {
    // Modest columns get what they want of the index, and the others share the rest.
    std::vector<std::size_t> key = schema.key;
    std::ranges::sort(key, {},
                      [&](std::size_t position) { return wanted_bytes(schema.columns[position].type); });
    int room = kKeyBytes;
    for (std::size_t at = 0; at < key.size(); ++at) {
      const int share = room / static_cast<int>(key.size() - at);
      room -= key_bytes_[key[at]] = std::min(share, wanted_bytes(schema.columns[key[at]].type));
    }
  }

  std::string choose(std::size_t position) {
    const Type& type = schema_.columns[position].type;
    const bool is_key = schema_.is_key(position);
    if (is_key && is_string(type) && key_bytes_[position] < wanted_bytes(type)) {
      return type.kind == Kind::kBytes ? fmt::format("varbinary({})", key_bytes_[position])
                                       : text(key_bytes_[position] / kBytesPerCharacter, true);
    }
    return carries_over(type) ? carried(type) : widest(type, is_key);
  }

 private:
  [[nodiscard]] bool carries_over(const Type& type) const {
    if (schema_.engine != kEngine || type.is_computed) return false;
    if (type.kind == Kind::kUuid || type.kind == Kind::kOther) return is_mariadb_;
    if (type.kind == Kind::kJson) return !is_mariadb_;  // MariaDB's is text that may nest less deeply.
    if (is_vector(type)) return keeps_vectors_;
    // As the catalog shows some characters.
    if (type.has_labels() && type.builtin.find('?') != std::string::npos) return false;
    return type.collation.empty() || collations_.contains(type.collation);
  }

  static std::string carried(const Type& type) {
    return type.declared == "geomcollection" ? "geometrycollection" : type.declared;  // Both know this name.
  }

  // Whether the target's column is one of characters or bytes.
  [[nodiscard]] bool is_string(const Type& type) const {
    if (carries_over(type))
      return (type.kind == Kind::kText && !type.has_labels()) || type.kind == Kind::kBytes;
    return type.kind == Kind::kDecimal ? decimal(type).empty() : holds_bytes(type.kind);
  }

  // In an index, for all values of the type.
  [[nodiscard]] int wanted_bytes(const Type& type) const {
    constexpr int kWidestDecimal = 30;
    if (!is_string(type)) return holds_number(type.kind) || type.has_labels() ? 8 : kWidestDecimal;
    const int length = type.kind == Kind::kUuid ? kUuidLength : declared_length(type);
    if (length == 0) return kKeyBytes + 1;
    if (!carries_over(type)) return length * kBytesPerCharacter;
    return length * (type.kind == Kind::kBytes ? 1 : collations_.at(type.collation));
  }

  std::string widest(const Type& type, bool is_key) {
    switch (type.kind) {
      case Kind::kBool:
        return "boolean";
      case Kind::kInt:
        return "bigint";
      case Kind::kFloat32:
        return "float";
      case Kind::kFloat64:
        return "double";
      case Kind::kDate:
        return "date";
      case Kind::kTime:
        return "time(6)";
      case Kind::kTimestamp:
      case Kind::kTimestampTz:
        return "datetime(6)";  // A TIMESTAMP ends in 2038.
      case Kind::kDecimal:
        return decimal(type).empty() ? text(0, is_key) : decimal(type);
      case Kind::kBytes:
        return "longblob";
      case Kind::kUuid:
        return text(kUuidLength, is_key);
      default:
        return text(declared_length(type), is_key);
    }
  }

  // Empty if no DECIMAL is wide enough.
  [[nodiscard]] std::string decimal(const Type& type) const {
    if (!enforces_types(schema_.engine) && !type.is_computed) return "decimal(65, 30)";
    const int digits = type.precision.value_or(INT32_MAX);
    const bool fits = digits <= 65 && type.scale >= 0 && type.scale <= std::min(30, digits);
    return fits ? fmt::format("decimal({}, {})", digits, type.scale) : "";
  }

  // The collation tells all texts apart, also by a trailing space.
  std::string text(int length, bool is_key) {
    if (!is_key && length * kBytesPerCharacter > short_text_room_) length = 0;
    if (!is_key) short_text_room_ -= length * kBytesPerCharacter;
    return fmt::format("{} COLLATE {}", length == 0 ? "longtext" : fmt::format("varchar({})", length),
                       is_mariadb_ ? "utf8mb4_nopad_bin" : "utf8mb4_0900_bin");
  }

  const Schema& schema_;
  bool is_mariadb_;
  bool keeps_vectors_;
  std::map<std::string, int> collations_;
  std::map<std::size_t, int> key_bytes_;  // By position.
  int short_text_room_;
};

}  // namespace

std::vector<std::string> column_types(Mysql& database, const Schema& schema, int short_text_bytes) {
  TypeChooser chooser(database, schema, short_text_bytes);
  std::vector<std::string> types;
  while (types.size() < schema.columns.size()) types.push_back(chooser.choose(types.size()));
  return types;
}

}  // namespace tailrace::db::mysql
