#include "capture/wal/value_format.h"

#include <set>

#include "capture/wal/requirements.h"
#include "capture/wal/slot.h"
#include "capture/wal/standby.h"

namespace tailrace::capture::wal {
namespace {

constexpr std::string_view kTextUntilKey = "wal/text_until";

}  // namespace

bool can_read_binary(const Context& context, const std::vector<Table*>& tables,
                     db::postgres::TypePrinter& printer) {
  if (durable_position(context.stream) < Lsn::parse(context.stream.metadata(kTextUntilKey).value_or("")))
    return false;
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

void require_text(const Context& context) {
  context.stream.save_metadata(kTextUntilKey, log_end(connection_of(context)).text());
}

}  // namespace tailrace::capture::wal
