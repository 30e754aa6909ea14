#include "stream/catalog/hidden_columns.h"

#include <algorithm>

#include "base/tagged.h"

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
        decode_list<std::vector<HiddenColumn>>(cursor.value());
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
    store_.write(Family::kMeta, key, encode_list(columns));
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
  return stored ? std::optional(decode_record<SourceTable>(*stored)) : std::nullopt;
}

std::vector<SourceTable> HiddenColumns::source_tables() const {
  std::vector<SourceTable> tables;
  for (auto cursor = store_.with_prefix(Family::kMeta, kSourceTablePrefix); cursor.valid(); cursor.next())
    tables.push_back(decode_record<SourceTable>(cursor.value()));
  return tables;
}

void HiddenColumns::remember(const std::vector<SourceTable>& tables) {
  if (tables.empty()) return;
  Store::Batch batch(store_);
  for (const SourceTable& table : tables)
    batch.put(Family::kMeta, source_table_key(table.name), encode_record(table));
  store_.write(batch);
}

}  // namespace tailrace::stream
