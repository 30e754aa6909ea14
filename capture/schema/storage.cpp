#include "capture/schema/storage.h"

#include <fmt/core.h>

#include <map>
#include <set>

#include "base/bytes.h"
#include "base/tagged.h"
#include "base/text.h"

namespace tailrace::capture {
namespace {

struct StorageState {
  std::string token;  // New whenever the rows may have changed without a write.
  std::set<std::string> marks;

  static void fields(auto& self, auto& field) {
    field(1, self.token);
    field(2, self.marks);
  }
};

// Adds what must be stored to `changed`.
std::string token_of(const stream::Stream& stream, const Table& table,
                     const std::vector<db::StoragePart>& parts, std::map<std::string, std::string>& changed) {
  const std::string key = fmt::format("storage/{}", table.schema->table_id);
  const auto known = decode_record<StorageState>(stream.metadata(key).value_or(""));
  StorageState now{.token = known.token};
  bool is_unbroken = !known.token.empty();
  for (const db::StoragePart& part : parts) {
    now.marks.insert(part.mark);
    if (!known.marks.contains(part.mark)) is_unbroken = is_unbroken && part.is_unused && part.is_unused();
  }
  if (!is_unbroken || !std::ranges::includes(now.marks, known.marks)) now.token = random_id();
  if (now.token != known.token || now.marks != known.marks) changed[key] = encode_record(now);
  return now.token;
}

}  // namespace

void attach_storage(const Context& context, const std::vector<Table*>& tables) {
  if (tables.empty()) return;
  std::vector<const db::TableInfo*> infos;
  infos.reserve(tables.size());
  for (const Table* table : tables) infos.push_back(&table->plan.info);
  db::Storage storage = context.database.activity()->storage(infos);
  std::map<std::string, std::string> changed;
  for (Table* table : tables) {
    table->storage = token_of(context.stream, *table, storage[table->plan.name], changed);
    table->attachment += " " + table->storage;
  }
  if (!changed.empty()) context.stream.save_metadata(changed);
}

}  // namespace tailrace::capture
