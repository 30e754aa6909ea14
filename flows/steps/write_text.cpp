// write_csv, write_jsonl and write_sql: rows go into a file of text, and then on.

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "db/database.h"
#include "db/dialect.h"
#include "db/engine.h"
#include "flows/files/csv_parser.h"
#include "flows/files/draft.h"
#include "flows/files/encoding.h"
#include "flows/files/row_screen.h"
#include "flows/steps/csv.h"
#include "model/json.h"
#include "model/value_text.h"

namespace tailrace::flows {
namespace {

class WriteText : public Step {
 public:
  void open() override { draft_.emplace(path_); }

  void take(std::size_t /*input*/, Row row) override {
    constexpr std::size_t kPieceBytes = std::size_t{256} << 10U;
    const std::size_t start = text_.size();
    try {
      spell(text_, row);
      encode_from(start);
    } catch (const BadValue&) {
      text_.resize(start);
      throw;
    }
    if (text_.size() >= kPieceBytes) flush();
    out(row);
  }

  void finish() override {
    append(ending());
    flush();
    revise();
    if (draft_ && has_extension(".gz")) draft_->compress();
    if (draft_) draft_->sync();
  }

  void commit() override {
    if (draft_) draft_->publish();
  }

 protected:
  explicit WriteText(const Setup& setup)
      : Step(setup),
        path_(setup.path("path")),
        encoding_(setup.options, Encoding::Way::kWrite),
        start_encoding_(setup.options, Encoding::Way::kWrite),
        converts_(setup.options.has("encoding")) {
    if (has_extension(".zip"))
      throw setup.options.error("path", "this step writes no ZIP file",
                                "for a packed file, end its name in .gz");
  }

  virtual void spell(std::string& out, Row row) = 0;
  [[nodiscard]] virtual std::string ending() const { return {}; }
  // Comes when all has been written.
  virtual void revise() {}

  // Comes before any other text.
  void put_start(std::string_view text) {
    append(text);
    start_bytes_ = text_.size();
  }

  void replace_start(std::string_view text) {
    std::string bytes;
    start_encoding_.convert(text, bytes);
    if (draft_) draft_->replace_start(start_bytes_, bytes);
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  void append(std::string_view text) {
    text_ += text;
    encode_from(text_.size() - text.size());
  }

 private:
  [[nodiscard]] bool has_extension(std::string_view extension) const {
    return lower_case(path_.extension().string()) == extension;
  }

  void encode_from(std::size_t start) {
    if (!converts_) return;
    const std::string spelt = text_.substr(start);
    std::string_view rest = spelt;
    text_.resize(start);
    if (!encoding_.convert(rest, text_) || !rest.empty())
      throw BadValue(encoding_.name() + " has no form for one of its characters");
  }

  void flush() {
    if (draft_) draft_->write(text_);
    text_.clear();
  }

  std::filesystem::path path_;
  Encoding encoding_;
  Encoding start_encoding_;  // It has not yet written a byte-order mark.
  std::size_t start_bytes_ = 0;
  bool converts_;
  std::optional<Draft> draft_;
  std::string text_;
};

class WriteCsv final : public WriteText {
 public:
  explicit WriteCsv(const Setup& setup)
      : WriteText(setup),
        separator_(character_of(setup.options, "separator").value_or(',')),
        has_header_(setup.options.flag("header")),
        has_mark_(setup.options.flag("bom")),
        guards_(setup.options.flag("guard_formulas")),
        has_decimal_comma_(setup.options.text("decimal") == ",") {
    if (separator_ == '\0' || separator_ == '"')
      throw setup.options.error("separator", "this cannot be the separator", R"(write ",", ";" or "tab")");
    for (const char each : {separator_, '"', '\n', '\r'})
      is_special_.at(static_cast<unsigned char>(each)) = 1;
    // No header shows which separator a single column is written with.
    for (const char each : fields().size() == 1 ? kUsualSeparators : "")
      is_special_.at(static_cast<unsigned char>(each)) = 1;
  }

  void open() override {
    WriteText::open();
    put_start(start_text(fields().size()));
  }

