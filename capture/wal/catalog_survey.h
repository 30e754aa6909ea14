#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "capture/wal/generated/expressions.h"
#include "db/postgres/snapshot.h"

namespace tailrace::capture::wal {

// Whenever the log describes a table, its plan must be held against a catalog that is no older than the
// transaction. One reading of the catalog serves every transaction that had ended by then, so this reads it
// for many tables at once, in a fixed number of round trips, and keeps the result. A backlog needs just one.
class CatalogSurvey {
 public:
  CatalogSurvey(const SourceContext& context, GenerationExpressions& expressions)
      : context_(context), expressions_(expressions) {}

  // Comes after the tables have got new plans.
  void watch(const std::vector<Table*>& tables);

  // Whether the catalog has agreed with the table's plan at some time after the transaction `xid`: on the
  // generated columns of `relation`, which holds rows of it, and with `needs_definition` on all the rest. If
  // not, the caller must take a closer look, and may give the table another plan.
  bool confirms(Table& table, std::uint32_t relation, bool needs_definition, db::postgres::Xid xid);

 private:
  struct Agreement {
    std::shared_ptr<const db::postgres::Snapshot> snapshot;  // Taken before the catalog was read.
    std::set<std::uint32_t> relations;                       // Those with the plan's generated columns.
    bool was_described = false;
    bool has_same_definition = false;
  };

  // `described` is null, or one of the tables.
  void survey(const std::vector<Table*>& tables, const Table* described);
  void compare_generated_columns(const std::vector<Table*>& tables);
  void compare_definitions(const std::vector<Table*>& tables, const Table* described);

  const SourceContext& context_;
  GenerationExpressions& expressions_;
  std::vector<Table*> tables_;
  std::map<const Table*, Agreement> agreements_;
  Clock::duration whole_survey_took_{};
  Clock::duration single_surveys_took_{};  // Since the last whole one.
};

[[nodiscard]] std::set<std::string> generated_names(const db::TableInfo& table);

}  // namespace tailrace::capture::wal
