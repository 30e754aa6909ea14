#include "jobs/reports.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <span>

#include "base/text.h"
#include "jobs/plans.h"
#include "model/json.h"

namespace tailrace::jobs {
namespace {

using ReportRows = std::vector<std::vector<std::string>>;

std::string time_cell(Instant instant) {
  return instant == 0 ? "-" : instant_text(instant).substr(0, 19) + "Z";
}

Json time_json(Instant instant) { return instant == 0 ? Json() : Json(instant_text(instant)); }

JsonObject timing_members(Instant started, Instant ended, double seconds) {
  return {{"started", time_json(started)}, {"ended", time_json(ended)}, {"seconds", Json::fixed(seconds, 6)}};
}

std::string seconds_cell(double seconds) { return fmt::format("{:.2f}", seconds); }

std::string text_cell(const std::string& text) {
  return text.empty() ? "-" : std::string(split(text, '\n')[0]);
}

std::string start_name(std::size_t place) { return place == 0 ? "start" : fmt::format("resume {}", place); }

struct EntryReport {
  std::string path;
  EntryRun record;
  std::span<const AttemptRecord> attempts;
  double seconds = 0;

  [[nodiscard]] Instant first_started() const { return attempts.empty() ? 0 : attempts.front().started; }
  // It has run, but its hops were not taken the next time, as happens to an alarm once the fault is mended.
  [[nodiscard]] bool ran_earlier() const { return record.attempts == 0 && !attempts.empty(); }
  // Whether its row in the table of entries leaves out anything of its attempts.
  [[nodiscard]] bool has_more() const { return attempts.size() > 1 || ran_earlier(); }
};

// Those that have not started come last.
std::vector<EntryReport> by_start(const Run& run) {
  std::map<std::string, EntryReport> by_path;
  for (const auto& [path, attempts] : run.attempts) {
    // A resume may have made it run again and not reached it. Then its last attempt is all that is known.
    const AttemptRecord& last = attempts.back();
    EntryReport& report = by_path[path] = {.record = {.state = last.state,
                                                      .started = last.started,
                                                      .ended = last.ended,
                                                      .attempts = attempts.size(),
                                                      .count = last.count,
                                                      .error = last.error},
                                           .attempts = attempts};
    for (const AttemptRecord& attempt : attempts) report.seconds += run.seconds(attempt);
  }
  for (const auto& [path, record] : run.entries) by_path[path].record = record;
  std::vector<EntryReport> all;
  for (auto& [path, report] : by_path) all.emplace_back(std::move(report)).path = path;
  std::ranges::stable_sort(all, {}, [](const EntryReport& each) {
    return std::pair(each.attempts.empty(), each.first_started());
  });
  return all;
}

std::string entries_table(const std::vector<EntryReport>& entries) {
  ReportRows rows = {{"entry", "state", "started", "seconds", "attempts", "count"}};
  for (const EntryReport& each : entries) {
    std::string state(state_name(each.record.state));
    if (each.ran_earlier()) state = fmt::format("{}, then {}", state_name(each.attempts.back().state), state);
    rows.push_back({each.path, state, time_cell(each.first_started()),
                    each.attempts.empty() ? "-" : seconds_cell(each.seconds),
                    std::to_string(each.attempts.size()),
                    std::to_string(each.attempts.empty() ? 0 : each.attempts.back().count)});
  }
  return format_table(rows);
}

std::string errors_text(const Run& run, const std::vector<EntryReport>& entries) {
  std::string errors;
  for (const EntryReport& each : entries) {
    if (!each.record.error.empty()) errors += fmt::format("\n{}: {}\n", each.path, each.record.error);
  }
  return errors.empty() && !run.error.empty() ? "\n" + run.error + "\n" : errors;
}

std::string parameters_cell(const Parameters& parameters) {
  std::vector<std::string> all;
  for (const auto& [name, value] : parameters.given) all.push_back(name + "=" + json_string(value));
  for (const std::string& name : parameters.withheld) all.push_back(name + "=***");
  return text_cell(join(all, " "));
}

std::string starts_table(const Run& run) {
  ReportRows rows = {{"part", "state", "started", "seconds", "by", "parameters", "error"}};
  for (const Start& start : run.starts)
    rows.push_back({start_name(rows.size() - 1), std::string(state_name(start.state)),
                    time_cell(start.started), seconds_cell(seconds_of(start)),
                    text_cell(start.cause) + (start.user.empty() ? "" : " of " + start.user),
                    parameters_cell(start.parameters), text_cell(start.error)});
  rows.push_back({"in all", std::string(state_name(run.state)), time_cell(run.started),
                  seconds_cell(run.seconds()), "-", "-", "-"});
  if (run.starts.size() == 1) rows.pop_back();
  return "\n" + format_table(rows);
}

// The errors follow the table, as they may have many lines.
std::string attempts_table(const Run& run, const std::vector<EntryReport>& entries) {
  ReportRows rows = {{"entry", "attempt", "part", "state", "started", "seconds", "count"}};
  std::string errors;
  for (const EntryReport& each : entries) {
    for (std::size_t at = 0; each.has_more() && at < each.attempts.size(); ++at) {
      const AttemptRecord& attempt = each.attempts[at];
      rows.push_back({each.path, std::to_string(at + 1), start_name(attempt.start),
                      std::string(state_name(attempt.state)), time_cell(attempt.started),
                      seconds_cell(run.seconds(attempt)), std::to_string(attempt.count)});
      const bool is_current = at + 1 == each.attempts.size() && !each.ran_earlier();
      if (!attempt.error.empty() && !is_current)
        errors += fmt::format("\n{}, attempt {}: {}\n", each.path, at + 1, attempt.error);
    }
  }
  return rows.size() == 1 ? "" : "\n" + format_table(rows) + errors;
}

Json parameters_json(const Parameters& parameters) {
  JsonObject all;
  for (const auto& [name, value] : parameters.given) all.add(name, value);
  for (const std::string& name : parameters.withheld) all.add(name, Json());
  return all;
}

Json starts_json(const Run& run, bool with_graphs) {
  std::vector<Json> objects;
  for (const Start& start : run.starts) {
    JsonObject object{{"start", objects.size() + 1},
                      {"state", state_name(start.state)},
                      {"cause", Json::text_or_null(start.cause)},
                      {"user", Json::text_or_null(start.user)}};
    object.add(timing_members(start.started, start.ended, seconds_of(start)))
        .add({{"mode", Json::text_or_null(start.mode)},
              {"error", Json::text_or_null(start.error)},
              {"parameters", parameters_json(start.parameters)}});
    if (with_graphs) object.add("graph", start.graph.empty() ? Json() : graph_json(start.graph));
    objects.emplace_back(object);
  }
  return Json::array(objects);
}

Json attempt_json(const Run& run, const AttemptRecord& attempt) {
  return JsonObject{{"start", attempt.start + 1}, {"state", state_name(attempt.state)}}
      .add(timing_members(attempt.started, attempt.ended, run.seconds(attempt)))
      .add({{"count", attempt.count},
            {"error", Json::text_or_null(attempt.error)},
            {"steps", steps_json(attempt.steps)}});
}

Json entry_json(const Run& run, const EntryReport& entry) {
  const EntryRun& record = entry.record;
  return JsonObject{{"entry", entry.path}, {"state", state_name(record.state)}}
      .add(timing_members(record.started, record.ended, entry.seconds))
      .add({{"attempts", entry.attempts.size()},
            {"count", record.count},
            {"rows", record.rows},
            {"error", Json::text_or_null(record.error)},
            {"steps", entry.attempts.empty() ? Json::array({}) : steps_json(entry.attempts.back().steps)},
            {"history", Json::array_of(entry.attempts, std::bind_front(attempt_json, std::cref(run)))}});
}

}  // namespace

std::string format_entries(const Run& run) {
  const std::vector<EntryReport> entries = by_start(run);
  return entries_table(entries) + errors_text(run, entries);
}

std::string format_run(const Run& run) {
  const std::vector<EntryReport> entries = by_start(run);
  return entries_table(entries) + starts_table(run) + attempts_table(run, entries) +
         errors_text(run, entries);
}

std::string format_graphs(const Run& run) {
  std::string text;
  for (std::size_t at = 0; at < run.starts.size(); ++at) {
    const Graph& graph = run.starts[at].graph;
    if (!graph.empty() && (at == 0 || graph != run.starts[at - 1].graph))
      text +=
          fmt::format("\nthe graph at {}:\n{}", at == 0 ? "the start" : start_name(at), format_graph(graph));
  }
  return text;
}

std::string format_runs(const std::vector<Run>& runs) {
  ReportRows rows = {{"run", "state", "cause", "started", "seconds", "resumes", "error"}};
  for (const Run& run : runs)
    rows.push_back({std::to_string(run.number), std::string(state_name(run.state)), run.cause,
                    time_cell(run.started), seconds_cell(run.seconds()),
                    std::to_string(std::max<std::size_t>(run.starts.size(), 1) - 1), text_cell(run.error)});
  return format_table(rows);
}

Json run_as_json(const Run& run, bool with_entries) {
  JsonObject object{{"run", run.number}, {"state", state_name(run.state)}, {"cause", run.cause}};
  object.add(timing_members(run.started, run.ended, run.seconds()))
      .add({{"error", Json::text_or_null(run.error)},
            {"parameters", parameters_json(run.latest().parameters)},
            {"starts", starts_json(run, with_entries)}});
  if (!with_entries) return object;
  std::vector<Json> entries;
  for (const EntryReport& entry : by_start(run)) entries.push_back(entry_json(run, entry));
  object.add("entries", Json::array(entries, "\n ", "\n "));
  return object;
}

}  // namespace tailrace::jobs
