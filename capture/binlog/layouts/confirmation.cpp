#include "capture/binlog/layouts/confirmation.h"

#include <algorithm>

#include "capture/binlog/layouts/replay.h"
#include "capture/plan.h"

namespace tailrace::capture::binlog {
namespace {

using Verdict = Confirmation::Verdict;

// What the statements between a table map and a reading of the catalog have made of its table.
struct LaterDdl {
  Layouts successors;  // The table, under whatever name, and its copies.
  bool is_changed = false;
  bool has_raced = false;  // The reading may or may not show a statement.
};

class Confirmer {
 public:
  Confirmer(const TableName& table, const Layout& layout, const MapOrigin& origin, db::mysql::Mysql& database)
      : table_(table), layout_(layout), origin_(origin), database_(database) {}

  // Nothing if a statement got in the way.
  std::optional<Verdict> judge(const CatalogReading& reading, const ReadAhead& read_ahead) {
    if (layout_.is_complete() && is_shown_by_catalog(layout_, table_, reading)) return Verdict::kConfirmed;
    const DdlByPosition* const statements = read_ahead();
    if (statements == nullptr) return Verdict::kRefuted;
    const LaterDdl later = follow_later_ddl(*statements, reading);
    if (later.has_raced) return std::nullopt;
    if (!later.is_changed && reading.layouts.contains(table_))
      return is_shown_by_catalog(layout_, table_, reading) ? Verdict::kReplaced : Verdict::kRefuted;
    if (!layout_.is_known()) return Verdict::kRefuted;
    if (later.successors.empty()) return Verdict::kNoTrace;
    const auto& [name, successor] =
        later.successors.contains(table_) ? *later.successors.find(table_) : *later.successors.begin();
    if (name == table_)
      return is_shown_by_catalog(successor, name, reading) ? Verdict::kConsistent : Verdict::kRefuted;
    return judge_by_other_name(name, successor, read_ahead);
  }

 private:
  // Every ALTER moves the table's time in the catalog. So an ALTER and its reverse show, even if neither was
  // logged. They do no harm if both came before the table map.
  [[nodiscard]] bool is_shown_by_catalog(const Layout& layout, const TableName& name,
                                         const CatalogReading& reading) const {
    const auto shown = reading.layouts.find(name);
    return shown != reading.layouts.end() && (!layout.is_known() || layout.agrees_with(shown->second)) &&
           shown->second.changed_at <= std::max(layout.changed_at, origin_.seconds - 1);
  }

  std::optional<Verdict> judge_by_other_name(const TableName& name, const Layout& successor,
                                             const ReadAhead& read_ahead) {
    const CatalogReading reading = CatalogReading::take(database_, {name});
    if (is_shown_by_catalog(successor, name, reading)) return Verdict::kConsistent;
    const DdlByPosition* const statements = read_ahead();
    if (statements == nullptr) return Verdict::kRefuted;
    const LaterDdl later = follow_later_ddl(*statements, reading);
    const auto now = later.successors.find(name);
    if (later.has_raced || now == later.successors.end() || now->second.changed_at != successor.changed_at ||
        !now->second.agrees_with(successor))
      return std::nullopt;
    return reading.layouts.empty() ? Verdict::kNoTrace : Verdict::kRefuted;
  }

  [[nodiscard]] LaterDdl follow_later_ddl(const DdlByPosition& statements,
                                          const CatalogReading& reading) const {
    LaterDdl later{.successors = {{table_, layout_}}};
    for (auto each = statements.lower_bound(origin_.at); each != statements.end(); ++each) {
      for (const Ddl& part : each->second)
        follow(resolved(part, database_), each->first < reading.from, later);
    }
    return later;
  }

  void follow(const Ddl& ddl, bool is_before_reading, LaterDdl& later) const {
    const auto is_concerned = [&](const auto& successor) { return ddl.concerns(successor.first); };
    if (!ddl.concerns(table_) && std::ranges::none_of(later.successors, is_concerned)) return;
    if (!is_before_reading) {
      later.has_raced = true;
      return;
    }
    later.is_changed = true;
    replay(ddl, later.successors);
    if (ddl.action == Ddl::Action::kCreate && !ddl.is_conditional) later.successors.erase(ddl.table);
    std::erase_if(later.successors, [](const auto& successor) { return !successor.second.is_known(); });
  }

  const TableName& table_;
  const Layout& layout_;
  const MapOrigin& origin_;
  db::mysql::Mysql& database_;
};

}  // namespace

Confirmation Confirmation::of(const TableName& table, const Layout& layout, const MapOrigin& origin,
                              db::mysql::Mysql& database, const ReadAhead& read_ahead) {
  constexpr int kMostReadings = 10;
  Confirmer confirmer(table, layout, origin, database);
  Confirmation result;
  // The catalog and the log do not show a statement at the same instant, so one refutation is not enough.
  for (int readings = 0, refutations = 0; readings < kMostReadings && refutations < 2; ++readings) {
    if (readings > 0) static_cast<void>(is_there_after_all(database, table));  // It waits for the statement.
    result.reading = CatalogReading::take(database, {table});
    const std::optional<Verdict> verdict = confirmer.judge(result.reading, read_ahead);
    result.verdict = verdict.value_or(Verdict::kRefuted);
    if (result.verdict != Verdict::kRefuted) break;
    if (verdict) ++refutations;
  }
  return result;
}

Ddl resolved(Ddl ddl, const db::mysql::Mysql& database) {
  ddl.table = database.resolve(ddl.table);
  if (!ddl.from.table.empty()) ddl.from = database.resolve(ddl.from);
  return ddl;
}

}  // namespace tailrace::capture::binlog
