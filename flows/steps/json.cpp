// json and jsonl: rows found by JSONPath.

#include <fmt/core.h>

#include <map>

#include "base/text.h"
#include "flows/files/encoding.h"
#include "flows/files/file_step.h"
#include "flows/steps/json_paths.h"
#include "transform/expression/json_path.h"
#include "transform/placed.h"

namespace tailrace::flows {
namespace {

using transform::JsonPath;

class Json final : public FileStep {
 public:
  explicit Json(const Setup& setup)
      : FileStep(setup),
        encoding_(setup.options, Encoding::Way::kRead),
        has_lines_(setup.definition.kind->name == "jsonl") {
    declare(setup, setup.declared("fields"));
    if (setup.options.has("rows"))
      rows_ = transform::read_placed(setup.options, "rows",
                                     [](const std::string& text) { return JsonPath(text); });
    const auto path = [&](const std::string& option) {
      return transform::read_placed(
          setup.options, option, [&](const std::string& text) { return FieldPath(text, rows_.has_value()); });
    };
    for (const std::string& name : setup.options.names("paths")) {
      const std::optional<std::size_t> position = find_field(declared(), name);
      if (!position)
        throw setup.options.error("paths",
                                  fmt::format(R"(paths names "{}", which is not among fields)", name),
                                  config::suggest(name, names_of(declared())));
      paths_.emplace_back(*position, path("paths." + name));
    }
    for (std::size_t at = 0; at < declared().size(); ++at) {
      if (!setup.options.has("paths." + declared()[at].name))
        members_.emplace(bare_name(declared()[at].name), at);
    }
  }

 private:
  static constexpr std::size_t kMostDocumentBytes = std::size_t{128} << 20U;

  void read_file(const std::filesystem::path& file) override {
    if (!has_lines_) {
      read_document(whole_text(file, encoding_, kMostDocumentBytes), 1);
      return;
    }
    std::string rest;
    std::uint64_t line = 1;
    read_text(file, encoding_, [&](std::string_view piece) {
      const std::size_t end = piece.rfind('\n') + 1;
      if (end > 0) line = read_lines(std::exchange(rest, {}).append(piece.substr(0, end - 1)), line);
      rest += piece.substr(end);
      if (rest.size() > kMostDocumentBytes)
        throw Error(Fault::kOperatorAction,
                    fmt::format("{}:{}: the line has more than 128 MiB", file.string(), line),
                    "put each row on a line of its own");
      return true;
    });
    read_lines(rest, line);
  }

  void read_field(std::string_view document) override {
    if (has_lines_) {
      read_lines(document, 1);
    } else {
      read_document(document, 1);
    }
  }

  std::uint64_t read_lines(std::string_view text, std::uint64_t line) {
    for (std::string_view each : split(text, '\n')) {
      for (std::size_t end = carriage_return_in(each); end != std::string_view::npos;
           end = carriage_return_in(each)) {
        read_document(each.substr(0, end), line++);
        each.remove_prefix(end + 1);
      }
      if (!trim_blanks(each).empty()) read_document(each, line);
      ++line;
    }
    return line;
  }

  // The first that ends a line. One that does not stand between two documents is a blank within one.
  static std::size_t carriage_return_in(std::string_view text) {
    constexpr std::string_view kBlanks = " \t\r";
    for (std::size_t at = text.find('\r'); at != std::string_view::npos;) {
      const std::size_t before = text.find_last_not_of(kBlanks, at);
      const std::size_t after = text.find_first_not_of(kBlanks, at);
      if (after == std::string_view::npos) break;
      if (before != std::string_view::npos && (text[before] == '}' || text[before] == ']') &&
          (text[after] == '{' || text[after] == '['))
        return at;
      at = text.find('\r', after);
    }
    return std::string_view::npos;
  }

  void read_document(std::string_view text, std::uint64_t line) {
    std::size_t counted = 0;
    const std::uint64_t first_line = line;
    try {
      // No row comes of a document that turns out to be cut short.
      const JsonPath path = rows_ ? *rows_ : JsonPath(transform::json_opening(text) == '[' ? "$[*]" : "$");
      if (transform::json_opening(text) == '[' || rows_)
        transform::each_json_part(text, [](const std::string&, std::string_view) {});
      if (!begin_paths(text, path, first_line)) return;
      JsonAncestors ancestors(text);
      bool has_rows = false;
      path.each(text, [&](std::string_view part) {
        has_rows = true;
        const auto offset = static_cast<std::size_t>(part.data() - text.data());
        if (offset < counted) std::tie(counted, line) = std::pair(0, first_line);
        line += line_at(text.substr(counted), offset - counted) - 1;
        counted = offset;
        read_record(part, ancestors, line);
      });
      if (!has_rows && !has_lines_ && !path.has_start(text)) lacks_rows(first_line);
    } catch (const transform::NoJson& failure) {
      add_flaw(first_line + line_at(text, failure.at()) - 1, "this is no JSON",
               has_lines_
                   ? R"(each line must be a whole document; for one that spans lines, write kind = "json")"
                   : R"(check its commas and quotes; for a document on each line, write kind = "jsonl")");
    } catch (const BadValue& failure) {
      add_flaw(first_line, failure.what());
    }
  }

