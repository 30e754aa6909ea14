// What a column refuses: that which its Encoder does, and that which is otherwise left to the server.

#include <algorithm>

#include "db/postgres/database.h"
#include "db/postgres/types.h"
#include "db/postgres/write/encoder.h"
#include "db/spelt_values.h"
#include "model/calendar.h"
#include "model/value_text.h"

namespace tailrace::db::postgres {
namespace {

// For a column that is yet to be created. Its type is wide enough, so it needs no modifier.
ColumnInfo with_base_id(ColumnInfo column) {
  if (column.base_id == 0) column.base_id = widest_id(column.type.kind);
  return column;
}

class ColumnCheck {
 public:
  ColumnCheck(const ColumnInfo& column, bool is_from_postgres, std::optional<EnumType> labelled)
      : encoder_(with_base_id(column), is_from_postgres), labelled_(std::move(labelled)) {}

  void operator()(const Value& value) {
    field_.clear();
    encoder_.put_field(field_, value);
    const ColumnInfo& column = encoder_.column();
    if (column.type.kind == Kind::kTime && value.kind == Kind::kTime &&
        (value.number < 0 || value.number > kMicrosPerDay))
      throw unfit_value(column, "a time outside a day");
    if (column.base_id == oid::kJsonb && value.bytes.find("\\u0000") != std::string_view::npos &&
        without_json_zeros(value.bytes) != value.bytes)
      throw unfit_value(column, "JSON with a zero character");
    if (labelled_ && std::ranges::count(labelled_->labels, to_text(value)) == 0)
      throw unfit_value(column, "text that is none of its labels");
  }

 private:
  Encoder encoder_;
  std::optional<EnumType> labelled_;
  std::string field_;
};

}  // namespace

std::vector<ValueCheck> Postgres::value_checks(const TableInfo& table, const Schema& rows) {
  std::vector<ValueCheck> checks;
  checks.reserve(rows.columns.size());
  for (const Column& origin : rows.columns) {
    const ColumnInfo& column = *table.column(origin.name);
    // The source's own enum gets the labels that it lacks.
    const bool has_fixed_labels = column.type.kind == Kind::kText && !are_namesakes(column.type, origin.type);
    checks.emplace_back(ColumnCheck(column, rows.engine == kEngine,
                                    has_fixed_labels ? enum_under(column.type) : std::nullopt));
  }
  return checks;
}

}  // namespace tailrace::db::postgres
