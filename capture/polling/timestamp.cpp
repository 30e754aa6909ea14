// capture = "timestamp": reads the rows whose stamp is past the cursor. Only a sweep finds deletes.

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "capture/polling/cursor.h"
#include "capture/polling/poll_schedule.h"
#include "capture/polling/stamps.h"
#include "config/schedule.h"
#include "model/row.h"
#include "model/value_text.h"

namespace tailrace::capture {
namespace cursor {
namespace {

constexpr std::string_view kOption = "timestamp_column";
constexpr std::chrono::seconds kDefaultOverlap(10);
constexpr std::chrono::seconds kCoarsestTick(1);
constexpr std::size_t kRowsPerPage = 20'000;
constexpr std::size_t kWeightPerPage = std::size_t{6} << 20U;
constexpr std::size_t kMostUnstampedRows = 1000;

const db::ColumnInfo& column_of(const Plan& plan) {
  return named_column(plan.options, kOption, plan.options.text(kOption), plan.info);
}

Stamps stamps_of(const SourceContext& context, const Plan& plan) {
  return {context.database, column_of(plan), !db::enforces_types(context.source.engine)};
}

// The encoded stamp that comes first in `order`, of those that meet `condition`; or nothing.
std::string first_stamp(db::Database& database, const Plan& plan, const std::string& condition,
                        std::string_view order) {
  const std::string& name = column_of(plan).name;
  std::string found;
  database.reader(plan.info, plan.info.schema_of({name}))
      ->read_first(1, fmt::format("WHERE {} ORDER BY t.{} {}", condition, database.quote(name), order),
                   [&](std::string_view row) {
                     found = row;
                     return true;
                   });
  return found;
}

class StampCursorColumn final : public CursorColumn {
 public:
  StampCursorColumn(const Context& context, db::Activity& activity, const Table& table)
      : context_(context),
        activity_(activity),
        table_(table),
        stamps_(stamps_of(context, table.plan)),
        stamped_(*table.schema) {
    const db::ColumnInfo& column = column_of(table.plan);
    stamped_.key.insert(stamped_.key.begin(), stamped_.columns.size());
    stamped_.columns.push_back({.name = column.name, .type = column.type});
    if (column.nullable) unstamped_ = fmt::format("WHERE t.{} IS NULL", context.database.quote(column.name));
  }

  [[nodiscard]] Terms terms() const override {
    const db::ColumnInfo& column = column_of(table_.plan);
    return {.basis = fmt::format("{} {} {} {} {} {}", column.name, column.type.declared, column.nullable,
                                 column.number, table_.plan.info.id, table_.plan.options.text("timezone")),
            .settling = table_.plan.options.duration("overlap", kDefaultOverlap) + kCoarsestTick};
  }

  // The clock is no guide to where the stamps stand: the application may be in another zone.
  Reach start() override {
    const Present now = present();
    Instant highest = Stamps::kDawn;
    for (const Range& range : stamps_.until(now)) {
      const std::string stamp = first_stamp(context_.database, table_.plan, range.condition(), "DESC");
      if (!stamp.empty())
        highest = std::max(highest, Stamps::time_of(RowReader(stamp).next(), now).value_or(highest));
    }
    const Instant from =
        std::max(Stamps::kDawn, highest - std::chrono::microseconds(terms().settling).count());
    return {.final = from, .seen = from};
  }

  // Rows from before a restore may have the same date as the newest, so a date proves nothing.
  bool has_newest(const Reach& reach) override {
    if (column_of(table_.plan).type.kind == Kind::kDate) return false;
    const Present now = present();
    return std::ranges::any_of(stamps_.after(reach.seen - 1), [&](const Range& range) {
      const std::string stamp = first_stamp(context_.database, table_.plan, range.condition(), "ASC");
      return !stamp.empty() && Stamps::time_of(RowReader(stamp).next(), now) == reach.seen;
    });
  }

  bool is_locked() override { return context_.database.is_locked(table_.plan.info); }

