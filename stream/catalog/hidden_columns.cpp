#include "stream/catalog/hidden_columns.h"

#include <algorithm>

namespace tailrace::stream {
namespace {

constexpr std::string_view kHiddenPrefix = "hidden/";
constexpr std::string_view kSourceTablePrefix = "columns/";

std::string source_table_key(const TableName& name) {
  std::string key(kSourceTablePrefix);
  put_string(key, name.space);
  put_string(key, name.table);
  return key;
}

std::string encode_hidden(const std::vector<HiddenColumn>& columns) {
  std::string out;
  for (const HiddenColumn& column : columns) {
    put_varint(out, column.id);
    put_string(out, column.name);
    put_string(out, column.mask);
    put_byte(out, column.was_clear ? 1 : 0);
    put_varint(out, column.hidden_at);
    put_varint(out, column.lifted_at);
  }
  return out;
}

std::vector<HiddenColumn> decode_hidden(std::string_view bytes) {
  std::vector<HiddenColumn> columns;
  for (ByteReader in(bytes); !in.done();) {
    columns.push_back({.id = in.varint<std::uint32_t>(),
                       .name = std::string(in.string()),
                       .mask = std::string(in.string()),
                       .was_clear = in.byte() != 0,
                       .hidden_at = in.varint(),
                       .lifted_at = in.varint<SchemaId>()});
  }
  return columns;
}

std::string encode_source_table(const SourceTable& table) {
  std::string out;
  put_string(out, table.name.space);
  put_string(out, table.name.table);
  put_varint(out, table.id);
  for (const SourceTable::Column& column : table.columns) {
    put_string(out, column.name);
    put_varint(out, column.number);
    put_byte(out, static_cast<unsigned>(column.kind));
    put_string(out, column.declared);
    put_byte(out, column.is_hidden ? 1 : 0);
    put_varint(out, column.former_names.size());
    for (const std::string& name : column.former_names) put_string(out, name);
  }
  return out;
}

SourceTable decode_source_table(std::string_view bytes) {
  ByteReader in(bytes);
  SourceTable table{.name = {std::string(in.string()), std::string(in.string())},
                    .id = in.varint<std::uint32_t>()};
  while (!in.done()) {
    table.columns.push_back({.name = std::string(in.string()),
                             .number = in.varint<std::uint32_t>(),
                             .kind = static_cast<Kind>(in.byte()),
                             .declared = std::string(in.string()),
                             .is_hidden = in.byte() != 0});
    for (auto count = in.varint<std::uint32_t>(); count > 0; --count)
      table.columns.back().former_names.emplace(in.string());
  }
  return table;
}

}  // namespace

std::string derivation_of(const Column& column) {
  return column.copy_of.empty() || column.copy_of == column.replaces ? column.formula : "=" + column.copy_of;
}

bool HiddenColumn::is_shown_by(const Column& column) const {
  return lifted_at == 0 && column.id == id && (mask.empty() || derivation_of(column) != mask);
}

const SourceTable::Column* SourceTable::column(std::string_view wanted) const {
  const auto found = std::ranges::find(columns, wanted, &Column::name);
  return found == columns.end() ? nullptr : &*found;
}

bool SourceTable::hides_any() const { return std::ranges::any_of(columns, &Column::is_hidden); }

HiddenColumns::HiddenColumns(Store& store, const Catalog& catalog) : store_(store), catalog_(catalog) {
  for (auto cursor = store.with_prefix(Family::kMeta, kHiddenPrefix); cursor.valid(); cursor.next()) {
    tables_[ByteReader(cursor.key().substr(kHiddenPrefix.size())).fixed<TableId>()] =
        decode_hidden(cursor.value());
    ++version_;
  }
}

std::vector<HiddenColumn> HiddenColumns::with_lifted(TableId table) const {
  if (is_empty()) return {};
  const std::scoped_lock lock(mutex_);
  const auto found = tables_.find(table);
  return found == tables_.end() ? std::vector<HiddenColumn>() : found->second;
}

std::vector<HiddenColumn> HiddenColumns::of(TableId table) const {
  std::vector<HiddenColumn> columns = with_lifted(table);
  std::erase_if(columns, [](const HiddenColumn& column) { return column.lifted_at != 0; });
  return columns;
}

bool HiddenColumns::shows(const Schema& version, std::uint32_t column_id) const {
  const Column* const column = version.column(column_id);
  return column != nullptr && std::ranges::any_of(of(version.table_id), [&](const HiddenColumn& hidden) {
           return hidden.is_shown_by(*column);
         });
}

bool HiddenColumns::awaits_capture(TableId table) const {
  const std::vector<HiddenColumn> columns = of(table);
  const SchemaPtr first = columns.empty() ? nullptr : catalog_.find(table);
  if (!first) return false;
  const SchemaPtr newest = catalog_.newest(first->name);
  return std::ranges::any_of(columns, [&](const HiddenColumn& hidden) { return shows(*newest, hidden.id); });
}

bool HiddenColumns::awaits_capture() const {
  return !is_empty() && std::ranges::any_of(catalog_.newest(), [&](const SchemaPtr& schema) {
    return awaits_capture(schema->table_id) && !catalog_.is_retired(schema->table_id);
  });
}

void HiddenColumns::set(TableId table, std::vector<HiddenColumn> columns) {
  if (columns == with_lifted(table)) return;
  if (std::ranges::all_of(columns, &HiddenColumn::is_confirmed)) {
    std::string key(kHiddenPrefix);
    put_fixed(key, table);
    store_.write(Family::kMeta, key, encode_hidden(columns));
  }
  const std::scoped_lock lock(mutex_);
  tables_[table] = std::move(columns);
  ++version_;
}

std::vector<SchemaPtr> HiddenColumns::versions(TableId table) const {
  const std::scoped_lock lock(mutex_);
  while (const SchemaPtr next = catalog_.find(last_listed_ + 1)) {
    versions_[next->table_id].push_back(next);
    ++last_listed_;
  }
  return versions_[table];
}

std::optional<SourceTable> HiddenColumns::source_table(const TableName& name) const {
  const std::optional<std::string> stored = store_.get(Family::kMeta, source_table_key(name));
  return stored ? std::optional(decode_source_table(*stored)) : std::nullopt;
}

std::vector<SourceTable> HiddenColumns::source_tables() const {
  std::vector<SourceTable> tables;
  for (auto cursor = store_.with_prefix(Family::kMeta, kSourceTablePrefix); cursor.valid(); cursor.next())
    tables.push_back(decode_source_table(cursor.value()));
  return tables;
}

void HiddenColumns::remember(const std::vector<SourceTable>& tables) {
  if (tables.empty()) return;
  Store::Batch batch(store_);
  for (const SourceTable& table : tables)
    batch.put(Family::kMeta, source_table_key(table.name), encode_source_table(table));
  store_.write(batch);
}

}  // namespace tailrace::stream
