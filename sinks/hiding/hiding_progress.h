#pragma once

#include <map>
#include <string>

#include "sinks/hiding/traced_column.h"

namespace tailrace::sinks {

// How far the clear values of each hidden column have left one target. It lies in the sink, so it changes in
// one transaction with the rows, and is restored with them.
class HidingProgress {
 public:
  // The numbers are stored.
  enum class Stage : std::uint8_t {
    kInCurrentRows = 0,  // They are cleared once the table has been scanned.
    kInOtherRows = 1,    // They are kept, or out of our reach.
    kGone = 2,
  };
  struct Entry {
    Stage stage = Stage::kGone;
    // The highest _seq or _deleted_at of a row with a clear value. Later rows have masked ones.
    std::string last_clear;

    static void fields(auto& self, auto& field) {
      field(1, self.stage);
      field(2, self.last_clear);
    }
  };

  HidingProgress(Sink& sink, const TargetSpec& spec);

  // Null if the target has never been looked at for this column.
  [[nodiscard]] const Entry* find(const TracedColumn& column) const;
  // These two take effect with the sink's next commit.
  void set(const TracedColumn& column, const Entry& entry);
  // Drops the entries of columns that `newest` has in the clear again, unless they are among `hidden`.
  void forget_lifted(const Schema& newest, const std::vector<TracedColumn>& hidden);

  [[nodiscard]] bool has_changed() const { return has_changed_; }
  // The columns of which clear values may be left.
  [[nodiscard]] std::vector<std::string> open_columns() const;

 private:
  void save();

  Sink& sink_;
  std::string name_;
  std::map<std::string, Entry> entries_;  // By name, as ids do not outlast a state folder.
  bool has_changed_ = false;
};

}  // namespace tailrace::sinks