  void begin_pass(std::int64_t from) override {
    present_ = present();
    ranges_ = stamps_.after(from);
    reported_.resize(ranges_.size() + 1);
    at_ = 0;
    after_.clear();
  }

  Step read_page(Reach& reach) override {
    const std::unique_ptr<db::TableReader> reader = context_.database.reader(table_.plan.info, stamped_);
    std::size_t rows = 0;
    for (; at_ < ranges_.size(); ++at_, after_.clear()) {
      const bool is_first_page = after_.empty();
      const std::string filter = is_first_page ? ranges_[at_].condition() : ranges_[at_].upper;
      Page page = gather(reach, [&](const auto& visit) {
        reader->read_page({.after = after_, .limit = kRowsPerPage, .filter = filter}, visit);
      });
      rows += page.rows;
      const bool is_full = page.rows == kRowsPerPage || page.batch.weight() >= kWeightPerPage;
      if (!is_first_page || is_full) forget_reports();
      report_unless_known(page, reported_[at_]);
      if (!is_full) continue;
      after_ = std::move(page.last);
      return {.rows = rows};
    }
    if (!unstamped_.empty()) {
      const Page page = gather(
          reach, [&](const auto& visit) { reader->read_first(kMostUnstampedRows + 1, unstamped_, visit); });
      report_unless_known(page, reported_.back());
    }
    return {.rows = rows, .is_last = true};
  }

  void forget_reports() override { ++era_; }

 private:
  struct Page {
    ReportBatch batch;
    std::size_t rows = 0;
    std::string last;  // The stamp and key of its last row.
  };
  struct Reported {
    std::string digest;
    std::uint64_t era = 0;
  };

  // Unless it is known, a column without a zone is taken to be in the one of UTC and the server's that is
  // further behind: a stamp that only seems to lie ahead is just read more often.
  Present present() {
    const db::ServerClock clock = activity_.clock();
    const std::string zone = table_.plan.options.text("timezone");
    const std::int64_t offset = zone.empty()
                                    ? std::min<std::int64_t>(0, clock.offset)
                                    : std::min(config::zone_offset(zone, clock.now),
                                               config::zone_offset(zone, clock.now + (2 * kMicrosPerHour)));
    return {.zoned = clock.now, .unzoned = clock.now + offset};
  }

  Page gather(Reach& reach, const std::function<void(const db::TableReader::VisitRow&)>& read) const {
    Page page;
    std::vector<std::string_view> cells;
    std::string key;
    read([&](std::string_view stamped) {
      split_row(stamped, cells);
      const std::string_view row = stamped.substr(0, stamped.size() - cells.back().size());
      table_.key_of(row, key);
      page.batch.row(table_.schema->id, key, row);
      ++page.rows;
      page.last.assign(cells.back()).append(key);
      reach.seen = std::max(reach.seen,
                            Stamps::time_of(RowReader(cells.back()).next(), present_).value_or(reach.seen));
      return page.batch.weight() < kWeightPerPage;
    });
    if (page.rows > 0) confirm_hiding(context_.database, table_.plan);
    return page;
  }

  // An idle table causes no checkpoint, even if some of its rows are read in every poll. A page is
  // passed over only if nothing else was said since it was reported, as that may have been about its keys.
  void report_unless_known(const Page& page, Reported& reported) {
    const std::string now = digest(page.batch.bytes());
    const bool differs = reported.digest != now;
    reported.digest = now;
    if (page.rows == 0) return;
    if (differs) ++era_;
    if (reported.era == era_) return;
    reported.era = era_;
    context_.builder.batch().origin({.time = wall_clock()});
    context_.builder.batch().append(page.batch);
    context_.pending.hear(page.batch);
  }

  const Context& context_;
  db::Activity& activity_;
  const Table& table_;
  Stamps stamps_;
  Schema stamped_;  // The table's columns and then the stamp, ordered by the stamp and then the key.
  std::string unstamped_;

