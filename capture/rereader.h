#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "capture/plan.h"
#include "db/database.h"
#include "model/event.h"
#include "transform/transform_plan.h"

namespace tailrace::capture {

// Reads what the log has left out, over a connection of its own that it opens when first needed. All reads
// are as of the transaction in `origin` or later. Any thread may call.
class Rereader {
 public:
  Rereader(const config::Endpoint& source, std::stop_token stop) : source_(source), stop_(std::move(stop)) {}

  // For the merge stage: nothing if the row is gone. Of a transformed one, only the copied values are filled
  // in.
  std::optional<std::string> read(const Schema& schema, std::string_view key, const Origin& origin);
  // Says how the rows of that version are made.
  void follow(SchemaId schema, transform::TransformPlanPtr transform);

  // Says which inheriting tables are read with the table, and what it hides.
  void follow_table(const Plan& plan);
  // The row as the source has it.
  std::optional<std::string> read_source(const Schema& schema, std::string_view key, const Origin& origin);
  // Returns false if that has failed for a reason that lasts.
  bool try_with(const Origin& origin, const std::function<void(db::Database&)>& use);

 private:
  db::Database& database_as_of(const Origin& origin);

  const config::Endpoint& source_;
  std::stop_token stop_;
  std::recursive_mutex mutex_;
  std::unique_ptr<db::Database> database_;
  std::map<SchemaId, std::unique_ptr<db::TableReader>> readers_;
  std::map<SchemaId, transform::TransformPlanPtr> transforms_;
  std::map<TableName, Plan> plans_;  // Of the tables that have heirs or hide a column.
  std::string visible_tx_;
};

}  // namespace tailrace::capture