 private:
  // The name at `marked`, if there is one, is quoted without need.
  [[nodiscard]] std::string start_text(std::size_t marked) const {
    std::string start(has_mark_ ? kByteOrderMark : "");
    for (std::size_t at = 0; has_header_ && at < fields().size(); ++at) {
      const std::string& name = fields()[at].name;
      const std::string guarded = guards_ && needs_guard(name) ? "'" + name : name;
      start += at == marked || name_needs_quotes(name, separator_) ? enclose(guarded, '"') : name;
      start += at + 1 == fields().size() ? '\n' : separator_;
    }
    return start;
  }

  // Whether `csv` would take the row for an empty one, a repeated header or a total.
  [[nodiscard]] bool looks_like_no_data(Row row, std::string_view spelt) const {
    const auto filled = std::ranges::find_if(row, [](const Value& value) {
      return value.kind == Kind::kText ? !trim_blanks(value.bytes).empty() : !value.is_null();
    });
    if (filled == row.end() || (filled->kind == Kind::kText && is_total_label(filled->bytes))) return true;
    // The first test spares nearly every row the second.
    const std::string_view first_name = trim_blanks(fields()[0].name);
    if (!has_header_ || row.size() < 2 || (row[0].kind != Kind::kText && !spelt.starts_with(first_name)))
      return false;
    return std::ranges::equal(row, fields(), [](const Value& value, const Field& field) {
      if (value.kind == Kind::kText) return trim_blanks(value.bytes) == trim_blanks(field.name);
      return !value.is_null() && to_text(value) == field.name;
    });
  }

  void revise() override {
    if (!needs_mark_) return;
    const std::optional<std::size_t> marked = name_to_mark(names_of(fields()), separator_);
    if (has_header_ && marked) {
      replace_start(start_text(*marked));
    } else {
      log::warn(fmt::format(
          "{} has rows that are empty or look like a header or a total, and no header that can say so\n  "
          "hint: read it with keep_empty_rows, keep_repeated_headers and keep_total_row",
          path().string()));
    }
  }

  void spell(std::string& out, Row row) override {
    const std::size_t start = out.size();
    for (const Value& value : row) {
      if (value.kind == Kind::kText || value.kind == Kind::kJson) {
        put_cell(out, value.bytes, guards_ && needs_guard(value.bytes));
      } else if (!value.is_null()) {
        scratch_.clear();
        value.kind == Kind::kTimestamp ? put_temporal(scratch_, value, ' ') : put_text(scratch_, value);
        if (has_decimal_comma_ && (value.is_float() || value.kind == Kind::kDecimal))
          std::ranges::replace(scratch_, '.', ',');
        put_cell(out, scratch_, false);
      }
      out += separator_;
    }
    if (!row.empty()) out.back() = '\n';
    needs_mark_ = needs_mark_ || looks_like_no_data(row, std::string_view(out).substr(start));
  }

  void put_cell(std::string& out, std::string_view text, bool is_guarded) const {
    unsigned found = 0;
    for (const char each : text) found |= is_special_[static_cast<unsigned char>(each)];
    if (found == 0 && !is_guarded && !text.empty() && trim_blanks(text).size() == text.size()) {
      out += text;
    } else {
      out += enclose(is_guarded ? "'" + std::string(text) : std::string(text), '"');
    }
  }

  char separator_;
  bool has_header_;
  bool has_mark_;
  bool guards_;
  bool has_decimal_comma_;
  bool needs_mark_ = false;
  std::array<std::uint8_t, 256> is_special_{};
  std::string scratch_;
};

class WriteJsonLines final : public WriteText {
 public:
  explicit WriteJsonLines(const Setup& setup) : WriteText(setup) {
    for (const Field& field : fields())
      members_.push_back((members_.empty() ? "" : ",") + json_string(field.name) + ":");
  }

