#include "capture/wal/catalog_survey.h"

#include "capture/wal/requirements.h"

namespace tailrace::capture::wal {
namespace {

std::vector<std::uint32_t> relations_of(const Table& table) {
  std::vector<std::uint32_t> ids = table.plan.info.heir_ids;
  ids.push_back(table.plan.info.id);
  return ids;
}

}  // namespace

std::set<std::string> generated_names(const db::TableInfo& table) {
  std::set<std::string> names;
  for (const db::ColumnInfo& column : table.columns) {
    if (column.generated) names.insert(column.name);
  }
  return names;
}

void CatalogSurvey::watch(const std::vector<Table*>& tables) {
  tables_ = tables;
  agreements_.clear();
}

bool CatalogSurvey::confirms(Table& table, std::uint32_t relation, bool needs_definition,
                             db::postgres::Xid xid) {
  if (table.departure != Departure::kNone) return false;  // Its plan is not of the present catalog.
  const auto is_recent = [&] {
    const auto found = agreements_.find(&table);
    return found != agreements_.end() && found->second.snapshot->has_ended(xid) &&
           (found->second.was_described || !needs_definition);
  };
  if (!is_recent()) {
    // While the log is caught up, a survey of all tables serves only one transaction. So single ones come
    // first, until they have cost more than that would.
    const bool is_whole = single_surveys_took_ >= 2 * whole_survey_took_;
    const Clock::time_point start = Clock::now();
    survey(is_whole ? tables_ : std::vector{&table}, needs_definition ? &table : nullptr);
    const Clock::duration took = Clock::now() - start;
    single_surveys_took_ = is_whole ? Clock::duration() : single_surveys_took_ + took;
    if (is_whole) whole_survey_took_ = took;
  }
  const Agreement& agreement = agreements_[&table];
  if (agreement.relations.contains(relation) && is_recent() &&
      (agreement.has_same_definition || !needs_definition))
    return true;
  agreements_.erase(&table);
  return false;
}

void CatalogSurvey::survey(const std::vector<Table*>& tables, const Table* described) {
  compare_generated_columns(tables);
  for (const Table* table : expressions_.with_news(tables)) agreements_[table].relations.clear();
  compare_definitions(tables, described);
}

// A standby's snapshot does not list the transactions that are running, so only those before the oldest count
// as ended.
void CatalogSurvey::compare_generated_columns(const std::vector<Table*>& tables) {
  std::vector<std::string> ids;
  for (const Table* table : tables) {
    for (const std::uint32_t id : relations_of(*table)) ids.push_back(std::to_string(id));
  }
  const db::postgres::Result found = connection_of(context_).run(R"(
      SELECT CASE WHEN pg_is_in_recovery() THEN format('%1$s:%1$s:', pg_snapshot_xmin(taken)) ELSE taken::text END,
             0::oid AS relation FROM pg_current_snapshot() taken
      UNION ALL
      SELECT attname::text, attrelid FROM pg_attribute
      WHERE attrelid = ANY ($1::oid[]) AND attnum > 0 AND attgenerated <> '' AND NOT attisdropped
      ORDER BY relation)",
                                                                 {db::postgres::array_literal(ids)});
  const auto snapshot = std::make_shared<const db::postgres::Snapshot>(found.text(0, 0));
  std::map<std::uint32_t, std::set<std::string>> generated;
  for (int row = 1; row < found.rows(); ++row) generated[found.oid(row, 1)].insert(found.text(row, 0));
  for (const Table* table : tables) {
    Agreement& agreement = agreements_[table] = {.snapshot = snapshot};
    const std::set<std::string> planned = generated_names(table->plan.info);
    for (const std::uint32_t id : relations_of(*table)) {
      if (generated[id] == planned) agreement.relations.insert(id);
    }
  }
}

// Of the tables whose definitions are likely to be asked for.
void CatalogSurvey::compare_definitions(const std::vector<Table*>& tables, const Table* described) {
  std::map<TableName, const Table*> by_name;
  std::vector<TableName> names;
  for (const Table* table : tables) {
    if (table != described && !table->plan.hides_columns() && !table->definitions.former) continue;
    by_name[table->plan.name] = table;
    names.push_back(table->plan.name);
    agreements_[table].was_described = true;
  }
  if (names.empty()) return;
  for (const db::TableInfo& now : context_.database.describe(names)) {
    if (const auto found = by_name.find(now.name); found != by_name.end())
      agreements_[found->second].has_same_definition = is_same_definition(now, found->second->plan.info);
  }
}

}  // namespace tailrace::capture::wal
