// write_xlsx: rows go into a workbook, and then on. What a spreadsheet would round is written as text.

#include <fmt/core.h>
#include <xlsxwriter.h>

#include <algorithm>

#include "base/text.h"
#include "flows/files/draft.h"
#include "flows/step.h"
#include "model/value_text.h"

namespace tailrace::flows {
namespace {

// In days since 30 December 1899, from March 1900 to the year 9999 and to the millisecond.
std::optional<double> serial_of(const Value& value) {
  const auto day = static_cast<double>(kMicrosPerDay);
  if (value.kind != Kind::kDate && value.number % 1000 != 0) return std::nullopt;
  const double days = static_cast<double>(value.number) / (value.kind == Kind::kDate ? 1 : day);
  if (value.kind == Kind::kTime) return days >= 0 && days < 1 ? std::optional(days) : std::nullopt;
  return days >= 61 - 36'526 && days < 2'958'466 - 36'526 ? std::optional(days + 36'526) : std::nullopt;
}

std::optional<double> number_of(const Value& value) {
  constexpr std::size_t kExactDigits = 15;
  if (value.is_float()) return std::isfinite(value.real()) ? std::optional(value.real()) : std::nullopt;
  if (value.kind >= Kind::kDate && value.kind <= Kind::kTimestampTz) return serial_of(value);
  if (value.kind != Kind::kInt && value.kind != Kind::kDecimal) return std::nullopt;
  const std::string text = to_text(value);
  const auto digits = static_cast<std::size_t>(
      std::ranges::count_if(text, [](char each) { return each >= '0' && each <= '9'; }));
  return digits > 0 && digits <= kExactDigits ? parse_number<double>(text) : std::nullopt;
}

// A spreadsheet would take _x0041_ for the letter A.
std::string cell_text(const Value& value) {
  constexpr std::size_t kLongestCell = 32'767;
  std::string text = to_text(value);
  for (std::size_t at = text.find("_x"); at != std::string::npos; at = text.find("_x", at + 2)) {
    if (text.size() > at + 6 && text[at + 6] == '_' && from_hex(text.substr(at + 2, 4))) {
      text.insert(at + 1, "x005F_");
      at += 6;
    }
  }
  if (!is_utf8(text) || text.find('\0') != std::string::npos || lxw_utf8_strlen(text.c_str()) > kLongestCell)
    throw BadValue("a cell holds up to 32,767 characters, and no zero byte");
  return text;
}

class WriteXlsx final : public Step {
 public:
  explicit WriteXlsx(const Setup& setup)
      : Step(setup), path_(setup.path("path")), name_(setup.options.text("sheet")) {}

  void open() override {
    std::string folder = context().scratch_folder;
    lxw_workbook_options options{.constant_memory = LXW_TRUE, .tmpdir = folder.data()};
    book_.reset(workbook_new_opt(draft_.emplace(path_).hidden_path().c_str(), &options));
    check(workbook_validate_sheet_name(book_.get(), name_.c_str()));
    sheet_ = workbook_add_worksheet(book_.get(), name_.c_str());
    if (sheet_ == nullptr) throw os_error("make a scratch file in " + folder);
    lxw_format* const bold = workbook_add_format(book_.get());
    format_set_bold(bold);
    worksheet_freeze_panes(sheet_, 1, 0);
    for (const Field& field : fields()) {
      const auto column = static_cast<lxw_col_t>(formats_.size());
      formats_.push_back(format_for(field.type));
      worksheet_set_column(sheet_, column, column,
                           std::clamp(static_cast<double>(field.name.size()) + 2, 19.0, 60.0), nullptr);
      check(worksheet_write_string(sheet_, 0, column, cell_text(Value::text(field.name)).c_str(), bold));
    }
  }

  void take(std::size_t /*input*/, Row row) override {
    if (line_ + 1 == LXW_ROW_MAX)
      throw Error(Fault::kOperatorAction, "a sheet has room for 1,048,575 rows", "use write_csv");
    std::vector<std::string> texts;
    for (const Value& value : row)
      texts.push_back(value.kind < Kind::kInt || number_of(value) ? "" : cell_text(value));
    ++line_;
    for (lxw_col_t at = 0; at < static_cast<lxw_col_t>(row.size()); ++at) {
      if (row[at].kind == Kind::kBool) {
        check(worksheet_write_boolean(sheet_, line_, at, static_cast<int>(row[at].number), nullptr));
      } else if (const std::optional<double> number = number_of(row[at])) {
        check(worksheet_write_number(sheet_, line_, at, *number, formats_[at]));
      } else {
        check(worksheet_write_string(sheet_, line_, at, texts[at].c_str(), nullptr));
      }
    }
    out(row);
  }

  void finish() override {
    check(workbook_close(book_.release()));
    if (draft_) draft_->sync();
  }

  void commit() override {
    if (draft_) draft_->publish();
  }

 private:
  void check(lxw_error result) const {
    if (result != LXW_NO_ERROR)
      throw Error(Fault::kOperatorAction, fmt::format("{}: {}", path_.string(), lxw_strerror(result)),
                  "check the sheet's name, and the free space");
  }

  lxw_format* format_for(const ValueType& type) {
    std::string code = type.kind == Kind::kDecimal && type.scale > 0 && type.scale < 15
                           ? "0." + std::string(static_cast<std::size_t>(type.scale), '0')
                           : "";
    if (type.kind == Kind::kInt) code = "0";
    if (type.kind == Kind::kDate) code = "yyyy-mm-dd";
    if (type.kind == Kind::kTime) code = "hh:mm:ss";
    if (type.kind == Kind::kTimestamp || type.kind == Kind::kTimestampTz) code = "yyyy-mm-dd hh:mm:ss";
    if (code.empty()) return nullptr;
    lxw_format* const format = workbook_add_format(book_.get());
    format_set_num_format(format, code.c_str());
    return format;
  }

  std::filesystem::path path_;
  std::string name_;
  std::optional<Draft> draft_;
  std::unique_ptr<lxw_workbook, void (*)(lxw_workbook*)> book_{nullptr, lxw_workbook_free};
  lxw_worksheet* sheet_ = nullptr;
  std::vector<lxw_format*> formats_;
  lxw_row_t line_ = 0;
};

}  // namespace

StepKinds write_xlsx_steps() {
  using enum config::OptionRole;
  return {{.name = "write_xlsx",
           .help = "Writes a workbook. Text is never a formula. A number or a time that a spreadsheet would "
                   "round is written as text.",
           .execution = ExecutionClass::kWrites,
           .options = {{.name = "path", .required = true, .role = kPath, .help = "The file to write."},
                       {.name = "sheet", .default_value = "Sheet1", .help = "The sheet's name."}},
           .make = make_step<WriteXlsx>}};
}

}  // namespace tailrace::flows
