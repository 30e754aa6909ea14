#include "jobs/history/journal.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "jobs/history/run_lines.h"

namespace tailrace::jobs {

Journal::Journal(History history, const Run& run, const Start& start)
    : history_(std::move(history)),
      number_(run.number == 0 ? history_.last_number() + 1 : run.number),
      started_(run.started) {
  if (run.number == 0) write_lines(history_.run_file(number_), start_lines(run, start));
  run_ = history_.read_as_written(number_, size_);
  file_ = Descriptor::open(history_.run_file(number_), O_WRONLY | O_APPEND);
  if (ftruncate(file_.get(), static_cast<off_t>(size_)) != 0)
    throw os_error("cut " + history_.run_file(number_).string());
  if (run.number == 0) return;
  for (const Words& line : start_lines(run_, start)) append(line);
}

Run Journal::run() const {
  const std::scoped_lock lock(mutex_);
  return run_;
}

std::optional<EntryRun> Journal::find(const std::string& path) const {
  const std::scoped_lock lock(mutex_);
  const auto found = run_.entries.find(path);
  return found == run_.entries.end() ? std::nullopt : std::optional(found->second);
}

void Journal::note(const std::string& path, const EntryRun& record) { append(entry_line(path, record)); }

void Journal::note(const std::string& path, const std::vector<StepCounts>& steps) {
  append(steps_line(path, steps));
}

void Journal::forget(const std::string& path) { append(forget_line(path)); }

// Each note adds a line, so they grow rarer as the run goes on.
void Journal::note_alive() {
  const Instant now = wall_clock();
  {
    const std::scoped_lock lock(mutex_);
    const Start& start = run_.latest();
    if (now - start.last_seen < std::max<Instant>(kMicrosPerSecond, (now - start.started) / 50)) return;
  }
  append(alive_line(now));
}

void Journal::sync() const { file_.sync(history_.run_file(number_).string()); }

void Journal::end(State state, const std::string& error) {
  append(state_line(state, wall_clock(), error));
  sync();
  if (state == State::kSucceeded) remove_all(history_.results_folder(number_));
}

// On a full disk, a later line must not follow half of this one.
void Journal::append(const Words& line) {
  const std::string encoded = encode_line(line);
  const std::scoped_lock lock(mutex_);
  try {
    file_.write(encoded, history_.run_file(number_).string());
  } catch (const Error&) {
    if (ftruncate(file_.get(), static_cast<off_t>(size_)) != 0) file_ = Descriptor();
    throw;
  }
  size_ += encoded.size();
  WordReader reader(line);
  apply_line(reader, run_);
}

std::filesystem::path Journal::rows_file(const std::string& path) const {
  return history_.results_folder(number_) / digest(path);
}

void Journal::save_rows(const std::string& path, const flows::Rows& rows) const {
  Words line = {std::to_string(rows.count), rows.bytes};
  for (const auto& [name, type] : rows.fields)
    line.insert(line.end(), {name, std::to_string(static_cast<int>(type.kind)), std::to_string(type.size),
                             std::to_string(type.scale)});
  write_lines(rows_file(path), {line});
}

flows::Rows Journal::rows(const std::string& path) const {
  std::optional<flows::Rows> found;
  read_lines(rows_file(path), [&](WordReader& line) {
    flows::Rows& rows = found.emplace(flows::Rows{{}, line.number<std::uint64_t>(), line.text()});
    while (!line.done())
      rows.fields.push_back(
          {line.text(), {static_cast<Kind>(line.number<int>()), line.number<int>(), line.number<int>()}});
  });
  if (!found)
    throw Error(Fault::kOperatorAction, rows_file(path).string() + " is cut short", "run the job anew");
  return std::move(*found);
}

}  // namespace tailrace::jobs
