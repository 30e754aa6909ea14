#include "capture/wal/generated/calculator.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "capture/wal/requirements.h"

namespace tailrace::capture::wal {
namespace {

constexpr std::size_t kMostComputedRows = 2000;
constexpr std::size_t kMostParameters = 60'000;  // A statement may have 65,535, and a row 1,600.

}  // namespace

std::optional<OwnedCell> Calculator::compute(const Tuple& tuple, const Upcoming& upcoming) {
  if (column_.expression.sql.empty()) return OwnedCell();
  const std::string key = key_of(tuple);
  if (!ahead_.contains(key) && upcoming && rows_to_take_alone_ == 0) compute_ahead(tuple, upcoming);
  if (const auto found = ahead_.find(key); found != ahead_.end()) return found->second;

  if (rows_to_take_alone_ > 0) --rows_to_take_alone_;
  Batch batch;
  add(batch, tuple, key);
  std::vector<OwnedCell> values;
  const std::optional<Error> error = run(batch, values);
  if (!error) return std::move(values.at(0));
  return error->fault() == Fault::kRejected ? std::nullopt : std::optional(OwnedCell());
}

std::string Calculator::key_of(const Tuple& tuple) const {
  std::string key;
  for (const ComputedColumn::Input& input : column_.inputs) {
    const Cell& cell = tuple[input.position];
    key += static_cast<char>(cell.form);
    if (cell.has_data()) put_string(key, cell.data);
  }
  return key;
}

// The values go back in the form in which they came, so no type has to be understood.
void Calculator::add(Batch& batch, const Tuple& tuple, std::string key) const {
  batch.rows += fmt::format("{}({}", batch.keys.empty() ? "" : ",", batch.keys.size());
  batch.keys.push_back(std::move(key));
  for (std::size_t at = 0; at < column_.inputs.size(); ++at) {
    const Cell& cell = tuple[column_.inputs[at].position];
    const std::string& cast = column_.expression.inputs[at].cast;
    if (!cell.has_data()) {
      batch.rows += ",NULL::" + cast;
      continue;
    }
    batch.parameters.emplace_back(cell.data);
    const bool is_text_among_binary = is_binary_ && cell.form == Cell::Form::kText;
    batch.rows +=
        fmt::format(",${}::{}{}", batch.parameters.size(), is_text_among_binary ? "text::" : "", cast);
  }
  batch.rows += ')';
}

void Calculator::compute_ahead(const Tuple& first, const Upcoming& upcoming) {
  ahead_.clear();
  Batch batch;
  const auto take = [&](const Tuple& tuple) {
    const auto is_known = [&](const ComputedColumn::Input& input) {
      return tuple[input.position].is_known();
    };
    if (!std::ranges::all_of(column_.inputs, is_known)) return true;
    std::string key = key_of(tuple);
    if (ahead_.try_emplace(key).second) add(batch, tuple, std::move(key));
    return batch.keys.size() < kMostComputedRows && batch.parameters.size() < kMostParameters;
  };
  take(first);
  upcoming(take);
  std::vector<OwnedCell> values;
  if (run(batch, values)) {
    ahead_.clear();
    rows_to_take_alone_ = batch.keys.size();
  }
  for (std::size_t at = 0; at < values.size(); ++at) ahead_[batch.keys[at]] = std::move(values[at]);
}

// No table can have a column named `cmin`, so that name is free for the rows' order. A value gets a mark in
// front, which tells an empty one from NULL.
std::optional<Error> Calculator::run(const Batch& batch, std::vector<OwnedCell>& values) const {
  const GenerationExpression& expression = column_.expression;
  if (has_outdated_names(*context_, expression)) {
    values.resize(batch.keys.size());
    return std::nullopt;
  }
  std::string names;
  std::string collated;
  for (const GenerationExpression::Input& input : expression.inputs) {
    const std::string name = enclose(input.name, '"');
    names += ", " + name;
    collated += input.collation.empty() ? ", " + name
                                        : fmt::format(", {0} COLLATE {1} AS {0}", name, input.collation);
  }
  const std::string query = fmt::format(
      "SELECT CASE WHEN num_nulls(value) = 0 THEN format('=%s', value) END FROM (SELECT cmin, {} AS value "
      "FROM "
      "(SELECT cmin, {}::oid AS tableoid{} FROM (VALUES {}) logged (cmin{})) inputs OFFSET 0) computed ORDER "
      "BY cmin",
      expression.sql, expression.relation, collated, batch.rows, names);
  std::optional<Error> error = survive(context_->database, [&] {
    const db::postgres::Result result = connection_of(*context_).run(
        query, batch.parameters, is_binary_ ? db::postgres::Format::kBinary : db::postgres::Format::kText);
    for (int row = 0; row < result.rows(); ++row) {
      const std::string marked = result.text(row, 0);
      values.push_back(marked.empty() ? OwnedCell{.form = Cell::Form::kNull}
                                      : OwnedCell{Cell::Form::kText, marked.substr(1)});
    }
  });
  if (error && error->fault() == Fault::kTransient) throw Error(*error);
  return error;
}

}  // namespace tailrace::capture::wal
