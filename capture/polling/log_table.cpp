// capture = "log_table": the application notes the keys that change in a table of its own, which we only
// read.

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/text.h"
#include "capture/key_reports.h"
#include "capture/polling/cursor.h"
#include "capture/polling/poll_schedule.h"
#include "db/exact.h"
#include "db/inheritance.h"
#include "model/row.h"
#include "model/value_text.h"
#include "model/widening.h"

namespace tailrace::capture {
namespace cursor {
namespace {

constexpr std::size_t kEntriesPerPage = 5000;
constexpr std::size_t kMostLandmarks = 8;
// For ids that open transactions do not account for.
constexpr std::chrono::minutes kDefaultIdOverlap(1);

struct Log {
  db::TableInfo table;
  db::ColumnInfo id;
  Schema schema;  // The id, and then the key.
  db::CursorFacts facts;
};

// A bare name is looked for beside the table first.
db::TableInfo find_log(db::Database& database, const Plan& plan) {
  const std::string name = plan.options.text("log_table.name");
  if (std::optional<db::TableInfo> beside = database.find_table({plan.name.space, name}))
    return std::move(*beside);
  std::vector<std::string> known;
  for (const db::ListedTable& table : database.list_tables()) {
    known.push_back(table.in_default_space ? table.name.table : table.name.text());
    if (known.back() != name && table.name.text() != name) continue;
    if (std::optional<db::TableInfo> found = database.find_table(table.name)) return std::move(*found);
  }
  throw plan.options.error("log_table.name", fmt::format(R"(the source has no log table "{}")", name),
                           suggest_table(database, name, known));
}

Log describe_log(db::Database& database, db::Activity& activity, const Plan& plan) {
  const config::Options& options = plan.options;
  Log log{.table = find_log(database, plan)};
  db::adopt_all_heirs(database, log.table);
  log.id = named_column(options, "log_table.id_column", options.text("log_table.id_column"), log.table);
  if (log.id.type.kind != Kind::kInt && log.id.type.kind != Kind::kUnsigned) {
    throw options.error(
        "log_table.id_column",
        fmt::format(R"(column "{}" is of type {}, and no integer)", log.id.name, log.id.type.declared),
        "name the column that numbers the entries");
  }
  constexpr std::string_view kKeys = "log_table.key_columns";
  std::vector<std::string> names = options.has(kKeys) ? options.names(kKeys) : plan.schema.key_names();
  if (names.size() != plan.schema.key.size()) {
    throw options.error(kKeys,
                        fmt::format("key_columns has {} name(s), but the table's key is ({})", names.size(),
                                    join(plan.schema.key_names())),
                        "name the log's column for each of these, in that order");
  }
  for (const std::string& name : names) static_cast<void>(named_column(options, kKeys, name, log.table));
  names.insert(names.begin(), log.id.name);
  log.schema = log.table.schema_of(names);
  check_readable(activity, log.table.name, names);
  log.facts = activity.cursor_facts(log.table, log.id);
  return log;
}

// A server may refuse to look for a number that the column could not hold.
bool is_out_of_range(const Value& value, const Type& type) {
  return value.kind == Kind::kInt && type.is(TypeFamily::kInteger) && !holds_integer(type, value.number);
}

// A log that serves several tables may keep keys in another type. A value that no key can equal becomes NULL.
void put_as(std::string& key, const Value& value, const Type& type, bool is_untyped) {
  const Kind kind = type.kind;
  const std::string text = value.is_null() ? "" : to_text(value);
  Value converted = value;
  std::string bytes;
  if (value.is_null() || value.kind == kind) {
    // Nothing to convert.
  } else if (kind == Kind::kInt || kind == Kind::kUnsigned) {
    std::optional<std::int64_t> number = db::exact_integer(Value::of(Kind::kDecimal, text));
    if (kind == Kind::kUnsigned) number = parse_number<std::uint64_t>(text);
    const Value unconverted = is_untyped ? value : Value{};
    converted = number ? Value::of(kind, *number) : unconverted;
  } else if (kind == Kind::kText) {
    converted = is_untyped && value.kind == Kind::kBytes ? value : Value::text(text);
  } else if (kind == Kind::kUuid) {
    bytes = from_hex(text).value_or("");
    converted = bytes.size() == 16 ? Value::of(kind, bytes) : Value{};
  }
  put_value(key, !is_untyped && is_out_of_range(converted, type) ? Value{} : converted);
}

void check_key_types(const SourceContext& context, const Plan& plan, const Log& log) {
  if (!db::enforces_types(context.source.engine)) return;
  for (std::size_t at = 0; at < plan.schema.key.size(); ++at) {
    const Column& key = plan.schema.columns[plan.schema.key[at]];
    const Column& logged = log.schema.columns[at + 1];
    const Kind kind = key.type.kind;
    const bool converts = kind == Kind::kInt || kind == Kind::kUnsigned || kind == Kind::kUuid ||
                          (kind == Kind::kText && !key.type.pads_on_reading());
    if (converts || key.type.builtin == logged.type.builtin ||
        (kind == logged.type.kind && holds_number(kind)))
      continue;
    throw plan.options.error("log_table.key_columns",
                             fmt::format(R"(the log's column "{}" is of type {}, but "{}" is of type {})",
                                         logged.name, logged.type.declared, key.name, key.type.declared),
                             "give both the same type, or name a view of the log that does");
  }
}

class LogCursorColumn final : public CursorColumn {
 public:
  LogCursorColumn(const Context& context, const Table& table, Log log, bool is_blind)
      : context_(context),
        database_(context.database),
        table_(table),
        log_(std::move(log)),
        is_blind_(is_blind),
        has_unique_ids_(log_.table.is_unique({log_.id.name}, false)),
        id_("t." + database_.quote(log_.id.name)) {}

