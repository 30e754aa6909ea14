#pragma once

#include <span>
#include <string>
#include <string_view>

#include "db/postgres/write/write_plan.h"

namespace tailrace::db::postgres {

// The input of the plan's COPY statement, in pieces, so that the server loads one while the next is made. It
// borrows the plan and the changes.
class CopyData {
 public:
  CopyData(WritePlan& plan, std::span<const Change> changes) : plan_(plan), rest_(changes) {}

  // Empty at the end. It lasts until the next call. Throws Fault::kRejected.
  std::string_view next();

 private:
  void put_binary_row(std::string_view row);
  void put_text_row(std::string_view row);
  void put_text_field(Encoder& encoder, const Value& value);

  WritePlan& plan_;
  std::span<const Change> rest_;
  bool has_begun_ = false;
  std::string piece_;
  std::string field_;
  std::string converted_;
};

}  // namespace tailrace::db::postgres
