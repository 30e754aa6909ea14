#include "capture/scan/inferred_deletes.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/bytes.h"
#include "base/text.h"
#include "model/row.h"

namespace tailrace::capture {
namespace {

DeleteLimit configured_limit(const Table& table) {
  const std::string& accepted = table.progress.accepted.database;
  return {.share = static_cast<float>(table.plan.options.number("max_deletes")),
          .has_floor = accepted.empty() || accepted == table.selection.database};
}

// Of the `rows` that there were. It stops counting once `limit` allows the rest to go.
std::uint64_t rows_not_coming_back(db::Database& database, const Plan& plan, std::uint64_t rows,
                                   DeleteLimit limit) {
  std::optional<transform::Evaluator> evaluator;
  if (plan.transform) evaluator.emplace(plan.transform).read_references(database);
  std::set<std::array<char, 16>> computed_keys;
  const auto comes_back = [&](std::string_view row) {
    if (!evaluator) return true;
    const transform::Outcome& outcome = evaluator->apply(row, wall_clock());
    if (!outcome.goes_on() || !plan.transform->computes_key()) return outcome.goes_on();
    // Rows that share a computed key count once. So many distinct keys show that it is no such mistake.
    constexpr std::size_t kMostKeys = 500'000;
    std::string key;
    project_row(outcome.row, plan.emitted().key, key);
    return computed_keys.size() == kMostKeys || computed_keys.insert(fingerprint(key)).second;
  };
  std::uint64_t gone = rows;
  database.reader(plan.info, plan.schema)->read_where({}, [&](std::string_view row) {
    if (comes_back(row)) --gone;
    return !limit.allows(gone, rows);
  });
  return gone;
}

}  // namespace

// It comes from the options and not from the transform plan, which a migration changes too.
void update_selection(Table& table) {
  const config::Options& options = table.plan.options;
  Selection& selection = table.selection = {.database = table.selection.database};
  if (!table.plan.transform) return;
  const std::string& references = table.progress.references;
  if (const std::string filter = options.text("where"); !filter.empty())
    selection.filter = digest(filter + (table.plan.transform->filter_looks_up ? references : ""));
  // The digest is stored, so an action that is not set stays empty here instead of getting its default.
  std::string checks = options.text("on_bad_value", "") + join(options.names("target_key"));
  for (const std::string_view option : {"derive", "types"}) {
    for (const std::string& name : options.names(option))
      put_string(checks, options.text(fmt::format("{}.{}", option, name)));
  }
  for (const config::Options& rule : options.parts("rules"))
    put_string(checks, rule.text("check") + rule.text("on_fail", ""));
  selection.checks = digest(checks + references);
}

// A stated delete must not let others pass that are held, or that a mistake has caused.
DeleteLimit scan_limit(const Table& table, const stream::Stream& stream) {
  const stream::Catalog& catalog = stream.catalog();
  if (table.progress.has_stated_deletes && table.progress.accepted == table.selection &&
      catalog.table(table.stored->table_id).held_deletes == 0)
    return {};
  return catalog.delete_guard().limit(*table.stored, configured_limit(table));
}

void watch_selection(const Context& context, Table& table) {
  update_selection(table);
  if (table.progress.accepted.database.empty()) {
    const stream::TableState state = context.stream.catalog().table(table.stored->table_id);
    const SchemaPtr scanned = context.stream.catalog().find(state.scanned_as);
    const bool is_same =
        !scanned || (scanned->transform == table.stored->transform && state.held_deletes == 0);
    table.progress.accepted = is_same ? table.selection : Selection{.database = table.selection.database};
    table.progress.save(context.builder, table.stored->table_id);
  }
  notice_dropped_partitions(table, table.plan.info.partitions, context.builder);
}

void accept_selection(Table& table, BatchBuilder& builder) {
  const Selection& present = table.selection;
  if (table.progress.accepted == present) return;
  table.progress.accepted = present;
  table.progress.save(builder, table.stored->table_id);
  builder.flush();
}

// A table that has none left may be another table under the same name. So its id, where it has one, is listed
// with its partitions.
void notice_dropped_partitions(Table& table, const std::vector<std::string>& partitions,
                               BatchBuilder& builder) {
  std::vector<std::string>& known = table.progress.partitions;
  if (known.empty() && partitions.empty()) return;
  std::vector<std::string> listed = partitions;
  if (table.plan.info.id != 0) listed.push_back(fmt::format("table {}", table.plan.info.id));
  if (known == listed) return;
  const std::set<std::string_view> present(listed.begin(), listed.end());
  const auto staying =
      std::ranges::count_if(known, [&](const std::string& each) { return present.contains(each); });
  const bool has_lost_some = staying > 0 && staying < std::ssize(known);
  known = listed;
  if (has_lost_some) table.request_rescan(builder, Deletes::kTrusted);
  table.progress.save(builder, table.stored->table_id);
}

bool waits_for_scan(Table& table, transform::RowDisposition disposition, const stream::Stream& stream) {
  using transform::RowDisposition;
  if (disposition != RowDisposition::kLeftOut && disposition != RowDisposition::kHeld) return false;
  const Selection& present = table.selection;
  const Selection& accepted = table.progress.accepted;
  if (disposition == RowDisposition::kLeftOut ? accepted.filter == present.filter
                                              : accepted.checks == present.checks)
    return false;
  const stream::TableState state = stream.catalog().table(table.stored->table_id);
  if (state.held_deletes > 0 && !table.progress.is_scanning()) return true;
  if (configured_limit(table).allows(state.rows(), state.rows())) return false;
  table.progress.scan_state.apply(ScanEvent::kRequest);
  return true;
}

void check_new_key(const Context& context, Table& table, const Schema& planned) {
  const stream::Catalog& catalog = context.stream.catalog();
  const stream::TableState state = catalog.table(planned.table_id);
  // A reload counts its rows itself.
  if (state.rows() == 0 || state.scanned_as == 0 || table.plan.strategy() == "reload" ||
      catalog.schema(state.scanned_as).key_signature() == planned.key_signature())
    return;
  const DeleteLimit limit = catalog.delete_guard().limit(planned, configured_limit(table));
  if (limit.allows(state.rows(), state.rows())) return;
  const std::optional<Table::HeldKey> held = table.held_key;
  if (held && held->planned == planned && Clock::now() < held->until) throw Error(held->error);

  const Clock::time_point began = Clock::now();
  const std::uint64_t gone = rows_not_coming_back(context.database, table.plan, state.rows(), limit);
  if (limit.allows(gone, state.rows())) return;
  constexpr int kRestPerCount = 20;
  const stream::DeletesHeld error("its new key would leave", gone, state.rows());
  table.held_key = Table::HeldKey{planned, error, Clock::now() + (kRestPerCount * (Clock::now() - began))};
  throw Error(error);
}

}  // namespace tailrace::capture