  [[nodiscard]] Terms terms() const override {
    const bool is_sure =
        log_.facts.in_commit_order || (log_.facts.by_server && !log_.facts.cached && !is_blind_);
    const Duration overlap =
        table_.plan.options.duration("overlap", is_sure ? Duration(0) : kDefaultIdOverlap);
    return {
        .basis = fmt::format("{} {} {}", log_.table.id, table_.plan.info.id, digest(log_.schema.signature())),
        .settling = overlap,
        .first_settling = overlap,
        .needs_fence = !log_.facts.in_commit_order,
        .needs_sweep = !is_sure};
  }

  Reach start() override {
    const auto [first, last] = ends();
    Reach reach{.final = last.value_or(0), .seen = last.value_or(0), .oldest = first.value_or(1)};
    Entries newest;
    read_entries(kMostLandmarks, fmt::format("WHERE {0} <= {1} ORDER BY {0} DESC", id_, reach.seen), newest);
    record_landmarks(newest, reach);
    return reach;
  }

  // The application may purge entries before we have read them, or start its ids again.
  bool is_broken(Reach& reach) override {
    const auto [first, last] = ends();
    const std::int64_t before = std::exchange(reach.oldest, first.value_or(reach.seen + 1));
    if (reach.oldest - 1 > reach.final && reach.oldest > before) return true;
    if (!first) return false;
    return last < reach.final || (*first < before && *first <= reach.final) || has_reused_ids(reach);
  }

  // A restored sequence may skip the ids that it had given out. is_broken() sees those that it repeats.
  bool has_newest(const Reach& reach) override {
    Entries newest;
    read_entries(1, fmt::format("WHERE {} = {}", id_, reach.seen), newest);
    return !newest.ids.empty();
  }

  bool is_locked() override {
    return database_.is_locked(log_.table) || database_.is_locked(table_.plan.info);
  }

  void begin_pass(std::int64_t from) override { after_ = from; }

  Step read_page(Reach& reach) override {
    Entries entries;
    const auto& [ids, keys] = entries;
    read_entries(kEntriesPerPage, fmt::format("WHERE {0} > {1} ORDER BY {0}", id_, after_), entries);
    const bool is_full = ids.size() == kEntriesPerPage;
    if (is_full && !has_unique_ids_)
      read_entries(db::kAllRows, fmt::format("WHERE {} = {}", id_, ids.back()), entries);
    for (std::span<const std::string> rest = keys; !rest.empty(); context_.builder.flush()) {
      rest = rest.subspan(report_keys(context_, table_, rest));
    }
    for (const std::int64_t id : ids) {
      // No late commit can fill a gap that is not there.
      if (has_unique_ids_ && id - 1 == reach.final) reach.final = id;
      after_ = id;
    }
    reach.seen = std::max(reach.seen, after_);
    record_landmarks(entries, reach);
    return {.rows = ids.size(), .is_last = !is_full};
  }

 private:
  struct Entries {
    std::vector<std::int64_t> ids;
    std::vector<std::string> keys;
  };

  // One that is known stays, so that a new start of the ids during a pass shows afterwards.
  void record_landmarks(const Entries& entries, Reach& reach) const {
    if (!has_unique_ids_) return;
    for (std::size_t at = entries.ids.size() - std::min(entries.ids.size(), kMostLandmarks);
         at < entries.ids.size(); ++at)
      reach.landmarks.try_emplace(entries.ids[at], digest(entries.keys[at]));
    while (reach.landmarks.size() > kMostLandmarks) reach.landmarks.erase(reach.landmarks.begin());
  }

  // A log that was emptied may have grown past our place again by the next poll.
  bool has_reused_ids(const Reach& reach) {
    if (reach.landmarks.empty()) return false;
    Entries now;
    read_entries(db::kAllRows,
                 fmt::format("WHERE {} IN ({})", id_, fmt::join(std::views::keys(reach.landmarks), ", ")),
                 now);
    for (std::size_t at = 0; at < now.ids.size(); ++at) {
      if (reach.landmarks.at(now.ids[at]) != digest(now.keys[at])) return true;
    }
    return false;
  }

