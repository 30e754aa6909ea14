#include "db/sqlite/type_mapping.h"

#include "db/sqlite/database.h"

namespace tailrace::db::sqlite {

Type parse_type(std::string_view sql) {
  const Affinity affinity = affinity_of(sql);
  Type type;
  if (affinity == Affinity::kInteger) type = standard_type(Kind::kInt);
  if (affinity == Affinity::kReal) type = standard_type(Kind::kFloat64);
  if (affinity == Affinity::kText) type = standard_type(Kind::kText);
  type.declared = type.builtin = sql;
  return type;
}

}  // namespace tailrace::db::sqlite
