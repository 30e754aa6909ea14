#pragma once

#include <optional>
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
  // For a key that may mix kinds of value: converted, 1 and '1' would become one row.
  void refuse_conversions() { refuses_conversions_ = true; }
  // Whether '' stands for the value that an ENUM has in place of an invalid label.
  [[nodiscard]] bool takes_empty_enum() const { return takes_empty_enum_; }
  // Throws Fault::kRejected.
  void put(std::string& sql, const Value& value) const;

  // One that writes the same values without quotes, for a prepared statement. Nothing if the column would
  // take such a text for another value.
  [[nodiscard]] std::optional<Literals> unquoted() const;

 private:
  void put_string(std::string& sql, std::string_view bytes) const;
  void put_integer(std::string& sql, const Value& value) const;
  void put_float(std::string& sql, const Value& value) const;
  void put_decimal(std::string& sql, const Value& value) const;
  void put_temporal(std::string& sql, const Value& value) const;
  void put_characters(std::string& sql, const Value& value) const;
  void put_bytes(std::string& sql, const Value& value) const;
  [[nodiscard]] bool is_labelled(std::string_view text) const;
  void demand(bool fits, const char* what) const;

  ColumnInfo column_;
  bool same_type_;
  bool comes_padded_;
  bool comes_as_boolean_;
  bool takes_empty_enum_;
  bool refuses_conversions_ = false;
  bool quotes_ = true;
};

// SQL for the UTF-8 bytes of a text, which compare exactly.
[[nodiscard]] std::string spelling(std::string_view expression);

}  // namespace tailrace::db::mysql
