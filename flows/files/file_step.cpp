#include "flows/files/file_step.h"

#include <fmt/core.h>

#include "base/log.h"
#include "flows/files/finder.h"
#include "model/json.h"

namespace tailrace::flows {
namespace {

// Unwinds the reading of a file of which only the start is wanted.
struct SampleEnded : std::exception {};

}  // namespace

void Sample::add(std::uint64_t line, Cells cells) {
  Record& record = records_.emplace_back(Record{line});
  for (const Cell& cell : cells) {
    record.cells.push_back(
        {cell.text.empty() ? std::string_view() : texts_.emplace_back(cell.text), cell.form});
    bytes_ += cell.text.size() + sizeof(Cell);
  }
}

std::vector<config::OptionSpec> FileStep::options(std::vector<config::OptionSpec> more) {
  using enum config::OptionRole;
  return CellReader::options(config::concat(
      std::move(more),
      {{.name = "file_field", .role = kNewField, .help = "A field for the name of each row's file."},
       {.name = "line_field", .role = kNewField, .help = "A field for each row's line."},
       {.name = "member", .help = "The file to read in a `.zip` that holds several, such as `\"*.csv\"`."}}));
}

config::OptionSpec FileStep::encoding_option() {
  return {.name = "encoding",
          .default_help = "`\"UTF-8\"`, unless the file declares another",
          .help = "A name that `iconv` knows, such as `\"GBK\"`. A byte-order mark overrules it."};
}

config::OptionSpecs FileStep::document_options(config::OptionSpecs more) {
  using enum config::OptionType;
  using enum config::OptionRole;
  return options(config::concat(
      std::move(more),
      {{.name = "path", .type = kNames, .role = kPath, .help = "The files to read, in place of `field`."},
       {.name = "field",
        .role = kField,
        .help = "The input's field that holds the documents. The input's fields are kept."},
       {.name = "fields",
        .type = kPairs,
        .required = true,
        .role = kType,
        .help = "The fields to read, each with its type. One that no row has gets a warning."},
       encoding_option(),
       {.name = "may_be_empty",
        .type = kFlag,
        .help = "Accepts a document that has no place for `rows`, not even an empty list. Otherwise that is "
                "an error."}}));
}

FileStep::FileStep(const Setup& setup)
    : Step(setup),
      name_(setup.definition.name),
      report_(name_),
      may_be_empty_(setup.options.flag("may_be_empty")),
      adds_file_(setup.options.has("file_field")),
      adds_line_(setup.options.has("line_field")) {
  if (setup.either("path", "field") != setup.inputs.empty())
    throw setup.options.error("from", "field and from go together",
                              R"(write field = "NAME" and from = "STEP", or only path)");
  if (setup.inputs.empty()) {
    files_ = find_files(setup);
    rejects({{"file", kTextType}, {"line", kCountType}, {"field", kTextType}});
    return;
  }
  document_ = setup.position("field");
  const Field& field = fields()[*document_];
  if (field.type.kind != Kind::kText && field.type.kind != Kind::kJson)
    throw setup.options.error("field", fmt::format(R"("{}" is {})", field.name, field.type.text()),
                              "name a field of text");
}

void FileStep::declare(const Setup& setup, Fields fields) {
  output().insert(output().end(), fields.begin(), fields.end());
  cells_ = std::make_unique<CellReader>(setup, std::move(fields));
  if (adds_file_) output().push_back({setup.options.text("file_field"), kTextType});
  if (adds_line_) output().push_back({setup.options.text("line_field"), kCountType});
}

void FileStep::take(std::size_t /*input*/, Row row) {
  const Value& document = row[document_.value_or(0)];
  values_.assign(row.begin(), row.end());
  kept_ = row.size();
  if (!document.is_null()) read_field(document.bytes);
}

void FileStep::read_files() {
  if (document_) report_.begin_file(fmt::format(R"(field "{}")", fields()[*document_].name));
  try {
    for (const std::filesystem::path& file : files_) {
      file_ = file;
      report_.begin_file(file_);
      cells_->begin_file();
      sample_.emplace();
      try {
        read_file(file);
        end_sample();
      } catch (const SampleEnded&) {  // NOLINT(bugprone-empty-catch): the next file follows.
      }
      log_guesses();
    }
  } catch (const std::exception&) {
    // A wrong guess may be the cause, and a preview always ends this way.
    log_guesses();
    report_.log_totals(!is_inspecting_);
    throw;
  }
  log_guesses();
  report_.log_totals(!is_inspecting_);
}

void FileStep::inspect() {
  is_inspecting_ = true;
  read_files();
}

void FileStep::doubt_points() {
  if (is_reading()) cells_->begin_file(true);
}

void FileStep::add_guess(const std::string& guess) {
  if (is_reading()) report_.add_guess(guess);
}

void FileStep::log_guesses() {
  for (const std::string& guess : cells_->guesses()) report_.add_guess(guess);
  report_.log_guesses();
}

void FileStep::finish() {
  read_files();
  for (const auto& [at, is_found] : is_found_) {
    if (!is_found)
      log::warn(
          fmt::format("step \"{}\": no row has the field \"{}\", so it is always NULL\n  hint: check its "
                      "spelling, or give it a path",
                      name_, declared()[at].name));
  }
}

void FileStep::lacks_rows(std::uint64_t line) {
  if (!may_be_empty_)
    add_flaw(line, "the document has nothing where rows points",
             "check rows; if that is to be expected, write may_be_empty = true");
}

void FileStep::add_record(std::uint64_t line, Cells cells) {
  if (!sample_) {
    put_record(line, cells);
    return;
  }
  cells_->learn(cells);
  sample_->add(line, cells);
  if (sample_->is_full()) end_sample();
}

void FileStep::add_flaw(std::uint64_t line, std::string reason, std::string hint, std::string field) {
  constexpr std::size_t kMostFlaws = 1000;
  if (flaws_.size() == kMostFlaws) end_sample();
  if (sample_) {
    flaws_.push_back({sample_->records().size(), line, std::move(reason), std::move(hint), std::move(field)});
  } else {
    refuse(line, reason, std::move(hint), field);
  }
}

void FileStep::end_sample() {
  const std::optional<Sample> sample = std::exchange(sample_, std::nullopt);
  if (!sample) return;
  std::size_t next = 0;
  const auto put_up_to = [&](std::size_t end) {
    for (; next < end; ++next) put_record(sample->records()[next].line, sample->records()[next].cells);
  };
  for (const Flaw& flaw : std::exchange(flaws_, {})) {
    put_up_to(flaw.records_before);
    refuse(flaw.line, flaw.reason, flaw.hint, flaw.field);
  }
  put_up_to(sample->records().size());
  log_guesses();
  if (is_inspecting_) throw SampleEnded();
}

void FileStep::put_record(std::uint64_t line, Cells cells) {
  check_stop();
  values_.resize(kept_);
  try {
    cells_->read(cells, values_);
  } catch (const BadCell& failure) {
    refuse(line, failure.what(), hint_on(failure, line), failure.field());
    return;
  }
  if (adds_file_) values_.push_back(Value::text(file_));
  if (adds_line_) values_.push_back(Value::integer(static_cast<std::int64_t>(line)));
  out(values_);
}

std::string FileStep::hint_on(const BadCell& failure, std::uint64_t line) const {
  if (failure.word().empty()) return {};
  std::string by_place = hint_for(line);
  if (has_digit(failure.word())) return by_place;
  return fmt::format("if it stands for no value, write null = [{}]{}{}", json_string(failure.word()),
                     by_place.empty() ? "" : "; ", by_place);
}

void FileStep::refuse(std::uint64_t line, std::string_view reason, std::string hint,
                      const std::string& field) {
  if (document_) {
    reject(Row(values_).first(kept_),
           fmt::format(R"(line {} of a value of "{}")", line, fields()[*document_].name), reason,
           std::move(hint));
    return;
  }
  const std::array row = {Value::text(file_), Value::integer(static_cast<std::int64_t>(line)),
                          field.empty() ? Value() : Value::text(field)};
  reject(row, fmt::format("{}:{}", file_, line), reason, std::move(hint));
}

}  // namespace tailrace::flows