  std::pair<std::optional<std::int64_t>, std::optional<std::int64_t>> ends() {
    const auto found =
        database_.query(fmt::format("SELECT (SELECT min({0}) FROM {1} t), (SELECT max({0}) FROM {1} t)", id_,
                                    database_.from(log_.table)))[0];
    return {parse_number<std::int64_t>(found[0]), parse_number<std::int64_t>(found[1])};
  }

  void read_entries(std::uint64_t limit, const std::string& clauses, Entries& entries) {
    const Schema& schema = *table_.schema;
    const bool is_loose = !db::enforces_types(schema.engine);
    database_.reader(log_.table, log_.schema)->read_first(limit, clauses, [&](std::string_view entry) {
      RowReader values(entry);
      const std::optional<std::int64_t> id = db::exact_integer(values.next());
      if (!id)
        throw Error(Fault::kOperatorAction,
                    fmt::format("an id in {} is no 64-bit integer", log_.table.name.text()),
                    "mend or delete that entry");
      entries.ids.push_back(*id);
      std::string& key = entries.keys.emplace_back();
      for (const std::size_t position : schema.key)
        put_as(key, values.next(), schema.columns[position].type, is_loose);
      return true;
    });
  }

  const Context& context_;
  db::Database& database_;
  const Table& table_;
  Log log_;
  bool is_blind_;
  bool has_unique_ids_;
  std::string id_;
  std::int64_t after_ = 0;
};

void set_up_logs(const SourceContext& context, const std::vector<Plan*>& plans, db::Script& script) {
  const std::unique_ptr<db::Activity> activity = context.database.activity();
  script.add(activity->grant_to_observe());
  check_each(plans, [&](const Plan& plan) {
    try {
      const db::TableInfo log = find_log(context.database, plan);
      script.add(activity->grant_to_read(log.name, log.column_names()));
    } catch (const Error&) {  // It may only be hidden.
      const std::string grant = activity->grant_to_read(split_name(plan.options.text("log_table.name")), {});
      if (grant.empty()) throw;
      script.add(grant);
    }
  });
}

void check_logs(const SourceContext& context, const std::vector<Plan*>& plans) {
  const std::unique_ptr<db::Activity> activity = context.database.activity();
  const std::string blind_spot = activity->blind_spot();
  check_each(plans, [&](Plan& plan) {
    const Log log = describe_log(context.database, *activity, plan);
    check_key_types(context, plan, log);
    if (log.facts.in_commit_order) return;
    explain_column(context, plan, log.table, log.id, log.facts, blind_spot);
    if (log.facts.by_server && !log.facts.cached) return;
    plan.notes.push_back(fmt::format(
        "{} {}; an entry that is out of order by more than overlap is found only by sweep_every", log.id.name,
        log.facts.cached ? "comes from a sequence with a CACHE above 1"
                         : "may be numbered by the application"));
  });
}

std::unique_ptr<CursorColumn> open_log_column(const Context& context, db::Activity& activity,
                                              const Table& table, bool is_blind) {
  return std::make_unique<LogCursorColumn>(context, table,
                                           describe_log(context.database, activity, table.plan), is_blind);
}

}  // namespace
}  // namespace cursor

StrategyKind log_table_strategy() {
  using enum config::OptionType;
  static const std::vector<config::OptionSpec> fields = {
      {.name = "name", .required = true, .role = config::OptionRole::kTableName, .help = "The log table."},
      {.name = "id_column",
       .required = true,
       .role = config::OptionRole::kField,
       .help = "Its column of rising ids."},
      {.name = "key_columns",
       .type = kNames,
       .role = config::OptionRole::kField,
       .default_help = "Named as the key's are",
       .help = "Its columns that hold the key of the changed row."}};
  return {
      .spec = {.name = "log_table",
               .engines = db::engine_names(),
               .options = with_poll_schedule(
                   {{.name = "log_table",
                     .type = kTable,
                     .fields = &fields,
                     .required = true,
                     .help = "The table in which changes are logged, as in `{ name = \"order_log\", "
                             "id_column = \"entry\", key_columns = [\"order_id\"] }`."},
                    {.name = "overlap",
                     .type = kDuration,
                     .default_help = R"(`"1m"` if ids are in doubt, else `"0s"`)",
                     .help = "How long an id may still appear below one that was read, besides those of open "
                             "transactions."},
                    sweep_option()})},
      .check = cursor::check_logs,
      .open = [](const Context& context) { return cursor::open_cursor(context, cursor::open_log_column); },
      .set_up = cursor::set_up_logs};
}

}  // namespace tailrace::capture
