#include "capture/wal/value_format.h"

#include <set>

#include "capture/wal/slot.h"

namespace tailrace::capture::wal {

bool can_read_binary(const Context& context, const std::vector<Table*>& tables,
                     db::postgres::TypePrinter& printer) {
  if (is_in_marked_log(context.stream, kTextUntilKey)) return false;
  std::set<std::uint32_t> types;
  const auto add = [&](const Schema& kept, const db::TableInfo& table) {
    for (const Column& column : kept.columns) {
      const db::ColumnInfo* const info =
          column.type.kind == Kind::kOther ? table.column(column.name) : nullptr;
      if (info != nullptr) types.insert(info->base_id);
    }
  };
  for (const Table* table : tables) {
    add(*table->schema, table->plan.info);
    if (const std::optional<Definition>& former = table->definitions.former)
      add(*former->version, former->info);
  }
  return printer.can_read({types.begin(), types.end()});
}

}  // namespace tailrace::capture::wal
