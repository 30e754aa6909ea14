#include "capture/polling/cursor.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/tagged.h"
#include "base/text.h"
#include "capture/polling/fence.h"
#include "capture/polling/poll_schedule.h"
#include "capture/schema/storage.h"

namespace tailrace::capture::cursor {
namespace {

// While the values that are not final have few rows, each poll reads them all and so finds a late commit at
// once. Beyond this, it reads only what is new.
constexpr std::size_t kSmallWindowRows = 5000;
// A first scan waits this long for open transactions. After that it goes ahead, and is repeated later.
constexpr std::chrono::seconds kFirstScanPatience(4);
constexpr Duration kLookAgainAfter(200);

// A value that is on its way to being final.
struct Candidate {
  std::int64_t value = 0;
  Instant ripe_at = 0;    // When its fence may first look.
  bool is_first = false;  // Only a scan reads the rows up to it.
  Fence fence;

  static void fields(auto& self, auto& field) {
    field(1, self.value);
    field(2, self.ripe_at);
    field(3, self.is_first);
    field(4, self.fence);
  }
};

struct State {
  std::string basis;
  std::string token;  // Differs for each fresh start.
  Reach reach;
  std::optional<Candidate> candidate;

  static void fields(auto& self, auto& field) {
    field(1, self.basis);
    field(2, self.token);
    field(3, self.reach);
    field(4, self.candidate);
  }
};

Instant from_now(Duration duration) { return wall_clock() + std::chrono::microseconds(duration).count(); }

class Cursor final : public Strategy {
 public:
  Cursor(const Context& context, OpenCursorColumn open_column)
      : context_(context), open_column_(open_column), activity_(context.database.activity()) {}

  void attach(const std::vector<Table*>& tables) override {
    is_blind_ = !tables.empty() && !activity_->blind_spot().empty();
    if (!tables.empty() && !server_start_) server_start_ = activity_->started_at();
    std::map<TableName, Followed> followed;
    for (Table* table : tables) {
      Followed each = std::move(followed_[table->plan.name]);
      each.table = table;
      table->plan.problem = survive(context_.database, [&] { adopt(each); });
      if (!table->plan.problem) followed[table->plan.name] = std::move(each);
    }
    followed_ = std::move(followed);
    attach_storage(context_, tables);
    context_.builder.flush();
  }

  Clock::time_point poll() override {
    begin_round();
    Clock::time_point soonest = Clock::now() + kForever;
    for (auto& [name, each] : followed_) {
      Table& table = *each.table;
      if (!table.is_ready()) continue;
      const auto due = [&] {
        return std::max(each.pass ? Clock::now() : next_poll(table), each.locked_until);
      };
      if (const Clock::time_point at = due(); at <= Clock::now()) guarded(table, [&] { poll_table(each); });
      soonest = std::min(soonest, due());
    }
    return soonest;
  }

  void make_due() override {
    for (auto& [name, each] : followed_) {
      if (!each.table->is_wanted()) continue;
      each.table->demand.apply(DemandEvent::kHurry);
      each.pass.reset();
    }
  }

  void catch_up() override {
    begin_round();
    for (auto& [name, each] : followed_) {
      Table& table = *each.table;
      if (!table.is_ready()) continue;
      guarded(table, [&] {
        begin_pass(each, true);
        while (each.pass) {
          check_stop(context_.stop);
          read_page(each);
        }
        table.progress.polled_at = wall_clock();
        if (!table.has_fresh_scan()) sweep_if_due(table, context_.builder, each.terms.needs_sweep);
      });
    }
  }

  std::optional<ReadTerms> begin_read(Table& table) override {
    Followed& each = followed_.at(table.plan.name);
    if (table.is_scan_ahead() && waits_for_first(each)) {
      if (wall_clock() - round_began_ >= std::chrono::microseconds(kLookAgainAfter).count() ||
          round_began_ < each.started_at)
        begin_round();
      if (has_settled(each)) {
        each.state.candidate.reset();
        save(each);
        context_.builder.flush();
      } else if (std::chrono::microseconds(wall_clock() - each.started_at) < kFirstScanPatience &&
                 each.terms.first_settling < kFirstScanPatience) {
        return std::nullopt;
      }
    }
    each.cursor_column->forget_reports();
    return ReadTerms();
  }

