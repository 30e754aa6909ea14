#include "jobs/history/run_lines.h"

#include <algorithm>

namespace tailrace::jobs {
namespace {

Words with_variables(Words words, const config::Variables& variables) {
  for (const auto& [name, value] : variables) words.insert(words.end(), {name, value});
  return words;
}

config::Variables take_variables(WordReader& line) {
  config::Variables variables;
  while (!line.done()) {
    const std::string name = line.text();
    variables[name] = line.text();
  }
  return variables;
}

State take_state(WordReader& line) {
  return state_named(line.text()).value();  // NOLINT(bugprone-unchecked-optional-access): as WordReader.
}

Start& current_start(Run& run) { return run.starts.at(run.starts.size() - 1); }

void note_time(Run& run, Instant time) {
  Start& start = current_start(run);
  if (start.started == 0) start.started = time;  // For a resume that has no `by` line.
  start.last_seen = std::max(start.last_seen, time);
}

void interrupt_entries(Run& run) {
  for (auto& [path, record] : run.entries) {
    if (record.state == State::kRunning) record.state = State::kInterrupted;
  }
  for (auto& [path, attempts] : run.attempts) {
    if (attempts.back().state == State::kRunning) attempts.back().state = State::kInterrupted;
  }
}

Words graph_line(const Graph& graph) {
  Words words = {"graph"};
  for (const PlanEntry& entry : graph) {
    words.insert(words.end(),
                 {entry.name, entry.kind, std::to_string(entry.priority), std::to_string(entry.hops.size())});
    for (const auto& [from, on] : entry.hops) words.insert(words.end(), {from, on});
  }
  return words;
}

Graph take_graph(WordReader& line) {
  Graph graph;
  while (!line.done()) {
    PlanEntry& entry = graph.emplace_back(PlanEntry{line.text(), line.text(), line.number<std::size_t>()});
    for (auto left = line.number<std::size_t>(); left > 0; --left)
      entry.hops.push_back({line.text(), line.text()});
  }
  return graph;
}

// A parameter that has been declared a secret since is one in the earlier starts too.
void withhold(Run& run, const std::string& name) {
  for (Start& start : run.starts) {
    if (start.parameters.given.erase(name) > 0) start.parameters.withheld.push_back(name);
  }
}

void take_start(WordReader& line, Run& run) {
  interrupt(run);
  run.state = State::kRunning;
  run.ended = 0;
  run.error.clear();
  run.started = line.number<Instant>();
  run.cause = line.text();
  run.file = line.text();
  Start start{.mode = run.latest().mode};
  if (run.starts.empty()) start = {.started = run.started, .last_seen = run.started, .cause = run.cause};
  const std::string withheld = line.text();
  for (const std::string_view name : split(withheld, '\n')) {
    if (!name.empty()) withhold(run, start.parameters.withheld.emplace_back(name));
  }
  start.parameters.given = take_variables(line);
  run.starts.push_back(std::move(start));
}

void take_starter(WordReader& line, Run& run) {
  note_time(run, line.number<Instant>());
  current_start(run).cause = line.text();
  current_start(run).user = line.text();
}

// An attempt has a line when it begins, one after each row, and one when it ends.
void take_entry(WordReader& line, Run& run) {
  const std::string path = line.text();
  const EntryRun& record = run.entries[path] = {take_state(line),
                                                line.number<Instant>(),
                                                line.number<Instant>(),
                                                line.number<std::uint64_t>(),
                                                line.number<std::uint64_t>(),
                                                parse_number<std::uint64_t>(line.text()),
                                                line.number<std::uint64_t>(),
                                                line.text(),
                                                line.text(),
                                                take_variables(line)};
  if (record.attempts == 0) return;
  note_time(run, record.started);
  note_time(run, record.ended);
  std::vector<AttemptRecord>& attempts = run.attempts[path];
  if (attempts.empty() || attempts.back().state != State::kRunning)
    attempts.push_back({.start = run.starts.size() - 1, .started = record.started});
  AttemptRecord& attempt = attempts.back();
  attempt.state = record.state;
  attempt.ended = record.ended;
  attempt.count = record.count;
  attempt.error = record.error;
}

void take_steps(WordReader& line, Run& run) {
  std::vector<StepCounts>& steps = run.attempts.at(line.text()).back().steps;
  steps.clear();
  while (!line.done())
    steps.push_back({line.text(), line.text(), line.text(), line.number<std::uint64_t>(),
                     line.number<std::uint64_t>(), line.number<std::uint64_t>()});
}

// The attempts stay on record.
void take_forget(WordReader& line, Run& run) {
  const std::string path = line.text();
  run.entries.erase(path);
  run.entries.erase(run.entries.lower_bound(path + '/'), run.entries.lower_bound(path + char{'/' + 1}));
}

void take_outcome(WordReader& line, Run& run) {
  take_run_state(line, run);
  note_time(run, run.ended);
  Start& start = current_start(run);
  start.state = run.state;
  start.ended = run.ended;
  start.error = run.error;
  interrupt_entries(run);
}

}  // namespace

std::vector<Words> start_lines(const Run& run, const Start& start) {
  std::vector<Words> lines = {with_variables({"start", std::to_string(run.started), run.cause, run.file,
                                              join(start.parameters.withheld, "\n")},
                                             start.parameters.given),
                              {"by", std::to_string(start.started), start.cause, start.user}};
  if (start.mode != run.latest().mode) lines.push_back({"mode", start.mode});
  if (!start.graph.empty()) lines.push_back(graph_line(start.graph));
  lines.push_back(state_line(State::kRunning, 0, ""));
  return lines;
}

Words entry_line(const std::string& path, const EntryRun& record) {
  return with_variables({"entry", path, std::string(state_name(record.state)), std::to_string(record.started),
                         std::to_string(record.ended), std::to_string(record.attempts),
                         std::to_string(record.count), record.rows ? std::to_string(*record.rows) : "",
                         std::to_string(record.rows_done), record.error, record.identity},
                        record.set);
}

Words steps_line(const std::string& path, const std::vector<StepCounts>& steps) {
  Words words = {"steps", path};
  for (const StepCounts& step : steps)
    words.insert(words.end(), {step.name, step.kind, step.from, std::to_string(step.in),
                               std::to_string(step.out), std::to_string(step.errors)});
  return words;
}

Words forget_line(const std::string& path) { return {"forget", path}; }

Words alive_line(Instant time) { return {"alive", std::to_string(time)}; }

Words state_line(State state, Instant time, const std::string& error) {
  return {"state", std::string(state_name(state)), std::to_string(time), error};
}

void apply_line(WordReader& line, Run& run) {
  const std::string what = line.text();
  if (what == "start") {
    take_start(line, run);
  } else if (what == "by") {
    take_starter(line, run);
  } else if (what == "mode") {
    current_start(run).mode = line.text();
  } else if (what == "graph") {
    current_start(run).graph = take_graph(line);
  } else if (what == "entry") {
    take_entry(line, run);
  } else if (what == "steps") {
    take_steps(line, run);
  } else if (what == "forget") {
    take_forget(line, run);
  } else if (what == "alive") {
    note_time(run, line.number<Instant>());
  } else {
    take_outcome(line, run);
  }
}

void take_run_state(WordReader& line, Run& run) {
  run.state = take_state(line);
  run.ended = line.number<Instant>();
  run.error = line.text();
}

void interrupt(Run& run) {
  if (run.state == State::kRunning) run.state = State::kInterrupted;
  if (!run.starts.empty()) run.starts.back().state = run.state;
  interrupt_entries(run);
}

}  // namespace tailrace::jobs
