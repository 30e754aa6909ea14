#include "capture/schema/storage.h"

#include <fmt/core.h>

#include <set>

#include "base/bytes.h"
#include "base/text.h"

namespace tailrace::capture {
namespace {

std::string token_of(stream::Stream& stream, const Table& table, const std::vector<db::StoragePart>& parts) {
  const std::string name = fmt::format("storage/{}", table.schema->table_id);
  const std::string stored = stream.metadata(name).value_or("");
  ByteReader in(stored);
  std::string token(in.done() ? "" : in.string());
  std::set<std::string_view> known;
  while (!in.done()) known.insert(in.string());

  bool unbroken = !stored.empty();
  for (const db::StoragePart& part : parts) {
    if (known.erase(part.mark) == 0) unbroken = unbroken && part.is_unused && part.is_unused();
  }
  if (!unbroken || !known.empty()) token = random_id();
  std::string note;
  put_string(note, token);
  for (const db::StoragePart& part : parts) put_string(note, part.mark);
  if (note != stored) stream.save_metadata(name, note);
  return token;
}

}  // namespace

void attach_storage(const Context& context, const std::vector<Table*>& tables) {
  if (tables.empty()) return;
  std::vector<const db::TableInfo*> infos;
  infos.reserve(tables.size());
  for (const Table* table : tables) infos.push_back(&table->plan.info);
  db::Storage storage = context.site.database.activity()->storage(infos);
  for (Table* table : tables) {
    table->storage = token_of(context.stream, *table, storage[table->plan.name]);
    table->attachment += " " + table->storage;
  }
}

}  // namespace tailrace::capture
