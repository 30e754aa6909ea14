#include "flows/files/workbook.h"

#include <fmt/core.h>

#include <map>

#include "base/text.h"
#include "db/exact.h"
#include "flows/files/archive.h"

namespace tailrace::flows {
namespace {

constexpr std::size_t kMostSharedBytes = std::size_t{128} << 20U;
constexpr std::size_t kMostCellBytes = std::size_t{1} << 20U;

Error unfit_workbook(const std::string& problem) {
  return {Fault::kOperatorAction, problem, "save the sheet as CSV"};
}

// A control character is written as _x000D_, and the _ of such a text as _x005F_.
void unescape(std::string& text) {
  for (std::size_t at = text.find("_x00"); at != std::string::npos; at = text.find("_x00", at + 1)) {
    const std::optional<std::string> code =
        text.size() > at + 6 && text[at + 6] == '_' ? from_hex(text.substr(at + 4, 2)) : std::nullopt;
    if (code && code->size() == 1 && (code->front() & 0x80) == 0) text.replace(at, 7, *code);
  }
}

// The text of <t> and <v>, without the readings that stand beside East Asian words.
class TextEvents : public XmlEvents {
 public:
  void open(std::string_view name, const Attribute& /*attribute*/) override {
    is_reading_ = is_reading_ || name == "rPh";
    is_text_ = !is_reading_ && (name == "t" || name == "v");
  }
  bool close(std::string_view name) override {
    is_reading_ = is_reading_ && name != "rPh";
    is_text_ = false;
    return true;
  }
  void text(std::string_view piece) override {
    if (is_text_) text_ += piece;
    if (text_.size() > kMostCellBytes) throw unfit_workbook("a cell has more than 1 MiB");
  }

 protected:
  std::string take_text() {
    unescape(text_);
    return std::exchange(text_, {});
  }

 private:
  bool is_text_ = false;
  bool is_reading_ = false;
  std::string text_;
};

class SharedTexts final : public TextEvents {
 public:
  bool close(std::string_view name) override {
    if (name == "si") starts_.push_back(static_cast<std::uint32_t>((all_ += take_text()).size()));
    if (all_.size() + (4 * starts_.size()) > kMostSharedBytes)
      throw unfit_workbook(fmt::format("its texts take more than {} MiB", kMostSharedBytes >> 20U));
    return TextEvents::close(name);
  }

  [[nodiscard]] std::string_view at(std::string_view number) const {
    const std::size_t index = parse_number<std::size_t>(number).value_or(SIZE_MAX);
    if (index >= starts_.size() - 1) throw unfit_workbook("a cell names a text that is missing");
    return std::string_view(all_).substr(starts_[index], starts_[index + 1] - starts_[index]);
  }

 private:
  std::string all_;
  std::vector<std::uint32_t> starts_ = {0};
};

enum class Shown : std::uint8_t { kNumber, kDate, kTime };

Shown shown_by(std::string_view code) {
  std::string letters;
  for (std::size_t at = 0; at < code.size() && code[at] != ';'; ++at) {
    const bool is_elapsed = code.substr(at).starts_with("[h") || code.substr(at).starts_with("[m") ||
                            code.substr(at).starts_with("[s");
    if (code[at] == '"' || (code[at] == '[' && !is_elapsed)) {
      at = std::min(code.find(code[at] == '"' ? '"' : ']', at + 1), code.size());
    } else if (code[at] == '\\' || code[at] == '_' || code[at] == '*') {
      ++at;
    } else {
      letters += code[at];
    }
  }
  if (letters.find_first_of("dyDY") != std::string::npos) return Shown::kDate;
  if (letters.find_first_of("hsHS") != std::string::npos) return Shown::kTime;
  return letters.find_first_of("mM") != std::string::npos ? Shown::kDate : Shown::kNumber;
}

// The workbook's own parts: its sheets, where they lie, and how its cells are shown.
class Contents final : public XmlEvents {
 public:
  struct Sheet {
    std::string name;
    std::string relation;
    bool is_visible = true;
  };

  void open(std::string_view name, const Attribute& attribute) override {
    constexpr std::size_t kMostItems = 200'000;
    if (sheets.size() + members.size() + styles.size() + formats_.size() > kMostItems)
      throw unfit_workbook("it has too many sheets or styles");
    const int format = parse_number<int>(attribute("numFmtId")).value_or(0);
    if (name == "sheet")
      sheets.push_back({std::string(attribute("name")), std::string(attribute("id")),
                        attribute("state").empty() || attribute("state") == "visible"});
    if (name == "workbookPr")
      counts_from_1904 = counts_from_1904 || attribute("date1904") == "1" || attribute("date1904") == "true";
    if (name == "numFmt") formats_.try_emplace(format, shown_by(attribute("formatCode")));
    if (name == "cellXfs") in_styles_ = true;
    if (name == "xf" && in_styles_)
      styles.push_back(formats_.contains(format) ? formats_[format] : built_in(format));
    if (name != "Relationship") return;
    const std::string_view target = attribute("Target");
    const std::string member =
        target.starts_with('/') ? std::string(target.substr(1)) : "xl/" + std::string(target);
    members[std::string(attribute("Id"))] = member;
    members[std::string(attribute("Type").substr(attribute("Type").rfind('/') + 1))] = member;
  }

  bool close(std::string_view name) override { return name != "cellXfs"; }

  std::vector<Sheet> sheets;
  std::map<std::string, std::string> members;  // By their ids, and by their kinds.
  std::vector<Shown> styles;
  bool counts_from_1904 = false;

