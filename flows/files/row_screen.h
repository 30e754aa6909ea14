#pragma once

#include <deque>
#include <functional>
#include <string>

#include "flows/files/file_step.h"

namespace tailrace::flows {

// Whether a cell says "Total", "Sum:" or the like, and no more.
[[nodiscard]] bool is_total_label(std::string_view text);

// Tells the data below a table's header from what spreadsheets and people put among it: empty rows, repeated
// headers, a row of units and a footer. It counts each row that it leaves out.
class RowScreen {
 public:
  struct Settings {
    std::uint64_t skip_after_header = 0;
    std::uint64_t skip_last = 0;
    bool keeps_empty_rows = false;
    bool keeps_repeated_headers = false;
    bool keeps_total_row = false;

    static Settings of(const config::Options& options);
  };

  // `is_total` is set for a subtotal, and for a total among the last rows. Only the user can judge them.
  using Visit = std::function<void(std::uint64_t line, Cells cells, bool is_total)>;
  using LeaveOut = std::function<void(LeftOut why, std::uint64_t line)>;

  RowScreen(const Settings& settings, std::size_t width, Visit visit, LeaveOut leave_out);

  // Comes before the rows, if the file has a header. A marked one says that each record of its width is data.
  void set_header(Cells header, bool is_marked);
  void take(std::uint64_t line, Cells cells);
  void finish();

 private:
  [[nodiscard]] bool repeats_header(Cells cells) const;
  [[nodiscard]] bool is_total(Cells cells) const;
  [[nodiscard]] bool is_subtotal(Cells cells) const;
  void take_data(std::uint64_t line, Cells cells);

  Settings settings_;
  std::size_t width_;
  Visit visit_;
  LeaveOut leave_out_;
  Sample header_;
  bool is_marked_ = false;
  std::uint64_t rows_skipped_ = 0;
  std::deque<Sample> held_;  // Each has one record that may yet turn out to be in the footer.
};

}  // namespace tailrace::flows
