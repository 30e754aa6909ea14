// Format 1 has only the spelling of a type, so its engine maps that again.

#include <algorithm>
#include <vector>

#include "db/mysql/type_mapping.h"
#include "db/postgres/type_mapping.h"
#include "model/schema.h"
#include "upgrade/format_1.h"
#include "upgrade/positional.h"

namespace tailrace::upgrade {
namespace {

// A loader stores the versions of several engines under the name "kafka", with each engine's spelling.
bool is_spelt_by_mysql(const std::string& engine, const Type& type) {
  return engine == "mysql" ||
         (engine == "kafka" && (type.declared != type.builtin ||
                                db::postgres::parse_type(type.builtin).family == TypeFamily::kOther));
}

Type read_type(ByteReader& in, const std::string& engine) {
  constexpr unsigned kComputedBit = 0x80;
  const unsigned head = in.byte();
  Type spelt{.kind = static_cast<Kind>(head & ~kComputedBit),
             .declared = std::string(in.string()),
             .builtin = std::string(in.string()),
             .is_computed = (head & kComputedBit) != 0};
  if (spelt.builtin.empty()) return spelt;
  Type type = !spelt.is_computed && is_spelt_by_mysql(engine, spelt)
                  ? db::mysql::parse_type(spelt.declared)
                  : db::postgres::make_type(spelt.kind, spelt.declared, spelt.builtin);
  type.kind = spelt.kind;
  type.builtin = spelt.builtin;
  type.is_computed = spelt.is_computed;
  return type;
}

// Of things that follow, and take at least a byte each.
std::size_t read_count(ByteReader& in) {
  const std::uint64_t count = in.varint();
  if (count > std::min<std::size_t>(in.rest().size(), UINT16_MAX)) ByteReader::fail();
  return count;
}

}  // namespace

TaggedWriter convert_schema(ByteReader& in) {
  Schema schema{.id = in.varint<SchemaId>(), .table_id = in.varint<TableId>()};
  for (std::string* text : {&schema.engine, &schema.name.space, &schema.name.table}) *text = in.string();
  schema.in_default_space = in.byte() != 0;
  schema.columns.resize(read_count(in));
  for (Column& column : schema.columns) {
    column.id = in.varint<std::uint32_t>();
    column.name = in.string();
    column.type = read_type(in, schema.engine);
    if (in.byte() != 0) column.wider = read_type(in, schema.engine);
    column.number = in.varint<std::uint32_t>();
  }
  for (std::vector<std::size_t>* positions : {&schema.key, &schema.compared}) {
    positions->resize(read_count(in));
    for (std::size_t& position : *positions) position = in.varint();
  }
  for (bool* flag : {&schema.fingerprints, &schema.emits_identical}) *flag = in.byte() != 0;
  for (std::uint32_t* id : {&schema.source_id, &schema.last_column_id}) *id = in.varint<std::uint32_t>();
  if (!in.done()) {
    for (std::string* text : {&schema.transform, &schema.shard}) *text = in.string();
    for (Column& column : schema.columns) {
      for (std::string* text : {&column.copy_of, &column.formula, &column.replaces}) *text = in.string();
    }
    schema.source_key.resize(read_count(in));
    for (std::string& column : schema.source_key) column = in.string();
  }
  TaggedWriter out;
  Schema::fields(schema, out);
  return out;
}

std::string schema_record(std::string_view value) {
  if (is_tagged_record(value)) return std::string(value);
  ByteReader in(value);
  return convert_schema(in).record();
}

}  // namespace tailrace::upgrade
