// Creates targets.

#include <algorithm>

#include "base/text.h"
#include "db/sqlite/database.h"
#include "db/sqlite/unsigned.h"

namespace tailrace::db::sqlite {
namespace {

std::string column_type(const Type& type, bool same_engine) {
  if (same_engine && !type.is_computed) {
    if (lower_case(type.declared) == "any") return "";  // Outside a STRICT table, ANY would convert text.
    const bool is_plain =
        std::ranges::all_of(type.declared, [](unsigned char each) { return std::isalpha(each) != 0; });
    return is_plain ? type.declared : enclose(type.declared, '"');
  }
  if (type.kind == Kind::kBool || type.kind == Kind::kInt) return "INTEGER";
  if (type.kind == Kind::kUnsigned) return std::string(kUnsignedType);
  if (type.kind == Kind::kFloat32 || type.kind == Kind::kFloat64) return "REAL";
  // Decimals too are text: a NUMERIC column would round them to 15 digits.
  return type.kind == Kind::kBytes ? "BLOB" : "TEXT";
}

}  // namespace

std::vector<std::string> Sqlite::types_for(const Schema& schema) {
  std::vector<std::string> types;
  types.reserve(schema.columns.size());
  for (const Column& column : schema.columns)
    types.push_back(column_type(column.type, schema.engine == kEngine));
  return types;
}

void Sqlite::create_table(const TableName& name, const Schema& schema) {
  define(dialect().create_table(name, schema, [&](std::size_t position) {
    return column_type(schema.columns[position].type, schema.engine == kEngine);
  }));
}

}  // namespace tailrace::db::sqlite
