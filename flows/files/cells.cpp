#include "flows/files/cells.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "flows/formulas.h"
#include "transform/expression/casts.h"
#include "transform/expression/unicode.h"

namespace tailrace::flows {
namespace {

bool is_number(Kind kind) { return kind == Kind::kInt || kind == Kind::kFloat64 || kind == Kind::kDecimal; }
bool is_whole(const ValueType& type) {
  return type.kind == Kind::kInt || (type.kind == Kind::kDecimal && type.size > 0 && type.scale == 0);
}
bool has_day(Kind kind) {
  return kind == Kind::kDate || kind == Kind::kTimestamp || kind == Kind::kTimestampTz;
}

std::function<Value(Frame&)> format_for(const Setup& setup, const Field& field) {
  const std::string option = "formats." + field.name;
  const Kind kind = field.type.kind;
  if (!setup.options.has(option)) return {};
  if (!is_number(kind) && !has_day(kind))
    throw setup.options.error(
        option, fmt::format(R"("{}" is no number and no date, and takes no format)", field.name),
        "give it such a type in fields");
  const std::string mask = enclose(setup.options.text(option), '\'');
  const db::TableInfo table = as_table({{"x", kTextType}});
  transform::RowScope scope(table, true, {});
  try {
    const std::string call =
        is_number(kind) ? fmt::format("to_number(x, {}, '{}')", mask, setup.options.text("decimal", "."))
                        : fmt::format("to_timestamp(x, {})", mask);
    return transform::compile(transform::parse_expression(call), scope).run;
  } catch (const transform::Mistake& mistake) {
    throw setup.options.error(option, mistake.within(option));
  }
}

}  // namespace

std::vector<config::OptionSpec> CellReader::options(std::vector<config::OptionSpec> more) {
  using enum config::OptionType;
  return config::concat(
      std::move(more),
      {{.name = "formats",
        .type = kPairs,
        .help = "Fields with the format of their numbers or dates, as in `{ day = \"DD.MM.YY\" }`."},
       {.name = "decimal",
        .type = kChoice,
        .choices = {".", ","},
        .default_help = "Guessed",
        .help = "The decimal mark."},
       {.name = "date_order",
        .type = kChoice,
        .choices = {"dmy", "mdy"},
        .default_help = "Guessed",
        .help = "Whether the day or the month comes first in a date."},
       {.name = "serial_dates",
        .type = kChoice,
        .choices = {"1900", "1904"},
        .help = "Reads a number in a date's field as a spreadsheet's count of days from this year."},
       {.name = "null", .type = kNames, .help = "Words that stand for NULL, such as `\"n/a\"`."},
       {.name = "trim",
        .type = kFlag,
        .default_value = "true",
        .help = "Drops the blanks around a value, outside quotes."}});
}

CellReader::CellReader(const Setup& setup, Fields fields)
    : options_(setup.options),
      fields_(std::move(fields)),
      nulls_(options_.names("null")),
      trims_(options_.flag("trim")) {
  for (const std::string& name : options_.names("formats")) {
    if (!find_field(fields_, name))
      throw options_.error("formats", fmt::format(R"(formats names "{}", but there is no such field)", name),
                           config::suggest(name, names_of(fields_)));
  }
  for (const Field& field : fields_) formats_.push_back(format_for(setup, field));
  frame_.slots.resize(1);
  begin_file();
}

void CellReader::begin_file(bool doubts_point) {
  numbers_ = NumberSpelling(options_.text("decimal")[0], doubts_point);
  const DateOrder order =
      options_.text("date_order") == "dmy" ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
  dates_.assign(fields_.size(), DateSpelling(options_.has("date_order") ? order : DateOrder::kUnknown));
}

void CellReader::learn(Cells cells) {
  std::string scratch;
  for (std::size_t at = 0; at < cells.size(); ++at) {
    const Kind kind = fields_[at].type.kind;
    if (cells[at].form == Cell::Form::kPlain || formats_[at]) continue;
    const std::string_view text = half_width(trim_blanks(cells[at].text), scratch);
    if (is_number(kind)) numbers_.learn(text, is_whole(fields_[at].type));
    if (has_day(kind)) dates_[at].learn(text);
  }
}

void CellReader::read(Cells cells, std::vector<Value>& values) {
  constexpr std::int64_t kLongestShown = 60;
  frame_.next_row();
  for (std::size_t at = 0; at < cells.size(); ++at) {
    try {
      values.push_back(value_of(at, cells[at]));
    } catch (const BadValue& failure) {
      std::string shown(transform::first_characters(cells[at].text, kLongestShown));
      std::ranges::replace_if(shown, [](unsigned char each) { return std::iscntrl(each) != 0; }, '?');
      const bool is_word =
          fields_[at].type.kind != Kind::kText && !looks_like_number(half_width(shown, narrowed_));
      throw BadCell(fmt::format(R"(field "{}" has "{}": {})", fields_[at].name, shown, failure.what()),
                    fields_[at].name, is_word ? std::string(trim_blanks(shown)) : "");
    }
  }
}

std::vector<std::string> CellReader::guesses() const {
  std::vector<std::string> all;
  if (const char mark = numbers_.guessed_mark(); mark != 0)
    all.push_back(fmt::format(R"(decimal = "{}")", mark));
  for (std::size_t at = 0; at < dates_.size(); ++at) {
    if (const DateOrder order = dates_[at].guessed_order(); order != DateOrder::kUnknown)
      all.push_back(fmt::format(R"(date_order = "{}" for "{}")",
                                order == DateOrder::kDayFirst ? "dmy" : "mdy", fields_[at].name));
  }
  return all;
}

Value CellReader::value_of(std::size_t at, const Cell& cell) {
  const ValueType& type = fields_[at].type;
  const bool is_text = type.kind == Kind::kText;
  const bool keeps_blanks = is_text && (cell.form == Cell::Form::kQuoted || !trims_);
  const std::string_view text = keeps_blanks ? cell.text : trim_blanks(cell.text);
  if (text.empty() ? !is_text || cell.form != Cell::Form::kQuoted
                   : std::ranges::find(nulls_, text) != nulls_.end())
    return {};
  if (cell.form == Cell::Form::kFaulty)
    throw BadValue("its formula has failed; mend it, or list that text in null");
  if (is_text && type.size == 0) return Value::text(text);
  if (formats_[at] &&
      (cell.form != Cell::Form::kPlain || (has_day(type.kind) && text.find('-') == std::string_view::npos))) {
    frame_.slots[0] = Value::text(text);
    return transform::cast_exactly(formats_[at](frame_), type, frame_);
  }
  if (is_number(type.kind)) return number_of(type, cell, text);
  if (has_day(type.kind) || type.kind == Kind::kTime) return time_of(at, text);
  return transform::cast_exactly(Value::text(text), type, frame_);
}

Value CellReader::number_of(const ValueType& type, const Cell& cell, std::string_view text) {
  const std::optional<std::int64_t> number =
      type.kind == Kind::kInt ? parse_number<std::int64_t>(text) : std::nullopt;
  if (number)
    return type == kCountType ? Value::integer(*number)
                              : transform::cast(Value::integer(*number), type, frame_);
  if (cell.form != Cell::Form::kPlain)
    text = numbers_.plain(half_width(text, narrowed_), is_whole(type), frame_.text());
  const Value plain = Value::text(text);
  if (type.kind == Kind::kFloat64) return transform::cast(plain, type, frame_);
  return transform::cast_exactly(transform::cast(plain, {Kind::kDecimal}, frame_), type, frame_);
}

Value CellReader::time_of(std::size_t at, std::string_view text) {
  const Kind kind = fields_[at].type.kind;
  const bool is_iso = text.size() >= 10 && text[4] == '-';
  if (const std::optional<Value> value = is_iso ? parse_temporal(kind, text) : std::nullopt) return *value;
  text = half_width(text, narrowed_);
  if (const std::optional<double> days = serial_number(text); days && (kind != Kind::kTime || *days < 1))
    return serial_of(at, *days);
  std::string& scratch = frame_.text();
  text = kind == Kind::kTime ? scratch = plain_time(text) : dates_[at].plain(text, scratch);
  return transform::cast_exactly(Value::text(text), fields_[at].type, frame_);
}

Value CellReader::serial_of(std::size_t at, double days) {
  if (!options_.has("serial_dates"))
    throw BadValue(
        R"(it may be a spreadsheet's serial number; if so, write serial_dates = "1900", or "1904" for a workbook that counts from that year)");
  const ValueType& type = fields_[at].type;
  std::string& spelt = frame_.text();
  put_temporal(spelt,
               type.kind == Kind::kTime ? Value::of(Kind::kTime, serial_micros(days))
                                        : serial_date(days, options_.text("serial_dates") == "1904"),
               ' ');
  return transform::cast_exactly(Value::text(spelt), type, frame_);
}

}  // namespace tailrace::flows