  void before_chunk(Table& table) override { followed_.at(table.plan.name).cursor_column->forget_reports(); }

 private:
  struct Pass {
    bool is_whole = false;  // It began at the final value.
    bool confirms = false;  // It began after the candidate had settled.
    std::size_t rows = 0;
  };
  struct Followed {
    Table* table = nullptr;
    std::unique_ptr<CursorColumn> cursor_column;
    CursorColumn::Terms terms;
    State state;
    std::string saved;
    Instant started_at = 0;
    std::optional<Pass> pass;
    std::size_t window_rows = 0;
    Clock::time_point locked_until;
    bool knows_server = false;  // Whether its reach was held against the server as that runs now.
  };

  static std::string metadata_key(const Table& table) {
    return fmt::format("cursor/{}", table.schema->table_id);
  }
  static bool waits_for_first(const Followed& each) {
    return each.state.candidate && each.state.candidate->is_first;
  }

  void adopt(Followed& each) {
    Table& table = *each.table;
    if (!each.cursor_column) {
      each.saved = context_.stream.metadata(metadata_key(table)).value_or("");
      each.state = decode_record<State>(each.saved);
      if (each.state.candidate && !activity_->has_lasting_names()) each.state.candidate->fence = {};
    }
    std::unique_ptr<CursorColumn> cursor_column = open_column_(context_, *activity_, table, is_blind_);
    each.terms = cursor_column->terms();
    const std::string basis =
        fmt::format("{} {} {}", table.plan.strategy(), table.schema->id, each.terms.basis);
    if (!each.cursor_column || basis != each.state.basis) each.cursor_column = std::move(cursor_column);
    if (basis != each.state.basis) {
      each.state = {.basis = basis, .token = random_id()};
      start_afresh(each);
    }
    table.attachment = each.state.token;
  }

  void start_afresh(Followed& each) {
    each.pass.reset();
    each.state.reach = each.cursor_column->start();
    each.state.candidate = {
        .value = each.state.reach.final, .ripe_at = from_now(each.terms.first_settling), .is_first = true};
    each.started_at = wall_clock();
    save_server_start(each);
    save(each);
  }

  void save(Followed& each) {
    std::string now = encode_record(each.state);
    if (now != each.saved) context_.builder.batch().set_metadata(metadata_key(*each.table), now);
    each.saved = std::move(now);
  }

  void guarded(Table& table, const std::function<void()>& step) {
    try {
      step();
    } catch (const Error& error) {
      table.fail(error);
    }
    context_.builder.flush();
  }

  // All tables of a round share one look at the open work.
  void begin_round() {
    round_began_ = wall_clock();
    has_looked_ = false;
  }

  bool has_settled(Followed& each) {
    std::optional<Candidate>& candidate = each.state.candidate;
    if (!candidate || candidate->ripe_at > round_began_) return false;
    if (is_blind_ || !each.terms.needs_fence) return true;
    if (!has_looked_) {
      has_looked_ = true;
      open_work_ = activity_->open_work();
    }
    return open_work_ && candidate->fence.look(*open_work_);
  }

  void poll_table(Followed& each) {
    if (each.cursor_column->is_locked()) {
      each.locked_until = Clock::now() + (2 * kLookAgainAfter);
      return;
    }
    if (!each.pass) begin_pass(each, each.table->is_urgent() || each.window_rows <= kSmallWindowRows);
    read_page(each);
    if (each.pass) return;
    finish_poll(*each.table, context_.builder);
    sweep_if_due(*each.table, context_.builder, each.terms.needs_sweep);
  }

