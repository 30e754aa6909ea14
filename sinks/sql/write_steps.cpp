#include "sinks/sql/write_steps.h"

#include <fmt/core.h>

#include <algorithm>

#include "sinks/sink.h"

namespace tailrace::sinks {
namespace {

using Step = WriteSteps::Step;
using Changes = WriteSteps::Changes;

struct Rejection {
  const Step* step = nullptr;
  db::Change change;
  Error error;
};

// Undoes the changes, and returns the error, if the target rejects them.
std::optional<Error> attempt(db::Database& database, const Step& step, Changes changes) {
  database.execute("SAVEPOINT attempt");
  std::optional<Error> rejection;
  try {
    step.write(changes);
  } catch (const Error& error) {
    if (error.fault() != Fault::kRejected) throw error.within("table " + step.schema->name.text());
    rejection = error;
    database.execute("ROLLBACK TO SAVEPOINT attempt");
  }
  database.execute("RELEASE SAVEPOINT attempt");
  return rejection;
}

// Halves what is rejected until one change is left. What passes stays, because a row may be rejected only
// beside another.
std::optional<Rejection> first_rejection(db::Database& database, const Step& step) {
  std::size_t count = step.changes.size();
  for (Changes rest = step.changes; !rest.empty();) {
    const Changes some = rest.first(std::min(count, rest.size()));
    if (const std::optional<Error> error = attempt(database, step, some); !error) {
      rest = rest.subspan(some.size());
    } else if (some.size() == 1) {
      return Rejection{&step, some[0], *error};
    } else {
      count = (some.size() + 1) / 2;
    }
  }
  return std::nullopt;
}

// Goes through the steps again, of which the last was rejected. Nothing is kept. Those of its own table are
// nearly always enough, and each step takes some round trips.
std::optional<Rejection> find_culprit(db::Database& database, std::span<const Step> steps) {
  for (const bool takes_all : {false, true}) {
    database.rollback();
    const db::Transaction trial(database);
    for (const Step& step : steps) {
      if (!takes_all && step.schema->table_id != steps.back().schema->table_id) continue;
      if (std::optional<Rejection> found = first_rejection(database, step)) return found;
    }
  }
  return std::nullopt;
}

Error placed(const Rejection& rejection) {
  const Schema& schema = *rejection.step->schema;
  const db::Change& change = rejection.change;
  Error error = rejection.error;
  const bool is_of_a_row = !change.key.empty() || !change.row.empty();
  if (const std::string column = is_of_a_row ? rejection.step->writer->blame(change) : ""; !column.empty())
    error = error.within(fmt::format("column \"{}\"", column));
  if (!change.key.empty()) error = error.within("key " + schema.describe_key(change.key));
  return error.within("table " + schema.name.text());
}

}  // namespace

void WriteSteps::add(Step step) {
  if (!step.changes.empty()) steps_.push_back(std::move(step));
}

void WriteSteps::run(db::Database& database) const {
  for (std::size_t index = 0; index < steps_.size(); ++index) run_step(database, index);
}

void WriteSteps::run_step(db::Database& database, std::size_t index) const {
  const Step& step = steps_[index];
  try {
    step.write(step.changes);
  } catch (const Error& error) {
    const std::optional<Rejection> found =
        error.fault() == Fault::kRejected ? find_culprit(database, steps().first(index + 1)) : std::nullopt;
    throw TableError(found ? placed(*found) : error.within("table " + step.schema->name.text()),
                     (found ? found->step : &step)->schema->table_id);
  }
}

std::optional<Error> WriteSteps::try_step(db::Database& database, std::size_t index, bool names_row) const {
  const Step& step = steps_[index];
  try {
    if (names_row) return run_until_rejected(database, step);
    step.write(step.changes);
    return std::nullopt;
  } catch (const Error& error) {
    if (error.fault() == Fault::kRejected) return error;
    throw TableError(names_row ? error : error.within("table " + step.schema->name.text()),
                     step.schema->table_id);
  }
}

std::optional<Error> run_until_rejected(db::Database& database, const Step& step) {
  const std::optional<Rejection> found = first_rejection(database, step);
  return found ? std::optional(placed(*found)) : std::nullopt;
}

}  // namespace tailrace::sinks
