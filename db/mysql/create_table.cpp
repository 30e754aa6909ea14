// Chooses the types of a new target. docs/types.md lists them.

#include <fmt/core.h>

#include <algorithm>

#include "db/mysql/database.h"
#include "model/text.h"

namespace tailrace::db::mysql {
namespace {

// InnoDB's limits: on an index, and on the part of a row that stays in its page.
constexpr int kKeyBytes = 3072;
constexpr int kShortTextBytes = 6000;
constexpr int kBytesPerCharacter = 4;

// The numbers in parentheses after a type's name.
std::vector<int> sizes_of(std::string_view type) {
  std::vector<int> sizes;
  const std::size_t open = type.find('(');
  if (open == std::string_view::npos) return sizes;
  for (const std::string_view part : split(type.substr(open + 1, type.find(')') - open - 1), ',')) {
    sizes.push_back(parse_number<int>(part).value_or(-1));
  }
  return sizes;
}

// 0 for a type that has no limit in characters or bytes.
int declared_length(const Type& type) {
  const bool is_limited = type.builtin.starts_with("char") || type.builtin.starts_with("var") ||
                          type.builtin.starts_with("binary");
  const std::vector<int> sizes = sizes_of(type.builtin);
  return is_limited && holds_bytes(type.kind) && type.kind != Kind::kOther && sizes.size() == 1 ? sizes[0]
                                                                                                : 0;
}

class TypeChooser {
 public:
  TypeChooser(Mysql& database, const Schema& schema) : database_(database), schema_(schema) {
    constexpr int kWidestNumber = 32;
    int room = kKeyBytes;
    int open_ended = 0;
    for (const std::size_t position : schema.key) {
      const Type& type = schema.columns[position].type;
      const int length = type.kind == Kind::kUuid ? 36 : declared_length(type);
      if (!holds_bytes(type.kind)) {
        room -= kWidestNumber;
      } else if (length > 0 && length * kBytesPerCharacter * std::ssize(schema.key) <= kKeyBytes) {
        room -= length * kBytesPerCharacter;
      } else {
        ++open_ended;
      }
    }
    key_length_ = room / std::max(open_ended, 1) / kBytesPerCharacter;
    fair_key_length_ = kKeyBytes / kBytesPerCharacter / std::max(static_cast<int>(schema.key.size()), 1);
  }

  std::string choose(std::size_t position) {
    const Type& type = schema_.columns[position].type;
    const bool is_key = schema_.is_key(position);
    // Without NULL, a TIMESTAMP may be taken for NOT NULL and get the time of each update.
    return (carries_over(type, is_key) ? type.declared : widest(type, is_key)) + (is_key ? "" : " NULL");
  }

 private:
  bool carries_over(const Type& type, bool is_key) {
    if (schema_.engine != kEngine) return false;
    if (type.kind == Kind::kUuid || type.kind == Kind::kOther) return database_.is_mariadb();
    const bool has_labels = type.builtin.starts_with("enum") || type.builtin.starts_with("set");
    if (has_labels && type.builtin.find('?') != std::string::npos)
      return false;  // As the catalog shows some characters.
    const bool is_string = (type.kind == Kind::kText && !has_labels) || type.kind == Kind::kBytes;
    if (is_key && is_string &&
        (declared_length(type) == 0 || declared_length(type) > std::max(key_length_, fair_key_length_)))
      return false;
    if (type.declared == type.builtin) return true;
    const std::string collation = type.declared.substr(type.declared.rfind(' ') + 1);
    return !database_
                .query(fmt::format("SELECT 1 FROM information_schema.COLLATIONS WHERE COLLATION_NAME = {}",
                                   database_.literal(collation)))
                .empty() ||
           (database_.is_mariadb() && collation.find("_uca1400_") != std::string::npos);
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
        return decimal(type, is_key);
      case Kind::kBytes:
        return is_key ? fmt::format("varbinary({})", key_length_ * kBytesPerCharacter) : "longblob";
      case Kind::kUuid:
        return text(36, is_key);
      default:
        return text(declared_length(type), is_key);
    }
  }

  std::string decimal(const Type& type, bool is_key) {
    if (schema_.engine == "sqlite") return "decimal(65, 30)";  // SQLite does not keep to what is declared.
    const std::vector<int> sizes = sizes_of(type.builtin);
    const bool fits =
        sizes.size() == 2 && sizes[0] <= 65 && sizes[1] >= 0 && sizes[1] <= std::min(30, sizes[0]);
    return fits ? fmt::format("decimal({}, {})", sizes[0], sizes[1]) : text(0, is_key);
  }

  // The collation tells all texts apart, also by a trailing space.
  std::string text(int length, bool is_key) {
    if (is_key && (length == 0 || length > std::max(key_length_, fair_key_length_))) length = key_length_;
    if (!is_key && length * kBytesPerCharacter > short_text_room_) length = 0;
    if (!is_key) short_text_room_ -= length * kBytesPerCharacter;
    return fmt::format("{} COLLATE {}", length == 0 ? "longtext" : fmt::format("varchar({})", length),
                       database_.is_mariadb() ? "utf8mb4_nopad_bin" : "utf8mb4_0900_bin");
  }

  Mysql& database_;
  const Schema& schema_;
  int key_length_ = 0;       // For each key column that has no short limit of its own.
  int fair_key_length_ = 0;  // An equal share of the index.
  int short_text_room_ = kShortTextBytes;
};

}  // namespace

void Mysql::create_table(const TableName& name, const Schema& schema) {
  // IF NOT EXISTS alone would still need the right to create the database.
  if (!name.space.empty() &&
      query("SELECT 1 FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = " + literal(resolve(name).space))
          .empty()) {
    execute("CREATE DATABASE IF NOT EXISTS " + quote(name.space));
  }
  TypeChooser chooser(*this, schema);
  execute(create_table_sql(name, schema, [&](std::size_t position) { return chooser.choose(position); }));
}

}  // namespace tailrace::db::mysql
