#include "db/postgres/comparison.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "db/postgres/types.h"

namespace tailrace::db::postgres {

Comparison::Comparison(CatalogCache& cache, const ColumnInfo& column) {
  if (kind_of(column.base_id) != Kind::kOther) {
    base_type_ = builtin_name(column.base_id);
    return;
  }
  // Anyone can define an operator, but only a superuser an operator class.
  const TextRows facts = cache.ask(fmt::format(R"(
      SELECT format_type(t.oid, -1), t.typtype = 'e',
             (SELECT o.oprnamespace::regnamespace
              FROM pg_opclass c JOIN pg_am m ON m.oid = c.opcmethod
              JOIN pg_amop a ON a.amopfamily = c.opcfamily AND a.amoplefttype = t.oid AND a.amoprighttype = t.oid
              JOIN pg_operator o ON o.oid = a.amopopr
              WHERE c.opcintype = t.oid AND c.opcdefault AND m.amname = 'btree' AND NOT pg_operator_is_visible(o.oid) LIMIT 1)
      FROM pg_type t WHERE t.oid = {}::oid)",
                                               column.base_id));
  if (facts.empty()) throw Error(Fault::kTransient, "the type of a column was dropped just now");
  base_type_ = facts[0][0];
  space_ = facts[0][2];
  if (facts[0][1] == "t" && column.type_id != column.base_id) cast_ = "::" + base_type_;
}

std::string Comparison::sql(std::string_view left, std::string_view sign, std::string_view right) const {
  if (space_.empty()) return fmt::format("{0}{3} {1} {2}{3}", left, sign, right, cast_);
  return fmt::format("{} OPERATOR({}.{}) {}", left, space_, sign, right);
}

std::string sorts_after(const std::vector<Comparison>& key, const std::vector<std::string>& left,
                        const std::vector<std::string>& right) {
  if (std::ranges::all_of(key, &Comparison::is_plain))
    return fmt::format("({}) > ({})", join(left), join(right));
  const auto compare = [&](std::size_t at, std::string_view sign) {
    return key[at].sql(left[at], sign, right[at]);
  };
  std::string after = compare(key.size() - 1, ">");
  for (std::size_t at = key.size() - 1; at-- > 0;)
    after = fmt::format("{} AND ({} OR {})", compare(at, ">="), compare(at, ">"), after);
  return after;
}

}  // namespace tailrace::db::postgres