  // False if one is ambiguous.
  bool begin_paths(std::string_view document, const JsonPath& rows, std::uint64_t line) {
    for (auto& [at, path] : paths_) {
      if (path.begin_document(document, rows)) continue;
      const std::string& field = declared()[at].name;
      add_flaw(
          line,
          fmt::format(R"(field "{}": its path is found both in a row and at the document's root)", field),
          path.advice(), field);
      return false;
    }
    return true;
  }

  void read_record(std::string_view record, JsonAncestors& ancestors, std::uint64_t line) {
    frame_.next_row();
    parts_.assign(declared().size(), {});
    std::string field;
    try {
      if (!members_.empty()) find_members(record);
      for (auto& [at, path] : paths_) {
        field = declared()[at].name;
        parts_[at] = path.find(record, ancestors);
      }
      cells_.clear();
      for (const std::string_view part : parts_) cells_.push_back(cell_of(part, declared()[cells_.size()]));
    } catch (const BadValue& failure) {
      add_flaw(line, (field.empty() ? "" : fmt::format(R"(field "{}": )", field)) + failure.what(), {},
               field);
      return;
    }
    for (std::size_t at = 0; at < parts_.size(); ++at) note_field(at, !parts_[at].empty());
    add_record(line, cells_);
  }

  // An exact name wins over one that is only spelt alike.
  void find_members(std::string_view record) {
    bool has_any = false;
    transform::each_json_part(record, [&](const std::string& name, std::string_view part) {
      if (bare_names_.size() > kMostFields) bare_names_.clear();
      const auto [known, is_new] = bare_names_.try_emplace(name);
      if (is_new) known->second = bare_name(name);
      for (auto [each, end] = members_.equal_range(known->second); each != end; ++each) {
        const bool is_only = members_.count(known->second) == 1;
        if (declared()[each->second].name == name || (is_only && parts_[each->second].empty()))
          parts_[each->second] = part;
        has_any = true;
      }
    });
    if (!has_any && paths_.empty())
      throw BadValue(R"(it has none of the fields; say where the rows are, such as rows = "$.items[*]")");
  }

  Cell cell_of(std::string_view part, const Field& field) {
    if (part.empty() || part == "null") return {};
    if (field.type.kind == Kind::kJson || part[0] != '"') return {part, Cell::Form::kPlain};
    return {transform::json_as_text(part, frame_).bytes, Cell::Form::kQuoted};
  }

  Encoding encoding_;
  bool has_lines_;
  std::optional<JsonPath> rows_;
  std::vector<std::pair<std::size_t, FieldPath>> paths_;
  std::multimap<std::string, std::size_t> members_;  // By their bare names.
  std::map<std::string, std::string> bare_names_;
  std::vector<std::string_view> parts_;
  std::vector<Cell> cells_;
  Frame frame_;
};

}  // namespace

StepKinds json_steps() {
  using enum config::OptionType;
  const config::OptionSpecs options =
      FileStep::document_options({{.name = "rows",
                                   .default_help = "An array's elements, or else the document",
                                   .help = "The JSONPath of the rows."},
                                  {.name = "paths",
                                   .type = kPairs,
                                   .default_help = "The member with the field's name",
                                   .help = "Fields with their JSONPaths. A path starts at the row, at an "
                                           "object around it or at the document's root.",
                                   .see = "flows.md#paths-in-json"}});
  return {{.name = "json",
           .help = "Gives a row for each value that a JSONPath finds in JSON documents. A path consists of "
                   "`.name`, `['a name']`, `[0]`, `[-1]`, `[*]` and `..name`.",
           .ports = {.least_inputs = 0},
           .execution = ExecutionClass::kWaits,
           .options = options,
           .make = make_step<Json>},
          {.name = "jsonl",
           .help = "Does the same as `json` for text that has one document on each line.",
           .ports = {.least_inputs = 0},
           .execution = ExecutionClass::kWaits,
           .options = options,
           .make = make_step<Json>}};
}

}  // namespace tailrace::flows
