#include "capture/schema/definitions.h"

#include <fmt/core.h>

#include "base/bytes.h"
#include "base/text.h"

namespace tailrace::capture {
namespace {

std::string definitions_key(TableId table) { return fmt::format("definitions/{}", table); }

std::string encode_definition(const db::TableInfo& info) {
  std::string out;
  put_varint(out, info.id);
  put_byte(out, static_cast<unsigned>(info.kind));
  put_varint(out, info.columns.size());
  for (const db::ColumnInfo& column : info.columns) {
    for (const std::string& text :
         {column.name, column.type.declared, column.type.builtin, column.collation, column.cast})
      put_string(out, text);
    put_byte(out, static_cast<unsigned>(column.type.kind));
    for (const bool flag : {column.nullable, column.generated}) put_byte(out, flag ? 1 : 0);
    for (const std::uint32_t number : {column.number, column.type_id, column.base_id})
      put_varint(out, number);
    for (const std::int32_t size : {column.modifier, column.scale}) put_fixed(out, size);
  }
  put_varint(out, info.keys.size());
  for (const db::UniqueKey& key : info.keys) {
    for (const bool flag : {key.primary, key.deferrable}) put_byte(out, flag ? 1 : 0);
    put_varint(out, key.columns.size());
    for (const std::string& name : key.columns) put_string(out, name);
  }
  return out;
}

db::ColumnInfo read_defined_column(ByteReader& in) {
  db::ColumnInfo column;
  for (std::string* text :
       {&column.name, &column.type.declared, &column.type.builtin, &column.collation, &column.cast})
    *text = in.string();
  column.type.kind = static_cast<Kind>(in.byte());
  for (bool* flag : {&column.nullable, &column.generated}) *flag = in.byte() != 0;
  for (std::uint32_t* number : {&column.number, &column.type_id, &column.base_id})
    *number = in.varint<std::uint32_t>();
  for (std::int32_t* size : {&column.modifier, &column.scale}) *size = in.fixed<std::int32_t>();
  return column;
}

Definition read_definition(ByteReader& in, const stream::Catalog& catalog) {
  const SchemaPtr version = catalog.find(in.varint<SchemaId>());
  if (!version) ByteReader::fail();
  db::TableInfo info{.name = version->name, .in_default_space = version->in_default_space};
  info.id = in.varint<std::uint32_t>();
  info.kind = static_cast<db::TableKind>(in.byte());
  for (std::uint64_t count = in.varint(); count > 0; --count) info.columns.push_back(read_defined_column(in));
  for (std::uint64_t count = in.varint(); count > 0; --count) {
    db::UniqueKey& key = info.keys.emplace_back();
    for (bool* flag : {&key.primary, &key.deferrable}) *flag = in.byte() != 0;
    for (std::uint64_t parts = in.varint(); parts > 0; --parts) key.columns.emplace_back(in.string());
  }
  return {std::move(info), version};
}

}  // namespace

std::string digest_of(const db::TableInfo& definition) { return digest(encode_definition(definition)); }

Definitions Definitions::load(const stream::Stream& stream, TableId table) {
  const std::string note = stream.metadata(definitions_key(table)).value_or("");
  ByteReader in(note);
  Definitions definitions;
  if (!in.done()) definitions.latest = read_definition(in, stream.catalog());
  if (!in.done()) definitions.former = read_definition(in, stream.catalog());
  return definitions;
}

void Definitions::advance(Definition present, BatchBuilder& builder) {
  const bool is_migrated = latest && !is_same_definition(latest->info, present.info);
  if (latest && !is_migrated && latest->version == present.version) return;
  if (is_migrated && !former) former = std::move(latest);
  latest = std::move(present);
  save(builder);
}

void Definitions::forget_former(BatchBuilder& builder) {
  if (!former) return;
  former.reset();
  save(builder);
}

void Definitions::save(BatchBuilder& builder) const {
  if (!latest) return;
  std::string note;
  for (const std::optional<Definition>* each : {&latest, &former}) {
    if (!*each) continue;
    put_varint(note, (*each)->version->id);
    note += encode_definition((*each)->info);
  }
  builder.batch().set_metadata(definitions_key(latest->version->table_id), note);
}

}  // namespace tailrace::capture
