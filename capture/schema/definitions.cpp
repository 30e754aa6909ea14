#include "capture/schema/definitions.h"

#include <fmt/core.h>

#include "base/bytes.h"
#include "base/tagged.h"
#include "base/text.h"

namespace tailrace::capture {
namespace {

std::string definitions_key(TableId table) { return fmt::format("definitions/{}", table); }

// The latest comes first.
using StoredDefinitions = std::vector<std::pair<SchemaId, db::TableInfo>>;

Definition read_definition(StoredDefinitions::value_type stored, const stream::Catalog& catalog) {
  const SchemaPtr version = catalog.find(stored.first);
  if (!version) ByteReader::fail();
  stored.second.name = version->name;
  stored.second.in_default_space = version->in_default_space;
  return {std::move(stored.second), version};
}

}  // namespace

std::string digest_of(const db::TableInfo& definition) { return digest(encode_record(definition)); }

Definitions Definitions::load(const stream::Stream& stream, TableId table) {
  const auto stored = decode_list<StoredDefinitions>(stream.metadata(definitions_key(table)).value_or(""));
  Definitions definitions;
  if (!stored.empty()) definitions.latest = read_definition(stored[0], stream.catalog());
  if (stored.size() > 1) definitions.former = read_definition(stored[1], stream.catalog());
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
  StoredDefinitions stored = {{latest->version->id, latest->info}};
  if (former) stored.emplace_back(former->version->id, former->info);
  builder.batch().set_metadata(definitions_key(latest->version->table_id), encode_list(stored));
}

}  // namespace tailrace::capture
