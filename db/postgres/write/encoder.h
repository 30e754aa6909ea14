#pragma once

#include <cstdint>
#include <string>

#include "db/table_info.h"

namespace tailrace::db::postgres {

// Turns values into fields for one column of a target, as binary COPY and binary arrays both take them.
// Wherever the server would round, trim or pad a value without a word, it refuses the value instead.
class Encoder {
 public:
  // `trust_text` skips the checks that text from another PostgreSQL always passes.
  Encoder(ColumnInfo column, bool trust_text);

  [[nodiscard]] const ColumnInfo& column() const { return column_; }
  // The type of the fields: the column's own, or text for the server to cast.
  [[nodiscard]] std::uint32_t wire_type() const { return wire_type_; }
  [[nodiscard]] bool needs_cast() const { return wire_type_ != column_.base_id; }

  // For a key that may mix kinds of value: converted, 1 and '1' would become one row.
  void refuse_conversions() { refuses_conversions_ = true; }
  // For a key in a char(n), where 'a ' and 'a' would become one row.
  void refuse_padding() { refuses_padding_ = true; }

  // Appends the length and the bytes. Throws Fault::kRejected.
  void put_field(std::string& out, const Value& value);

 private:
  bool put_as_it_is(std::string& out, const Value& value) const;
  void put_integer(std::string& out, const Value& value) const;
  void put_float(std::string& out, const Value& value) const;
  void put_decimal(std::string& out, const Value& value);
  void put_other(std::string& out, const Value& value);
  void put_characters(std::string& out, const Value& value) const;
  void put_temporal(std::string& out, const Value& value) const;
  void put_bytes(std::string& out, const Value& value) const;
  void demand(bool fits, const char* what) const;

  ColumnInfo column_;
  Kind kind_;
  std::uint32_t wire_type_;
  bool trust_text_;
  bool refuses_conversions_ = false;
  bool refuses_padding_ = false;
  std::string scratch_;
};

}  // namespace tailrace::db::postgres