 private:
  void spell(std::string& out, Row row) override {
    out += '{';
    for (std::size_t at = 0; at < row.size(); ++at) {
      out += members_[at];
      if (row[at].kind == Kind::kJson) {  // Its line breaks can only be blanks.
        std::ranges::remove_copy_if(row[at].bytes, std::back_inserter(out),
                                    [](char each) { return each == '\n' || each == '\r'; });
      } else {
        put_json_value(out, row[at]);
      }
    }
    out += "}\n";
  }

  std::vector<std::string> members_;
};

class WriteSql final : public WriteText {
 public:
  explicit WriteSql(const Setup& setup)
      : WriteText(setup), dialect_(db::dialect_named(setup.options.text("dialect"))) {
    std::vector<std::string> table;
    const std::string given = setup.options.text("table");
    for (const std::string_view part : split(given, '.')) table.push_back(dialect_.quote(part));
    std::vector<std::string> names;
    std::vector<std::string> columns;
    for (const Field& field : fields())
      columns.push_back(names.emplace_back(dialect_.quote(field.name)) + " " +
                        dialect_.column_type(field.type.column_type()));
    start_ = dialect_.traits().settings;
    if (setup.options.flag("create"))
      start_ += fmt::format("CREATE TABLE {} ({});\n", join(table, "."), join(columns));
    insert_ = fmt::format("INSERT INTO {} ({}) VALUES (", join(table, "."), join(names));
  }

  void open() override {
    WriteText::open();
    append(start_ + "BEGIN;\n");
  }

 private:
  void spell(std::string& out, Row row) override {
    std::vector<std::string> literals;
    try {
      for (const Value& value : row) literals.push_back(dialect_.literal(value));
    } catch (const Error& error) {
      throw BadValue(fmt::format(R"(field "{}": {})", fields()[literals.size()].name, error.what()));
    }
    out.append(insert_).append(join(literals)).append(");\n");
  }
  [[nodiscard]] std::string ending() const override { return "COMMIT;\n"; }

  const db::Dialect& dialect_;
  std::string start_;
  std::string insert_;
};

}  // namespace

StepKinds write_text_steps() {
  using enum config::OptionType;
  using enum config::OptionRole;
  const config::OptionSpec path{
      .name = "path",
      .required = true,
      .role = kPath,
      .help = "The file to write. One whose name ends in `.gz` is packed, and `.zip` is refused."};
  return {
      {.name = "write_csv",
       .help = "Writes a delimited text file.",
       .execution = ExecutionClass::kWrites,
       .options = {path,
                   {.name = "separator",
                    .default_help = "`\",\"`",
                    .help = "The character between values, or `\"tab\"`."},
                   {.name = "decimal",
                    .type = kChoice,
                    .choices = {".", ","},
                    .default_value = ".",
                    .help = "The decimal mark."},
                   {.name = "header",
                    .type = kFlag,
                    .default_value = "true",
                    .help = "Writes the names of the fields first."},
                   {.name = "encoding", .default_help = "`\"UTF-8\"`", .help = "A name that `iconv` knows."},
                   {.name = "bom", .type = kFlag, .help = "Starts the file with a byte-order mark."},
                   {.name = "guard_formulas",
                    .type = kFlag,
                    .default_value = "true",
                    .help = "Puts an apostrophe in front of text that a spreadsheet would run as a formula. "
                            "Numbers, and phone numbers such as `+49 30 123`, get none."}},
       .make = make_step<WriteCsv>},
      {.name = "write_jsonl",
       .help = "Writes each row as a JSON object on a line. Values are spelt as in events.",
       .execution = ExecutionClass::kWrites,
       .options = {path},
       .make = make_step<WriteJsonLines>},
      {.name = "write_sql",
       .help = "Writes the rows as a SQL dump.",
       .execution = ExecutionClass::kWrites,
       .options = {path,
                   {.name = "table", .required = true, .help = "The table that the statements name."},
                   {.name = "dialect",
                    .type = kChoice,
                    .choices = db::dialect_names(),
                    .required = true,
                    .help = "The database that the dump is for."},
                   {.name = "create",
                    .type = kFlag,
                    .default_value = "true",
                    .help = "Starts the dump with a statement that creates the table."}},
       .make = make_step<WriteSql>}};
}

}  // namespace tailrace::flows
