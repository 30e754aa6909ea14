#include "db/database.h"

#include <fmt/core.h>

namespace tailrace::db {
namespace {

Error missing_role(std::string_view engine, std::string_view ability, const std::string& hint) {
  return {Fault::kConfig, fmt::format("Tailrace cannot {} through {}", ability, engine), hint};
}

}  // namespace

Error read_only(std::string_view engine) {
  return missing_role(engine, "write", "only read from this connection, and write to another");
}

Writing& Database::writing() {
  if (auto* const role = dynamic_cast<Writing*>(this)) return *role;
  throw read_only(dialect().traits().engine);
}

Ddl& Database::ddl() {
  if (auto* const role = dynamic_cast<Ddl*>(this)) return *role;
  throw missing_role(dialect().traits().engine, "create or alter tables",
                     "create the table yourself, or use another connection");
}

Triggering& Database::triggering() {
  if (auto* const role = dynamic_cast<Triggering*>(this)) return *role;
  throw missing_role(dialect().traits().engine, "install triggers",
                     "choose another way to capture the table");
}

std::vector<std::optional<TextRows>> Database::query_each(std::span<const std::string> selects) {
  constexpr int kMostFailures = 8;  // Each sends the rest again.
  std::vector<std::optional<TextRows>> results;
  // A single one gains nothing here, and would wait for a lock twice.
  for (int failures = 0; results.size() + 1 < selects.size() && failures < kMostFailures; ++failures) {
    for (TextRows& rows : query_until_error(selects.subspan(results.size())))
      results.emplace_back(std::move(rows));
    results.emplace_back();
  }
  results.resize(selects.size());
  return results;
}

std::vector<TextRows> Database::query_until_error(std::span<const std::string> selects) {
  std::vector<TextRows> results;
  try {
    for (const std::string& select : selects) results.push_back(query(select));
  } catch (const Error& error) {
    if (error.fault() == Fault::kTransient) throw;
  }
  return results;
}

std::uint64_t Database::execute(const std::string& /*sql*/) { throw read_only(dialect().traits().engine); }

void Database::begin() { throw read_only(dialect().traits().engine); }

void Database::move_dependents(const TableInfo& table, const std::string& from, const std::string& to) {
  Alteration change;
  change.move(from, to, false);
  const std::vector<std::string> updates = ddl().view_updates(table, change);
  ddl().alter_table(table, {}, change);
  for (const std::string& sql : updates) execute(sql);
}

Transaction::~Transaction() {
  try {
    database_.rollback();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a lost connection rolls back by itself.
  }
}

}  // namespace tailrace::db
