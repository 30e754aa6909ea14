#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include "capture/partial_rows.h"
#include "capture/wal/generated/calculator.h"

namespace tailrace::capture::wal {

// Finds the inputs of generation expressions that the log leaves out, as it does with an unchanged TOAST
// value. An update of an article's title has no body, say, although its search vector is made of both.
class ToastedInputs {
 public:
  explicit ToastedInputs(const Context& context) : context_(context) {}

  // For each reported row, as the row index does not have it yet.
  void remember(const Table& table, std::string_view key, const std::string& column, const Cell& cell);
  // What the row had when it was last reported. It is unknown if we do not hold it.
  OwnedCell held(const Table& table, std::string_view key, const std::string& column);
  // What the source has now, which may be newer than the transaction `xid`. It is unknown if the row is gone.
  OwnedCell read(const Table& table, std::string_view key, const std::string& column, db::postgres::Xid xid);

  // Comes once all rows so far have left the batch builder.
  void forget();

 private:
  OwnedCell indexed(const Table& table, std::string_view key, const std::string& column);

  const Context& context_;
  std::unordered_map<std::string, OwnedCell> recent_;
  std::size_t bytes_ = 0;
  const ReportBatch no_reports_{};
  std::unique_ptr<PreviousRows> index_;
};

}  // namespace tailrace::capture::wal
