#include "model/schema.h"

#include <algorithm>

#include "model/row.h"
#include "model/text.h"

namespace tailrace {
namespace {

void put_positions(std::string& out, const std::vector<std::size_t>& positions) {
  put_varint(out, positions.size());
  for (const std::size_t position : positions) put_varint(out, position);
}

std::vector<std::size_t> read_positions(ByteReader& in) {
  std::vector<std::size_t> positions(in.varint<std::uint16_t>());
  for (std::size_t& position : positions) position = in.varint();
  return positions;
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

std::string Schema::describe_key(std::string_view encoded_key) const {
  constexpr std::size_t kLongestShown = 200;
  std::vector<std::string> parts = key_names();
  RowReader reader(encoded_key);
  for (std::string& part : parts) {
    const Value value = reader.next();
    const std::string text = to_text(value).substr(0, kLongestShown);
    part += " = " + (value.kind <= Kind::kFloat64 ? text : enclose(text, '\''));
  }
  return join(parts);
}

std::string Schema::encode() const {
  std::string out;
  put_varint(out, id);
  put_varint(out, table_id);
  for (const std::string& text : {engine, name.space, name.table}) put_string(out, text);
  put_byte(out, in_default_space ? 1 : 0);
  put_varint(out, columns.size());
  for (const Column& column : columns) {
    put_varint(out, column.id);
    put_string(out, column.name);
    put_byte(out, static_cast<unsigned>(column.type.kind));
    put_string(out, column.type.declared);
    put_string(out, column.type.builtin);
  }
  put_positions(out, key);
  put_positions(out, compared);
  put_byte(out, fingerprints ? 1 : 0);
  put_byte(out, emits_identical ? 1 : 0);
  return out;
}

Schema Schema::decode(std::string_view bytes) {
  ByteReader in(bytes);
  Schema schema;
  schema.id = in.varint<SchemaId>();
  schema.table_id = in.varint<TableId>();
  for (std::string* text : {&schema.engine, &schema.name.space, &schema.name.table}) *text = in.string();
  schema.in_default_space = in.byte() != 0;
  schema.columns.resize(in.varint<std::uint16_t>());
  for (Column& column : schema.columns) {
    column.id = in.varint<std::uint32_t>();
    column.name = in.string();
    column.type.kind = static_cast<Kind>(in.byte());
    column.type.declared = in.string();
    column.type.builtin = in.string();
  }
  schema.key = read_positions(in);
  schema.compared = read_positions(in);
  schema.fingerprints = in.byte() != 0;
  schema.emits_identical = in.byte() != 0;
  return schema;
}

}  // namespace tailrace
