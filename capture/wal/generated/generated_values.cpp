#include "capture/wal/generated/generated_values.h"

#include <algorithm>

namespace tailrace::capture::wal {
namespace {

bool has_key_in_log(const Binding& binding, const Relation& relation) {
  return std::ranges::all_of(binding.schema->key, [&](std::size_t part) {
    return binding.inputs[part].position.value_or(SIZE_MAX) < relation.columns.size();
  });
}

}  // namespace

void GeneratedValues::prepare(const Relation& relation, bool is_binary) {
  calculators_.erase(relation.id);
  for (const ComputedColumn& column : relation.computed)
    calculators_[relation.id].emplace_back(context_, column, is_binary);
}

void GeneratedValues::append(const Relation& relation, Table& table, const Binding& binding,
                             db::postgres::Xid xid, RowChange& change) {
  const Calculator::Upcoming upcoming = [&](const std::function<bool(const Tuple&)>& visit) {
    if (change.after.empty() || visit(change.after)) visit_upcoming(relation, visit);
  };
  // A generated key comes with whole old rows, so its table's rows never lack an input.
  Row row{.table = table, .xid = xid};
  if (!change.after.empty() && has_key_in_log(binding, relation)) {
    if (!encode_key(binding, change.after, row.key, &printer_)) row.key.clear();
    if (change.before.empty() || !encode_key(binding, change.before, row.old_key, &printer_))
      row.old_key = row.key;
  }

  old_values_.clear();
  new_values_.clear();
  std::vector<Calculator>& calculators = calculators_.at(relation.id);
  for (Calculator& calculator : calculators) {
    if (!change.before.empty()) {
      old_values_.push_back(change.has_whole_before ? computed(calculator, table, change.before, upcoming)
                                                    : OwnedCell());
    }
    if (!change.after.empty()) new_values_.push_back(new_value(calculator, row, change.after, upcoming));
  }
  if (!row.key.empty()) {
    for (const Calculator& calculator : calculators) remember_inputs(calculator.column(), row, change.after);
  }
  for (const OwnedCell& value : old_values_) change.before.push_back(value.view());
  for (const OwnedCell& value : new_values_) change.after.push_back(value.view());
}

// It ends where the relation is described anew, as its rows may then have other columns.
void GeneratedValues::visit_upcoming(const Relation& relation,
                                     const std::function<bool(const Tuple&)>& visit) const {
  RowChange change;
  for (const KeptFrame& frame : read_ahead_()) {
    if (frame.message.empty()) continue;
    ByteReader in(frame.message);
    const auto type = static_cast<char>(in.byte());
    if (std::string_view("RIUD").find(type) == std::string_view::npos) continue;
    if (in.fixed<std::uint32_t>() != relation.id) continue;
    if (type == 'R') return;
    change.read(type, in, relation.columns.size());
    if (change.has_whole_before && !visit(change.before)) return;
    if (!change.after.empty() && !visit(change.after)) return;
  }
}

OwnedCell GeneratedValues::new_value(Calculator& calculator, const Row& row, const Tuple& logged,
                                     const Calculator::Upcoming& upcoming) {
  const std::vector<ComputedColumn::Input>& inputs = calculator.column().inputs;
  const auto is_left_out = [&](const ComputedColumn::Input& input) {
    return !logged[input.position].is_known();
  };
  if (std::ranges::none_of(inputs, is_left_out)) return computed(calculator, row.table, logged, upcoming);
  // Around a migration, the previous row may lack the value, or have that of another expression.
  if (std::ranges::all_of(inputs, is_left_out) && row.table.phase == Phase::kFollowing)
    return {.form = Cell::Form::kUnchanged};
  if (row.key.empty()) return {};

  Tuple whole = logged;
  std::deque<OwnedCell> found;
  for (const ComputedColumn::Input& input : inputs) {
    if (!is_left_out(input)) continue;
    OwnedCell& cell = found.emplace_back();
    if (inputs.size() > 1) cell = toasted_.held(row.table, row.old_key, input.present_name);
    if (!cell.view().is_known()) cell = toasted_.read(row.table, row.key, input.present_name, row.xid);
    if (!cell.view().is_known()) return {};
    whole[input.position] = cell.view();
  }
  return computed(calculator, row.table, whole, nullptr);
}

// An expression cannot have failed for a row that has a stored value. So the row is older than the column,
// or the column is virtual and had no value to give. The scan shows whether it has one now.
OwnedCell GeneratedValues::computed(Calculator& calculator, Table& table, const Tuple& tuple,
                                    const Calculator::Upcoming& upcoming) {
  if (std::optional<OwnedCell> value = calculator.compute(tuple, upcoming)) return std::move(*value);
  if (!table.progress.owes_scan()) table.request_rescan(context_.builder);
  return {.form = Cell::Form::kNull};
}

// A value whose only input is unchanged is unchanged too, so that input is not worth the memory.
void GeneratedValues::remember_inputs(const ComputedColumn& column, const Row& row, const Tuple& logged) {
  if (column.inputs.size() < 2) return;
  for (std::size_t at = 0; at < column.inputs.size(); ++at) {
    if (!column.expression.inputs[at].is_toastable) continue;
    const std::string& name = column.inputs[at].present_name;
    if (const Cell& cell = logged[column.inputs[at].position]; cell.is_known()) {
      toasted_.remember(row.table, row.key, name, cell);
    } else if (row.old_key != row.key) {
      toasted_.remember(row.table, row.key, name, toasted_.held(row.table, row.old_key, name).view());
    }
  }
}

}  // namespace tailrace::capture::wal