 private:
  // Those from 27 to 36 and from 50 on are East Asian.
  static Shown built_in(int format) {
    if ((format >= 18 && format <= 21) || (format >= 45 && format <= 47) || format == 32 || format == 33)
      return Shown::kTime;
    return (format >= 14 && format <= 22) || (format >= 27 && format <= 36) || (format >= 50 && format <= 58)
               ? Shown::kDate
               : Shown::kNumber;
  }

  std::map<int, Shown> formats_;
  bool in_styles_ = false;
};

class SheetRows final : public TextEvents {
 public:
  SheetRows(const Contents& contents, const SharedTexts& shared, const VisitCells& visit)
      : contents_(contents), shared_(shared), visit_(visit) {}

  void open(std::string_view name, const Attribute& attribute) override {
    TextEvents::open(name, attribute);
    if (name == "row") {
      line_ = parse_number<std::uint64_t>(attribute("r")).value_or(line_ + 1);
      column_ = 0;
    }
    has_formula_ = has_formula_ || name == "f";
    if (name != "c") return;
    std::size_t column = 0;
    for (const char letter : attribute("r").substr(0, 3))
      column = letter >= 'A' && letter <= 'Z' ? (26 * column) + static_cast<std::size_t>(letter - 'A' + 1)
                                              : column;
    column_ = column > 0 ? column : column_ + 1;
    type_ = attribute("t");
    const std::size_t style = parse_number<std::size_t>(attribute("s")).value_or(0);
    shown_ = style < contents_.styles.size() ? contents_.styles[style] : Shown::kNumber;
    has_formula_ = false;
  }

  bool close(std::string_view name) override {
    if (name == "c") end_cell();
    if (name != "row") return TextEvents::close(name);
    const bool goes_on = visit_(line_, cells_);
    cells_.clear();
    texts_.clear();
    row_bytes_ = 0;
    return goes_on;
  }

 private:
  void end_cell() {
    std::string text = take_text();
    if (text.empty() && has_formula_ && type_ != "str")
      throw Error(Fault::kOperatorAction, fmt::format("a formula in row {} has never been computed", line_),
                  "open the file in a spreadsheet, and save it again");
    if (text.empty()) return;
    row_bytes_ += text.size() + sizeof(std::string);
    if (column_ > kMostFields || row_bytes_ > 16 * kMostCellBytes)
      throw unfit_workbook(fmt::format("row {} has more than {} columns or 16 MiB", line_, kMostFields));
    cells_.resize(std::max(cells_.size(), column_));
    Cell& cell = cells_[column_ - 1];
    const bool is_number = type_.empty() || type_ == "n";
    cell.form = is_number || type_ == "d" ? Cell::Form::kPlain : Cell::Form::kBare;
    if (type_ == "e") cell.form = Cell::Form::kFaulty;
    if (type_ == "b") text = text == "0" ? "false" : "true";
    cell.text = type_ == "s" ? shared_.at(text)
                             : texts_.emplace_back(is_number ? shown_number(text) : std::move(text));
  }

  [[nodiscard]] std::string shown_number(const std::string& text) const {
    constexpr double kLastDay = 2'958'466;
    const double number = parse_number<double>(text).value_or(0);
    if (shown_ == Shown::kNumber || number < 0 || !(number < kLastDay)) {
      std::string digits;
      if (text.find_first_of(".eE") == std::string::npos) return text;
      return std::string(db::decimal_digits(
          Value::float64(parse_number<double>(fmt::format("{:.15g}", number)).value_or(0)), digits));
    }
    const std::int64_t micros = serial_micros(number);
    std::string spelt;
    if (shown_ == Shown::kTime && micros >= kMicrosPerDay) {
      put_temporal(spelt, Value::of(Kind::kTime, micros % kMicrosPerHour), ' ');
      return std::to_string(micros / kMicrosPerHour) + spelt.substr(2);
    }
    const Value value = serial_date(number, contents_.counts_from_1904);
    put_temporal(spelt, shown_ == Shown::kTime ? Value::of(Kind::kTime, micros) : value, ' ');
    return spelt;
  }

  const Contents& contents_;
  const SharedTexts& shared_;
  const VisitCells& visit_;
  std::uint64_t line_ = 0;
  std::size_t column_ = 0;  // From 1.
  std::string type_;
  Shown shown_ = Shown::kNumber;
  bool has_formula_ = false;
  std::vector<Cell> cells_;
  std::deque<std::string> texts_;
  std::size_t row_bytes_ = 0;
};

Contents contents_of(const Archive& archive) {
  Contents contents;
  if (!archive.read("xl/workbook.xml", contents) || !archive.read("xl/_rels/workbook.xml.rels", contents))
    throw Error(Fault::kOperatorAction, "it is no xlsx workbook", "save it as .xlsx");
  return contents;
}

}  // namespace

std::vector<std::string> visible_sheets(const Archive& archive) {
  const Contents contents = contents_of(archive);
  std::vector<std::string> names;
  for (const Contents::Sheet& sheet : contents.sheets) {
    if (sheet.is_visible) names.push_back(sheet.name);
  }
  return names;
}

void read_sheet(const Archive& archive, const std::string& sheet, const VisitCells& visit) {
  Contents contents = contents_of(archive);
  archive.read(std::string(contents.members["styles"]), contents);
  std::vector<std::string> names;
  for (const Contents::Sheet& each : contents.sheets) {
    names.push_back(each.name);
    if (sheet.empty() ? !each.is_visible
                      : lower_case(trim_blanks(each.name)) != lower_case(trim_blanks(sheet)))
      continue;
    SharedTexts shared;
    archive.read(contents.members["sharedStrings"], shared);
    SheetRows rows(contents, shared, visit);
    if (archive.read(contents.members[each.relation], rows)) return;
  }
  throw Error(Fault::kOperatorAction, fmt::format(R"(it has no sheet "{}")", sheet),
              config::suggest(sheet, names));
}

}  // namespace tailrace::flows
