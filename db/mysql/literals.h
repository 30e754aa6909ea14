#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "db/table_info.h"

// From our values to SQL text.
namespace tailrace::db::mysql {

void put_quoted(std::string& sql, std::string_view bytes);

// Writes literals for one column. Wherever the server would round, trim or pad a value without an error,
// it refuses the value instead.
class Literals {
 public:
  // `origin` is the type of the column that the values come from.
  Literals(ColumnInfo column, const Type& origin);

  [[nodiscard]] const ColumnInfo& column() const { return column_; }
  // Throws Fault::kRejected.
  void put(std::string& sql, const Value& value) const;

 private:
  void put_integer(std::string& sql, const Value& value) const;
  void put_float(std::string& sql, const Value& value) const;
  void put_decimal(std::string& sql, const Value& value) const;
  void put_temporal(std::string& sql, const Value& value) const;
  void put_characters(std::string& sql, const Value& value) const;
  void put_bytes(std::string& sql, const Value& value) const;
  void demand(bool fits, const char* what) const;

  ColumnInfo column_;
  bool same_type_;
  bool comes_padded_;
};

enum class Match : std::uint8_t {
  kCollated,  // As the table compares: 'a' may find 'A'.
  kExact,
};

// A condition on the table `t` that holds for the rows under `keys`.
[[nodiscard]] std::string match_keys(const std::vector<Literals>& columns,
                                     std::span<const std::string_view> keys, Match match);
// How many keys one such condition should have.
[[nodiscard]] std::size_t keys_per_match(const std::vector<Literals>& columns);

// SQL for the UTF-8 bytes of a text, which compare exactly.
[[nodiscard]] std::string spelling(std::string_view expression);

}  // namespace tailrace::db::mysql