  Present present_;
  std::vector<Range> ranges_;
  std::size_t at_ = 0;
  std::string after_;
  std::vector<Reported> reported_;  // For each range, and then for the rows without a stamp.
  std::uint64_t era_ = 0;           // Grows whenever the table's rows may have been reported otherwise.
};

// Other spellings of a date do not sort by time.
void check_spelling(const SourceContext& context, const Plan& plan) {
  const std::string name = "t." + context.database.quote(column_of(plan).name);
  std::string odd;
  for (const char* const order : {"ASC", "DESC"}) {
    const std::string stamp = first_stamp(context.database, plan, name + " > ''", order);
    if (stamp.empty() || Stamps::time_of(RowReader(stamp).next(), {kInfinity, kInfinity})) return;
    odd = to_text(RowReader(stamp).next()).substr(0, 40);
  }
  if (!first_stamp(
           context.database, plan,
           fmt::format(
               "{0} >= '1970-' AND {0} < '2200-' AND {0} GLOB '[12][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9]*'",
               name),
           "ASC")
           .empty())
    return;
  throw Error(
      Fault::kOperatorAction,
      fmt::format(R"(column "{}" holds text such as "{}", which does not sort by time)", column_of(plan).name,
                  odd),
      R"(store stamps as 2026-12-31 23:59:59, or as numbers in an INTEGER column; or use capture = "compare")");
}

void check(const SourceContext& context, const std::vector<Plan*>& plans) {
  const std::unique_ptr<db::Activity> activity = context.database.activity();
  const std::string blind_spot = activity->blind_spot();
  check_each(plans, [&](Plan& plan) {
    const db::ColumnInfo& column = column_of(plan);
    if (!stamps_of(context, plan).is_usable()) {
      throw plan.options.error(kOption,
                               fmt::format(R"(column "{}" is of type {}, which tells no moment)", column.name,
                                           column.type.declared),
                               "name a timestamp, a date or a Unix time");
    }
    check_readable(*activity, plan.name, {column.name});
    if (!db::enforces_types(context.source.engine)) check_spelling(context, plan);
    const db::CursorFacts facts = activity->cursor_facts(plan.info, column);
    explain_column(context, plan, plan.info, column, facts, blind_spot);
    if (!facts.by_server)
      plan.notes.push_back(
          fmt::format("{} may come from the application's clock; a stamp that is behind by more than overlap "
                      "is found only by sweep_every",
                      column.name));
    if (column.type.kind == Kind::kTimestamp && !plan.options.has("timezone") && activity->clock().offset > 0)
      plan.notes.push_back(fmt::format(
          R"({} has no zone, and the server's is ahead of UTC; unless timezone = "..." names the zone of the stamps, each poll may read hours of changes again)",
          column.name));
    if (column.nullable)
      plan.notes.push_back(
          fmt::format("{} may be NULL; beyond {} such rows, their changes are found only by sweep_every",
                      column.name, kMostUnstampedRows));
    if (plan.options.duration("sweep_every", {}) >= kForever)
      plan.notes.emplace_back("with no sweep, deletes are never found");
  });
}

std::unique_ptr<CursorColumn> open_column(const Context& context, db::Activity& activity, const Table& table,
                                          bool /*is_blind*/) {
  return std::make_unique<StampCursorColumn>(context, activity, table);
}

}  // namespace
}  // namespace cursor

StrategyKind timestamp_strategy() {
  using enum config::OptionType;
  return {.spec = {.name = "timestamp",
                   .engines = db::engine_names(),
                   .options = with_poll_schedule(
                       {{.name = cursor::kOption,
                         .required = true,
                         .role = config::OptionRole::kField,
                         .help = "The column that each write sets. It may be in `exclude`."},
                        {.name = "overlap",
                         .type = kDuration,
                         .default_help = "`\"10s\"`",
                         .help = "How long a timestamp may still appear below one that was read, besides "
                                 "those of open transactions."},
                        sweep_option()})},
          .check = cursor::check,
          .open = [](const Context& context) { return cursor::open_cursor(context, cursor::open_column); },
          .set_up = [](const SourceContext& context, const std::vector<Plan*>&,
                       db::Script& script) { script.add(context.database.activity()->grant_to_observe()); }};
}

}  // namespace tailrace::capture
