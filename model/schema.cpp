#include "model/schema.h"

#include <algorithm>

#include "base/tagged.h"
#include "base/text.h"
#include "model/row.h"
#include "model/value_text.h"

namespace tailrace {
namespace {

void put_positions(std::string& out, const std::vector<std::size_t>& positions) {
  put_varint(out, positions.size());
  for (const std::size_t position : positions) put_varint(out, position);
}

constexpr unsigned kComputedBit = 0x80;
constexpr unsigned kEmitsIdenticalBit = 1;
constexpr unsigned kInterimBit = 2;

void put_type(std::string& out, const Type& type) {
  put_byte(out, static_cast<unsigned>(type.kind) | (type.is_computed ? kComputedBit : 0));
  put_string(out, type.declared);
  put_string(out, type.builtin);
}

std::string describe_values(std::vector<std::string> names, std::string_view encoded) {
  constexpr std::size_t kLongestShown = 200;
  RowReader reader(encoded);
  for (std::string& part : names) {
    const Value value = reader.next();
    const std::string text = to_text(value).substr(0, kLongestShown);
    part += " = " + (value.kind <= Kind::kFloat64 ? text : enclose(text, '\''));
  }
  return join(names);
}

}  // namespace

bool Schema::is_key(std::size_t position) const { return std::ranges::find(key, position) != key.end(); }

std::vector<std::string> Schema::column_names() const {
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const Column& column : columns) names.push_back(column.name);
  return names;
}

std::vector<std::string> Schema::key_names() const {
  std::vector<std::string> names;
  names.reserve(key.size());
  for (const std::size_t position : key) names.push_back(columns[position].name);
  return names;
}

const Column* Schema::column(std::uint32_t column_id) const {
  const auto found = std::ranges::find(columns, column_id, &Column::id);
  return found == columns.end() ? nullptr : &*found;
}

std::string Schema::key_signature() const {
  std::string signature;
  for (const std::size_t position : key) {
    const Type& type = columns[position].type;
    put_varint(signature, columns[position].id);
    put_byte(signature, static_cast<unsigned>(type.kind));
    // Another scale, precision or padding gives the same value other bytes.
    const bool is_padded = type.length && (type.is(TypeFamily::kPaddedBytes) || type.pads_on_reading());
    const bool is_plain = type.kind == Kind::kInt || type.kind == Kind::kUnsigned ||
                          type.kind == Kind::kText || type.kind == Kind::kBytes;
    put_string(signature, is_plain && !is_padded ? "" : type.builtin);
  }
  return signature;
}

std::string_view Schema::compared_part(std::string_view row, std::string& scratch) const {
  if (compared.size() == columns.size()) return row;
  scratch.clear();
  project_row(row, compared, scratch);
  return scratch;
}

std::string Schema::describe_key(std::string_view encoded_key) const {
  return describe_values(key_names(), encoded_key);
}

std::string Schema::describe_reported_key(std::string_view encoded_key) const {
  if (key.empty()) return describe_values({"row"}, encoded_key);
  return describe_values(source_key.empty() ? key_names() : source_key, encoded_key);
}

std::string Schema::signature() const {
  std::string out;
  put_varint(out, id);
  put_varint(out, table_id);
  for (const std::string& text : {engine, name.space, name.table}) put_string(out, text);
  put_byte(out, in_default_space ? 1 : 0);
  put_varint(out, columns.size());
  for (const Column& column : columns) {
    put_varint(out, column.id);
    put_string(out, column.name);
    put_type(out, column.type);
    put_byte(out, column.wider ? 1 : 0);
    if (column.wider) put_type(out, *column.wider);
    put_varint(out, column.number);
  }
  put_positions(out, key);
  put_positions(out, compared);
  put_byte(out, fingerprints ? 1 : 0);
  put_byte(out, (emits_identical ? kEmitsIdenticalBit : 0) | (is_interim ? kInterimBit : 0));
  put_varint(out, source_id);
  put_varint(out, last_column_id);
  if (transform.empty()) return out;
  for (const std::string& text : {transform, shard}) put_string(out, text);
  for (const Column& column : columns) {
    for (const std::string& text : {column.copy_of, column.formula, column.replaces}) put_string(out, text);
  }
  put_varint(out, source_key.size());
  for (const std::string& column : source_key) put_string(out, column);
  return out;
}

std::string Schema::encode() const { return encode_record(*this); }

Schema Schema::decode(std::string_view bytes) {
  constexpr unsigned kColumnsTag = 6;
  std::vector<std::string_view> encoded_columns;
  TaggedReader::of_record(bytes)(kColumnsTag, encoded_columns);
  if (bytes.empty() || encoded_columns.size() > UINT16_MAX) ByteReader::fail();

  auto schema = decode_record<Schema>(bytes);
  const auto is_outside = [&](std::size_t position) { return position >= schema.columns.size(); };
  const auto is_unknown = [](const Column& column) {
    return std::max({column.type.kind, column.room().kind, column.type.element.value_or(Kind::kNull)}) >
           Kind::kOther;
  };
  if (std::ranges::any_of(schema.key, is_outside) || std::ranges::any_of(schema.compared, is_outside) ||
      std::ranges::any_of(schema.columns, is_unknown) || (!schema.shard.empty() && schema.columns.empty()))
    ByteReader::fail();
  return schema;
}

}  // namespace tailrace
