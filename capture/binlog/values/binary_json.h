#pragma once

#include <string>
#include <string_view>

namespace tailrace::capture::binlog {

// Appends one of MySQL's stored JSON documents, spelt exactly as the server prints it. Returns false if it
// holds an SQL value that JSON has no type for, other than a decimal, a date or a time.
[[nodiscard]] bool put_json_text(std::string& out, std::string_view stored);

}  // namespace tailrace::capture::binlog