  static std::string server_key(const Table& table) {
    return fmt::format("cursor_server/{}", table.schema->table_id);
  }

  // The newest changes may also be gone because the application has deleted them. So that counts only after a
  // new start of the server, without which there is no restore.
  bool seems_restored(const Followed& each) {
    const auto stored = parse_number<Instant>(context_.stream.metadata(server_key(*each.table)).value_or(""));
    return stored && stored != server_start_ && !each.cursor_column->has_newest(each.state.reach);
  }

  void save_server_start(Followed& each) {
    each.knows_server = true;
    if (server_start_ != 0)
      context_.builder.batch().set_metadata(server_key(*each.table),
                                            std::to_string(server_start_.value_or(0)));
  }

  void begin_pass(Followed& each, bool wants_whole) {
    if ((!each.knows_server && seems_restored(each)) || each.cursor_column->is_broken(each.state.reach)) {
      start_afresh(each);
      each.table->count_gap(context_, context_.stream);
      each.table->request_rescan(context_.builder, Deletes::kGuarded);
    }
    if (!each.knows_server) save_server_start(each);
    const bool confirms = has_settled(each);
    each.pass = {.is_whole = wants_whole || confirms, .confirms = confirms};
    each.cursor_column->begin_pass(wants_whole || confirms ? each.state.reach.final : each.state.reach.seen);
  }

  // A pass that fails begins anew.
  void read_page(Followed& each) {
    Pass pass = std::exchange(each.pass, std::nullopt).value_or(Pass{});
    Reach reach = each.state.reach;
    const CursorColumn::Step step = each.cursor_column->read_page(reach);
    each.state.reach = reach;
    pass.rows += step.rows;
    if (step.is_last) {
      end_pass(each, pass);
    } else {
      each.pass = pass;
    }
    save(each);
    context_.builder.flush();
    each.table->recover();
  }

  void end_pass(Followed& each, const Pass& pass) {
    Reach& reach = each.state.reach;
    std::optional<Candidate>& candidate = each.state.candidate;
    each.window_rows = pass.is_whole ? pass.rows : each.window_rows + pass.rows;
    if (candidate && pass.confirms) {
      if (candidate->is_first && !each.table->is_scan_ahead())
        each.table->request_rescan(context_.builder, Deletes::kGuarded);
      reach.final = std::max(reach.final, candidate->value);
    }
    if (candidate && candidate->value <= reach.final && (pass.confirms || !candidate->is_first))
      candidate.reset();
    if (!candidate && reach.seen > reach.final)
      candidate = {.value = reach.seen, .ripe_at = from_now(each.terms.settling)};
  }

  const Context& context_;
  OpenCursorColumn open_column_;
  std::unique_ptr<db::Activity> activity_;
  bool is_blind_ = false;
  std::optional<Instant> server_start_;  // A new start ends our connection, and this object with it.
  std::map<TableName, Followed> followed_;

  Instant round_began_ = 0;
  bool has_looked_ = false;
  std::optional<db::OpenWork> open_work_;
};

}  // namespace

std::unique_ptr<Strategy> open_cursor(const Context& context, OpenCursorColumn open_column) {
  return std::make_unique<Cursor>(context, open_column);
}

void explain_column(const SourceContext& context, Plan& plan, const db::TableInfo& table,
                    const db::ColumnInfo& column, const db::CursorFacts& facts,
                    const std::string& blind_spot) {
  if (!facts.indexed && table.kind != db::TableKind::kView) {
    plan.notes.push_back(fmt::format(
        "no index starts with {}, so each poll reads all of {}; CREATE INDEX {} ON {} ({})", column.name,
        table.name.text(), context.database.quote(fmt::format("{}_{}", table.name.table, column.name)),
        context.database.quote_table(table.name), context.database.quote(column.name)));
  }
  if (!blind_spot.empty())
    plan.notes.push_back("a commit that is later than overlap is found only by sweep_every, because " +
                         blind_spot);
}

}  // namespace tailrace::capture::cursor
