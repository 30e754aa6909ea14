#include "stream/catalog/catalog.h"

#include <utility>

#include "base/tagged.h"

namespace tailrace::stream {
namespace {

constexpr std::string_view kSchemaPrefix = "schema/";
constexpr std::string_view kTablePrefix = "table/";
constexpr std::string_view kRetiredPrefix = "retired/";

std::string numbered(std::string_view prefix, std::uint32_t id) {
  std::string key(prefix);
  put_fixed(key, id);
  return key;
}

}  // namespace

Catalog::Catalog(Store& store) : store_(store) {
  for (auto cursor = store.with_prefix(Family::kMeta, kSchemaPrefix); cursor.valid(); cursor.next()) {
    remember(Schema::decode(cursor.value()));
  }
  for (auto cursor = store.with_prefix(Family::kMeta, kTablePrefix); cursor.valid(); cursor.next()) {
    tables_[ByteReader(cursor.key().substr(kTablePrefix.size())).fixed<TableId>()] =
        decode_record<TableState>(cursor.value());
  }
}

SchemaPtr Catalog::remember(Schema schema) {
  if (schema.id != schemas_.size() + 1) ByteReader::fail();
  const SchemaPtr& stored = schemas_.emplace_back(std::make_shared<const Schema>(std::move(schema)));
  if (stored->is_interim) return stored;
  ++version_;
  return newest_[stored->name] = stored;
}

SchemaPtr Catalog::add(Schema schema) {
  const std::scoped_lock lock(mutex_);
  // Its table's first version has the table's id.
  for (std::size_t at = schema.table_id; schema.is_interim && at < schemas_.size(); ++at) {
    schema.id = schemas_[at]->id;
    if (schema == *schemas_[at]) return schemas_[at];
  }
  schema.id = static_cast<SchemaId>(schemas_.size() + 1);
  if (schema.table_id == 0) schema.table_id = schema.id;
  store_.write(Family::kMeta, numbered(kSchemaPrefix, schema.id), schema.encode());
  return remember(std::move(schema));
}

const Schema& Catalog::schema(SchemaId id) const {
  const SchemaPtr found = find(id);
  if (!found) ByteReader::fail();
  return *found;
}

SchemaPtr Catalog::find(SchemaId id) const {
  const std::scoped_lock lock(mutex_);
  return id == 0 || id > schemas_.size() ? nullptr : schemas_[id - 1];
}

std::uint64_t Catalog::version() const {
  const std::scoped_lock lock(mutex_);
  return version_;
}

void Catalog::set_retired(TableId id, bool retired) {
  if (is_retired(id) == retired) return;
  const std::scoped_lock lock(mutex_);
  store_.write(Family::kMeta, numbered(kRetiredPrefix, id), retired ? "1" : "");
  ++version_;
}

bool Catalog::is_retired(TableId id) const {
  return store_.get(Family::kMeta, numbered(kRetiredPrefix, id)) == "1";
}

SchemaPtr Catalog::newest(const TableName& name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = newest_.find(name);
  return found == newest_.end() ? nullptr : found->second;
}

std::vector<SchemaPtr> Catalog::newest() const {
  const std::scoped_lock lock(mutex_);
  std::vector<SchemaPtr> schemas;
  schemas.reserve(newest_.size());
  for (const auto& [name, schema] : newest_) schemas.push_back(schema);
  return schemas;
}

TableState Catalog::table(TableId id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = tables_.find(id);
  return found == tables_.end() ? TableState{} : found->second;
}

void Catalog::stage(Store::Batch& batch, TableId id, const TableState& state) {
  batch.put(Family::kMeta, numbered(kTablePrefix, id), encode_record(state));
}

void Catalog::publish(const std::map<TableId, TableState>& states) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [id, state] : states) tables_[id] = state;
}

}  // namespace tailrace::stream
