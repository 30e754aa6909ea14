// split and split_rows: a text's parts become fields or rows.

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/text.h"
#include "flows/files/cells.h"
#include "flows/files/reading_report.h"
#include "flows/steps/csv.h"

namespace tailrace::flows {
namespace {

std::unique_ptr<re2::RE2> separator_pattern(const config::Options& options) {
  if (!options.has("pattern")) return nullptr;
  if (options.has("separator"))
    throw options.error("pattern", "there is a separator and a pattern", "keep one of them");
  auto pattern = std::make_unique<re2::RE2>(options.text("pattern"), re2::RE2::Quiet);
  if (!pattern->ok())
    throw options.error("pattern", "the regular expression is wrong: " + pattern->error(),
                        "the syntax is RE2's, which has no look-around and no back-references");
  if (re2::RE2::FullMatch("", *pattern))
    throw options.error("pattern", "the pattern matches the empty text", "write + in place of *");
  return pattern;
}

class Splitter {
 public:
  static config::OptionSpecs options(const config::OptionSpecs& more) {
    return config::concat({{.name = "field",
                            .required = true,
                            .role = config::OptionRole::kField,
                            .help = "The text to split."},
                           {.name = "separator", .default_value = ",", .help = "The text between two parts."},
                           {.name = "pattern", .help = "A regular expression, in place of `separator`."},
                           {.name = "quote", .help = "A character between two of which nothing separates."}},
                          more);
  }

  explicit Splitter(const Setup& setup)
      : position_(setup.position("field")),
        separator_(setup.options.text("separator")),
        pattern_(separator_pattern(setup.options)),
        quote_(character_of(setup.options, "quote").value_or('\0')) {
    if (setup.inputs[0][position_].type.kind != Kind::kText)
      throw setup.options.error("field", "only text can be split", "give it that type in a select step");
  }

  [[nodiscard]] std::ptrdiff_t position() const { return static_cast<std::ptrdiff_t>(position_); }

  // NULL has none.
  std::vector<Cell>& parts(Row row) {
    parts_.clear();
    unquoted_.clear();
    text_ = row[position_].bytes;
    for (std::size_t at = 0; !row[position_].is_null();) {
      Gap gap = gap_from(at);
      const std::string_view part = text_.substr(at, gap.start - at);
      if (quote_ != '\0' && trim_blanks(part).starts_with(quote_)) {
        at = take_quoted(text_.find(quote_, at));
        gap = gap_from(at);
        if (!trim_blanks(text_.substr(at, gap.start - at)).empty())
          throw BadValue("text follows a closing quotation mark");
      } else {
        parts_.push_back({part});
      }
      if (gap.size == 0) break;
      at = gap.start + gap.size;
    }
    return parts_;
  }

 private:
  // What stands between two parts. After the last, it is empty.
  struct Gap {
    std::size_t start;
    std::size_t size;
  };

  [[nodiscard]] Gap gap_from(std::size_t at) const {
    if (!pattern_) {
      const std::size_t start = text_.find(separator_, at);
      return start == std::string_view::npos ? Gap{text_.size(), 0} : Gap{start, separator_.size()};
    }
    re2::StringPiece found;
    while (at < text_.size() && pattern_->Match(text_, at, text_.size(), re2::RE2::UNANCHORED, &found, 1)) {
      at = static_cast<std::size_t>(found.data() - text_.data());
      if (!found.empty()) return {at, found.size()};
      ++at;
    }
    return {text_.size(), 0};
  }

  // From the opening mark. Returns the place after the closing one.
  std::size_t take_quoted(std::size_t at) {
    std::string& part = unquoted_.emplace_back();
    for (;; part += quote_) {
      const std::size_t end = text_.find(quote_, at + 1);
      if (end == std::string_view::npos) throw BadValue("a quotation mark is never closed");
      part += text_.substr(at + 1, end - at - 1);
      at = end + 1;
      if (!text_.substr(at).starts_with(quote_)) break;
    }
    parts_.push_back({part, Cell::Form::kQuoted});
    return at;
  }

  std::size_t position_;
  std::string separator_;
  std::unique_ptr<re2::RE2> pattern_;
  char quote_;
  std::string_view text_;
  std::vector<Cell> parts_;
  std::deque<std::string> unquoted_;
};

class Split final : public Step {
 public:
  explicit Split(const Setup& setup)
      : Step(setup), splitter_(setup), cells_(setup, setup.declared("into")), report_(setup.definition.name) {
    report_.begin_file(fmt::format(R"(field "{}")", setup.options.text("field")));
    output().insert(output().erase(output().begin() + splitter_.position()), cells_.fields().begin(),
                    cells_.fields().end());
  }

  void take(std::size_t /*input*/, Row row) override {
    std::vector<Cell>& parts = splitter_.parts(row);
    while (parts.size() > cells_.fields().size() && parts.back().is_empty()) parts.pop_back();
    if (parts.size() > cells_.fields().size())
      throw BadValue(
          fmt::format("a value has {} parts, and into names {}", parts.size(), cells_.fields().size()));
    parts.resize(cells_.fields().size());
    values_.assign(row.begin(), row.begin() + splitter_.position());
    cells_.read(parts, values_);
    values_.insert(values_.end(), row.begin() + splitter_.position() + 1, row.end());
    out(values_);
  }

  void finish() override {
    for (const std::string& guess : cells_.guesses()) report_.add_guess(guess);
    report_.log_guesses();
  }

 private:
  Splitter splitter_;
  CellReader cells_;
  ReadingReport report_;
  std::vector<Value> values_;
};

class SplitRows final : public Step {
 public:
  explicit SplitRows(const Setup& setup) : Step(setup), splitter_(setup), trims_(setup.options.flag("trim")) {
    output().push_back({setup.options.text("into"), kTextType});
    if (setup.options.has("number_field"))
      output().push_back({setup.options.text("number_field"), kCountType});
  }

  void take(std::size_t /*input*/, Row row) override {
    const std::vector<Cell>& parts = splitter_.parts(row);
    values_.assign(row.begin(), row.end());
    values_.resize(row.size() + 2);
    for (std::size_t at = 0; at < std::max<std::size_t>(parts.size(), 1); ++at) {
      if (!parts.empty()) {
        values_[row.size()] = Value::text(
            trims_ && parts[at].form != Cell::Form::kQuoted ? trim_blanks(parts[at].text) : parts[at].text);
        values_.back() = Value::integer(static_cast<std::int64_t>(at) + 1);
      }
      out(Row(values_).first(fields().size()));
    }
  }

 private:
  Splitter splitter_;
  bool trims_;
  std::vector<Value> values_;
};

}  // namespace

StepKinds split_steps() {
  using enum config::OptionType;
  using enum config::OptionRole;
  return {{.name = "split",
           .help = "Replaces a text by its parts, which are read as the cells of a file are.",
           .options = CellReader::options(Splitter::options(
               {{.name = "into",
                 .type = kPairs,
                 .required = true,
                 .role = kType,
                 .help = R"(A field for each part, with its type, as in `{ x = "int", y = "int" }`.)"}})),
           .make = make_step<Split>},
          {.name = "split_rows",
           .help = "Gives a row for each part of a text, and one row for NULL.",
           .options = Splitter::options(
               {{.name = "into", .required = true, .role = kNewField, .help = "The field for the part."},
                {.name = "number_field", .role = kNewField, .help = "A field for the part's number."},
                {.name = "trim",
                 .type = kFlag,
                 .default_value = "true",
                 .help = "Drops the blanks around a part."}}),
           .make = make_step<SplitRows>}};
}

}  // namespace tailrace::flows
