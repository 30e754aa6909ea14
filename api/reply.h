#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "verify/verifier.h"

// What a command returns, beside its output. A derived reply can be read as a plain one, as its own tags
// start at 10.
namespace tailrace::api {

struct Reply {
  int status = 0;           // The exit status.
  std::string messages;     // For standard error.
  std::string logged;       // The same, but the process that did the work has logged it already.
  bool is_partial = false;  // Nothing has failed, but less has happened than was asked for.

  void say(std::string_view line) { (messages += line) += '\n'; }
  // Says what has not happened, and why.
  void qualify(std::string_view line) {
    say(line);
    is_partial = true;
  }
  // The same where that is a failure.
  void refuse(std::string_view line) {
    say(line);
    status = std::max(status, 1);
  }
  void fail(const std::optional<Error>& logged_error) {
    if (!logged_error) return;
    status = std::max(status, daemon::exit_status(logged_error->fault()));
    logged += logged_error->describe() + '\n';
  }

  static void fields(auto& self, auto& field) {
    field(1, self.status);
    field(2, self.messages);
    field(3, self.logged);
    field(4, self.is_partial);
  }
};

template <typename Table>
struct TablesReply : Reply {
  std::vector<Table> tables;

  static void fields(auto& self, auto& field) {
    Reply::fields(self, field);
    field(10, self.tables);
  }
};

using SyncReply = TablesReply<daemon::TableCounts>;
using VerifyReply = TablesReply<verify::ComparedTable>;

struct TailReply : Reply {
  Seq last = 0;  // The last event that was looked at.

  static void fields(auto& self, auto& field) {
    Reply::fields(self, field);
    field(10, self.last);
  }
};

}  // namespace tailrace::api
