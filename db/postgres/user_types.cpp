// The enums and the extensions' types of a target.

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "db/postgres/database.h"

namespace tailrace::db::postgres {

std::optional<EnumType> Postgres::enum_under(const Type& type) {
  if (!type.is_user_defined) return std::nullopt;
  const TextRows rows = cache().ask(fmt::format(R"(
      WITH RECURSIVE under (id) AS (
        SELECT to_regtype({})::oid
        UNION SELECT greatest(typbasetype, typelem) FROM under JOIN pg_type t ON t.oid = id)
      SELECT format_type(id, -1), enumlabel, enumlabel IS NOT NULL
      FROM under JOIN pg_type t ON t.oid = id AND typtype = 'e' LEFT JOIN pg_enum ON enumtypid = id
      ORDER BY enumsortorder)",
                                                literal(type.declared)));
  if (rows.empty()) return std::nullopt;
  EnumType found{.name = rows[0][0]};
  for (const auto& row : rows) {
    if (row[2] == "t") found.labels.push_back(row[1]);
  }
  return found;
}

void Postgres::add_labels(const EnumType& type, const std::vector<std::string>& labels) {
  std::vector<std::string> statements;
  std::string place = type.labels.empty() ? "" : " BEFORE " + literal(type.labels[0]);
  for (const std::string& label : labels) {
    if (std::ranges::count(type.labels, label) == 0) {
      statements.push_back(
          fmt::format("ALTER TYPE {} ADD VALUE IF NOT EXISTS {}{}", type.name, literal(label), place));
    }
    place = " AFTER " + literal(label);
  }
  try {
    for (const std::string& sql : statements) execute(sql);
  } catch (const Error& error) {
    if (error.fault() == Fault::kTransient) throw;
    throw Error(
        Fault::kRejected, fmt::format("type {} lacks a label of the source: {}", type.name, error.what()),
        "nothing was skipped; as the owner of the type in the target, run: " + join(statements, "; "));
  }
}

// The extension's schema need not be on the search path.
std::optional<std::string> Postgres::spatial_type(std::string_view spelling) {
  spelling.remove_prefix(spelling.substr(0, spelling.find('(')).rfind('.') + 1);
  const std::string name(spelling.substr(0, spelling.find_first_of("([")));
  if (name != "geometry" && name != "geography") return std::nullopt;
  TextRows found = cache().ask(fmt::format(R"(
      SELECT format_type(t.oid, NULL) FROM pg_extension JOIN pg_type t ON typnamespace = extnamespace
      WHERE extname = 'postgis' AND typname = {} AND has_schema_privilege(extnamespace, 'USAGE'))",
                                           literal(name)));
  if (found.empty()) return std::nullopt;
  return found[0][0].append(spelling.substr(name.size()));
}

}  // namespace tailrace::db::postgres
