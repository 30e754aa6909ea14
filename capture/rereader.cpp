#include "capture/rereader.h"

#include <algorithm>

#include "model/row.h"
#include "transform/evaluator.h"

namespace tailrace::capture {

std::optional<std::string> Rereader::read(const Schema& schema, std::string_view key, const Origin& origin) {
  if (schema.transform.empty()) return read_source(schema, key, origin);
  const std::scoped_lock lock(mutex_);
  const transform::TransformPlanPtr transform = transforms_[schema.id];
  if (!transform) throw Error(Fault::kOperatorAction, "it was logged before the last start");
  Schema input = transform->input;
  input.id = schema.id;
  const std::optional<std::string> found = read_source(input, transform->source_key(key), origin);
  if (!found) return std::nullopt;
  // The values of a later version that must not be shown count as gone. The log will tell of that version.
  transform::Evaluator evaluator(transform);
  const transform::Outcome& outcome = evaluator.apply(*found, wall_clock());
  if (outcome.disposition == transform::RowDisposition::kLeftOut ||
      (transform->lookups.empty() && !outcome.goes_on()))
    return std::nullopt;
  std::vector<Value> slots(transform->slots);
  RowReader values(*found);
  for (const std::size_t slot : transform->input_slots) slots[slot] = values.next();
  std::string row;
  for (const std::size_t slot : transform->output_slots) put_value(row, slots[slot]);
  return row;
}

void Rereader::follow(SchemaId schema, transform::TransformPlanPtr transform) {
  const std::scoped_lock lock(mutex_);
  transforms_[schema] = std::move(transform);
}

void Rereader::follow_table(const Plan& plan) {
  const std::scoped_lock lock(mutex_);
  const auto known = plans_.find(plan.name);
  if (known == plans_.end() ? !plan.info.heir_ids.empty() : known->second.info.heir_ids != plan.info.heir_ids)
    readers_.clear();
  plans_.erase(plan.name);
  if (!plan.info.heir_ids.empty() || plan.hides_columns()) plans_.emplace(plan.name, plan);
}

db::Database& Rereader::database_as_of(const Origin& origin) {
  // The log and the scanner take one connection each.
  if (source_.options.number("max_connections", 3) < 3)
    throw Error(Fault::kOperatorAction, "max_connections leaves none for reading a row again");
  if (!database_) database_ = db::connect(source_, db::Purpose::kSource, stop_);
  if (origin.tx != visible_tx_ && !origin.tx.empty()) {
    database_->await_visible(origin.tx);
    visible_tx_ = origin.tx;
  }
  return *database_;
}

std::optional<std::string> Rereader::read_source(const Schema& schema, std::string_view key,
                                                 const Origin& origin) {
  const std::scoped_lock lock(mutex_);
  db::Database& database = database_as_of(origin);
  const auto plan = plans_.find(schema.name);
  // A reader that fails is not put back, so the next one sees the catalog afresh.
  std::unique_ptr<db::TableReader> reader = std::move(readers_[schema.id]);
  if (!reader) {
    std::optional<db::TableInfo> table = database.find_table(schema.name);
    if (!table) throw Error(Fault::kOperatorAction, "the table is gone");
    if (plan != plans_.end()) table->heir_ids = plan->second.info.heir_ids;
    reader = database.reader(*table, schema);
  }
  std::optional<std::string> found;
  reader->read_keys({&key, 1}, [&](std::string_view row) {
    found = row;
    return false;
  });
  if (found && plan != plans_.end()) confirm_hiding(database, plan->second);
  readers_[schema.id] = std::move(reader);
  return found;
}

bool Rereader::try_with(const Origin& origin, const std::function<void(db::Database&)>& use) {
  const std::scoped_lock lock(mutex_);
  try {
    use(database_as_of(origin));
    return true;
  } catch (const Error& error) {
    if (error.fault() == Fault::kTransient) throw;
    readers_.clear();
    database_.reset();
    return false;
  }
}

}  // namespace tailrace::capture
