#include "cli/commands/advice.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"
#include "capture/strategy.h"
#include "model/json.h"

namespace tailrace::cli {
namespace {

struct Choice {
  std::string_view strategy;
  std::string_view merit;
};
// The best comes first.
constexpr std::array kExactChoices = {
    Choice{"wal", "Read from the server's log: every change, in whole transactions, at the least cost."},
    Choice{"binlog", "Read from the server's log: every change, in whole transactions, at the least cost."},
    Choice{"trigger", "Triggers note the keys that change, at the cost of one more insert for each write."}};

std::string entry_for(const std::string& name, std::string_view strategy) {
  return fmt::format("[[tables]]\nname = {}\ncapture = \"{}\"\n", toml_literal(name), strategy);
}

// A column that by its name is set at each change. Without an index, a poll would cost as much as a compare.
std::string stamp_column(db::Activity& activity, const db::TableInfo& table) {
  for (const db::ColumnInfo& column : table.columns) {
    const std::string name = lower_case(column.name);
    const auto is_in_name = [&](const char* word) { return name.find(word) != std::string::npos; };
    const bool is_time = column.type.kind == Kind::kTimestamp || column.type.kind == Kind::kTimestampTz ||
                         name.ends_with("_at");
    if (is_time && std::ranges::any_of(std::array{"update", "modif", "change"}, is_in_name) &&
        activity.cursor_facts(table, column).indexed)
      return column.name;
  }
  return {};
}

class Adviser {
 public:
  Adviser(const std::string& pattern, db::Database& database, const TryEntries& try_entries)
      : pattern_(pattern), database_(database), try_entries_(try_entries) {}

  SourceAdvice run(const std::string& engine) {
    for (const capture::Plan& plan : try_entries_(entry_for(pattern_, "reload"))) start(plan);
    for (const Choice& choice : kExactChoices) {
      const auto kind = std::ranges::find(capture::strategies(), choice.strategy,
                                          [](const auto& each) { return each.spec.name; });
      if (kind->serves(engine) && !open_.empty()) offer(choice, entry_for(pattern_, choice.strategy));
    }
    offer_stamps();
    for (auto& [name, advice] : tables_) {
      if (open_.contains(name))
        choose(advice, {"compare",
                        "The whole table is read and compared, each minute unless `every` says otherwise."});
      source_advice_.tables.push_back(std::move(advice));
    }
    return std::move(source_advice_);
  }

 private:
  static void choose(Advice& advice, const Choice& choice) {
    advice.capture = choice.strategy;
    advice.comments.emplace(advice.comments.begin(), choice.merit);
  }

  static std::string reason(std::string_view start, const Error& error) {
    return fmt::format(
        "{}: {}.{}", start, error.what(),
        error.hint().empty()
            ? ""
            : "\n  To allow it: " + error.hint().substr(0, error.hint().find("; or use capture")));
  }

  void start(const capture::Plan& plan) {
    if (plan.info.columns.empty() && plan.problem) throw plan.problem->within("table " + plan.name.text());
    Advice& advice = tables_[plan.name] = {.name = plan.info.in_default_space &&
                                                           plan.name.table.find('.') == std::string::npos
                                                       ? plan.name.table
                                                       : plan.name.text()};
    if (plan.problem) {
      advice.comments.push_back(reason("Left out", *plan.problem));
    } else if (plan.schema.key.empty()) {
      choose(advice, {"reload",
                      "It has no key, so its target is replaced, each hour unless `every` says otherwise."});
    } else {
      open_[plan.name] = plan.info;
    }
  }

  void offer(const Choice& choice, const std::string& entries) {
    const std::string start = fmt::format("Not {}", choice.strategy);
    try {
      for (const capture::Plan& plan : try_entries_(entries)) {
        if (!open_.contains(plan.name)) continue;
        Advice& advice = tables_.at(plan.name);
        if (plan.problem) {
          advice.comments.push_back(reason(start, *plan.problem));
          continue;
        }
        choose(advice, choice);
        if (plan.options.has("timestamp_column"))
          advice.options.push_back("timestamp_column = " +
                                   toml_literal(plan.options.text("timestamp_column")));
        for (const std::string& note : plan.notes) advice.comments.push_back("Note: " + note + ".");
        open_.erase(plan.name);
      }
    } catch (const Error& error) {
      if (error.fault() == Fault::kTransient) throw;
      source_advice_.comments.push_back(reason(fmt::format("No table can use {}", choice.strategy), error));
    }
  }

  void offer_stamps() {
    const std::unique_ptr<db::Activity> activity = database_.activity();
    std::string entries;
    for (const auto& [name, table] : open_) {
      Advice& advice = tables_.at(name);
      if (const std::string column = stamp_column(*activity, table); column.empty()) {
        advice.comments.emplace_back("Not timestamp: no indexed column is named like updated_at.");
      } else {
        entries += fmt::format("{}timestamp_column = {}\n", entry_for(advice.name, "timestamp"),
                               toml_literal(column));
      }
    }
    if (!entries.empty())
      offer({"timestamp", "Polled by a column that each write must set. An hourly sweep finds the deletes."},
            entries);
  }

  const std::string& pattern_;
  db::Database& database_;
  const TryEntries& try_entries_;
  SourceAdvice source_advice_;
  std::map<TableName, Advice> tables_;
  std::map<TableName, db::TableInfo> open_;  // Those that have no strategy yet.
};

}  // namespace

SourceAdvice advise(const std::string& pattern, const std::string& engine, db::Database& database,
                    const TryEntries& try_entries) {
  return Adviser(pattern, database, try_entries).run(engine);
}

std::string toml_literal(std::string_view text) {
  std::string out;
  for (const char each : json_string(text)) {
    if (each == '{' && out.ends_with('$')) out += '$';
    out += each == '\x7f' ? std::string("\\u007F") : std::string(1, each);
  }
  return out;
}

}  // namespace tailrace::cli
