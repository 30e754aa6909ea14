#include "sinks/sql/values/value_fitter.h"

#include <algorithm>

#include "db/spelt_values.h"
#include "model/row.h"
#include "sinks/sql/conversion.h"
#include "sinks/sql/values/nearest.h"

namespace tailrace::sinks {
namespace {

bool has_dates(Kind kind) {
  return kind == Kind::kDate || kind == Kind::kTimestamp || kind == Kind::kTimestampTz;
}

bool has_amounts(Kind kind) { return kind == Kind::kInt || kind == Kind::kDecimal; }

// Whether the types alone show that every value fits.
bool always_fits(const Type& source, const Type& target, bool is_same_engine, bool is_enforced) {
  if (source == target && is_same_engine) return true;
  return is_enforced && source.is(TypeFamily::kInteger) && target.is(TypeFamily::kInteger) &&
         target.width == 64 && source.kind == target.kind && !target.is_unsigned;
}

}  // namespace

config::OptionSpec unfit_values_option() {
  return {.name = "unfit_values",
          .type = config::OptionType::kChoice,
          .choices = {"error", "null", "nearest"},
          .default_value = "error",
          .help = "What becomes of a value outside the key that its column cannot hold.",
          .see = "types.md#values-that-do-not-fit"};
}

ValueFitter::ValueFitter(const Route& route, db::Database& database, const db::TableInfo& table,
                         const Schema& rows, const std::vector<std::string>& key)
    : is_shard_(!rows.shard.empty()) {
  const std::string policy(route.sink.options.text(unfit_values_option()));
  if (policy != "error") policy_ = policy == "null" ? Policy::kNull : Policy::kNearest;
  auto* const checking = dynamic_cast<db::ValueChecking*>(&database);
  if (checking == nullptr) return;
  const bool is_same_engine = rows.engine == route.sink.engine;
  Schema doubtful{.engine = rows.engine};
  for (std::size_t at = 0; at < rows.columns.size(); ++at) {
    const Column& origin = rows.columns[at];
    const db::ColumnInfo* const column = table.column(origin.name);
    if (column == nullptr || column->generated ||
        always_fits(origin.type, column->type, is_same_engine, db::enforces_types(rows.engine)))
      continue;
    doubtful.columns.push_back(origin);
    columns_.push_back(
        {.position = at,
         .column = *column,
         .is_key = std::ranges::count(key, origin.name) > 0,
         .takes_amount = origin.type.is(TypeFamily::kMoney) && has_amounts(column->type.kind)});
  }
  if (columns_.empty()) return;
  std::vector<db::ValueCheck> checks = checking->value_checks(table, doubtful);
  for (std::size_t at = 0; at < columns_.size(); ++at) {
    Checked& checked = columns_[at];
    checked.check = std::move(checks[at]);
    checked.lacks_zero_date = !is_same_engine && has_dates(checked.column.type.kind) &&
                              checked.refusal(Value::of(Kind::kOther, "0000-00-00"));
    if (!checked.is_key && (policy_ != Policy::kError || checked.lacks_zero_date || checked.takes_amount))
      watched_.push_back(at);
  }
}

std::optional<Error> ValueFitter::Checked::refusal(const Value& value) const {
  try {
    check(value);
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  }
}

// Nothing if the value fits, or has to be rejected.
std::optional<Value> ValueFitter::replacement(const Checked& checked, const Value& value,
                                              ReplacedValues& replaced) {
  if (value.is_null()) return std::nullopt;
  const db::ColumnInfo& column = checked.column;
  if (checked.lacks_zero_date && db::is_zero_date(value)) {
    if (!column.nullable) return std::nullopt;
    ++replaced.zero_dates;
    return Value();
  }
  if (checked.takes_amount) {
    const Value amount = Value::of(Kind::kDecimal, scratch_ = db::money_amount(value.bytes).value_or(""));
    if (!checked.refusal(amount)) return amount;
  }
  if ((policy_ == Policy::kError && !(is_shard_ && has_dates(value.kind))) || !checked.refusal(value))
    return std::nullopt;
  const auto holds = [&](const Value& other) { return !checked.refusal(other); };
  // A column that shards share holds the dates of one as timestamps, and those are no loss.
  if (has_dates(value.kind) && has_dates(column.type.kind)) {
    const std::optional<Value> same = convert_exactly(value, column.type, scratch_);
    if (same && holds(*same)) return same;
  }
  if (policy_ == Policy::kError) return std::nullopt;
  const Value other = policy_ == Policy::kNull ? Value() : nearest_value(value, column.type, holds, scratch_);
  if (other.is_null() && !column.nullable) return std::nullopt;
  ++replaced.unfit_values;
  return other;
}

std::string_view ValueFitter::fit(std::string_view row, ReplacedValues& replaced) {
  RowReader values(row);
  std::size_t next = 0;
  std::size_t copied = 0;  // The bytes of `row` that `row_` stands for.
  row_.clear();
  for (const std::size_t at : watched_) {
    const Checked& checked = columns_[at];
    for (; next < checked.position; ++next) values.next();
    ++next;
    const std::string_view cell = values.next_encoded();
    const std::optional<Value> other = replacement(checked, RowReader(cell).next(), replaced);
    if (!other) continue;
    const auto start = static_cast<std::size_t>(cell.data() - row.data());
    row_ += row.substr(copied, start - copied);
    put_value(row_, *other);
    copied = start + cell.size();
  }
  return copied == 0 ? row : std::string_view(row_ += row.substr(copied));
}

std::vector<ValueFitter::Finding> ValueFitter::examine(std::string_view row) {
  std::vector<std::string_view> cells;
  split_row(row, cells);
  std::vector<Finding> findings;
  for (const Checked& checked : columns_) {
    const Value value = RowReader(cells.at(checked.position)).next();
    const std::optional<Error> refusal = value.is_null() ? std::nullopt : checked.refusal(value);
    if (!refusal) continue;
    ReplacedValues replaced;
    const bool is_replaced = !checked.is_key && replacement(checked, value, replaced);
    if (is_replaced && !replaced.any()) continue;  // It is only spelt differently.
    findings.push_back({.column = checked.column.name,
                        .error = {Fault::kRejected, refusal->what(), hint_for(checked, value)},
                        .is_key = checked.is_key,
                        .is_zero_date = checked.lacks_zero_date && db::is_zero_date(value),
                        .is_replaced = is_replaced});
  }
  return findings;
}

std::string ValueFitter::hint_for(const Checked& checked, const Value& value) const {
  if (checked.is_key && checked.lacks_zero_date && db::is_zero_date(value)) {
    return "a key cannot be NULL, so change the value in the source, or give the table "
           R"(types = { COLUMN = "text" }; nothing was skipped)";
  }
  if (checked.is_key) {
    return "change the value in the source, or the column in the target, as unfit_values never changes a "
           "key; nothing was skipped";
  }
  if (checked.lacks_zero_date && db::is_zero_date(value))
    return "a zero date becomes NULL, so let the column in the target accept NULL; nothing was skipped";
  if (policy_ != Policy::kError)
    return "unfit_values makes it NULL, so let the column in the target accept NULL; nothing was skipped";
  return R"(change the value in the source or the column in the target, or set unfit_values = "nearest" or )"
         R"("null" for the sink; loading then goes on, and nothing was skipped)";
}

}  // namespace tailrace::sinks
