#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace tailrace::db::mysql {

class Mysql;

// A place in the binary log of one server.
struct FilePosition {
  std::string file;
  std::uint64_t offset = 0;

  [[nodiscard]] std::string text() const { return file + ":" + std::to_string(offset); }
  bool operator==(const FilePosition&) const = default;
  // The number at the end of a file's name can outgrow its zeros.
  bool operator<(const FilePosition& other) const {
    if (file.size() != other.file.size()) return file.size() < other.file.size();
    return file != other.file ? file < other.file : offset < other.offset;
  }
};

struct LogStatus {
  FilePosition end;  // Lies between two transactions, and after each one that a query has seen so far.
  std::string only_databases;  // Both have commas between the names.
  std::string ignored_databases;
};

[[nodiscard]] LogStatus log_status(Mysql& database);
[[nodiscard]] inline FilePosition log_end(Mysql& database) { return log_status(database).end; }

// A read has seen the transactions that begin before `first`, and none of those from `last` on.
struct LogWindow {
  FilePosition first;
  FilePosition last;
};

// In MySQL: ends the open transaction, and starts one with a snapshot between two looks at the log's end. It
// is one round trip, so the window is as narrow on a distant server. Nothing if a commit was under way.
[[nodiscard]] std::optional<LogWindow> snapshot_at_once(Mysql& database);

// Whether the server takes changes from another one. False if it does not tell this user.
[[nodiscard]] bool is_replica(Mysql& database);

}  // namespace tailrace::db::mysql
