#include "db/mysql/client/errors.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace tailrace::db::mysql {
namespace {

// As in "Duplicate entry 'VALUE' for key 'k'" and "Incorrect date value: 'VALUE' for column 'c' at row 1".
std::string without_value(std::string_view message) {
  const std::size_t open = message.find('\'');
  if (open == std::string_view::npos) return std::string(message);
  const std::size_t close = message.rfind("' for ");
  return fmt::format("{}'...{}", message.substr(0, open),
                     close == std::string_view::npos || close <= open ? "'" : message.substr(close));
}

// The library has one code for every failure of TLS, so only its text tells a lost connection from a refusal.
bool is_lost_connection(std::string_view message) {
  const std::string text = lower_case(message);
  constexpr std::array kSigns = {"connection reset",
                                 "broken pipe",
                                 "unexpected eof",
                                 "timed out",
                                 "connection abort",
                                 "not properly terminated",
                                 "error in the pull function",
                                 "error in the push function",
                                 "success"};
  return std::ranges::any_of(kSigns, [&](const char* sign) { return text.find(sign) != std::string::npos; });
}

}  // namespace

Error server_error(unsigned code, std::string_view message, bool while_connecting) {
  const auto is_any = [&](std::initializer_list<unsigned> codes) {
    return std::ranges::count(codes, code) > 0;
  };
  const std::string reason =
      is_any({1062, 1292, 1366, 1367, 1411}) ? without_value(message) : std::string(message);
  const std::string text = fmt::format("{} (error {})", reason.substr(0, reason.find('\n')), code);
  if (is_any({2002, 2003, 2005}))
    return {Fault::kTransient, text, "check that the server is running, and the host and port in the url"};
  if (code == 2026 && while_connecting && !is_lost_connection(message))
    return {Fault::kOperatorAction, text,
            "check ssl-mode, ssl-ca and the host in the url against the server's certificate"};
  // A lost or killed connection; a lock or a deadlock; too many connections; a full disk; a table in change.
  if (is_any({1053, 1152, 1158, 1159, 1160, 1161, 1317, 1927, 2006, 2013, 2026,
              2055, 4031, 1205, 1213, 1040, 1203, 1226, 1021, 1114, 1412})) {
    return {Fault::kTransient, text};
  }
  // A failover or a conflict in a cluster; a lack of memory or threads; a row that changed under a snapshot.
  if (is_any({1047, 3032, 3100, 3101, 3169, 1037, 1041, 1135, 1637, 1020})) return {Fault::kTransient, text};
  // NULL, duplicates, ranges, lengths, spellings, geometries, JSON, foreign keys, checks, partitions,
  // and indexes on expressions.
  if (is_any({1048, 1364, 1062, 1264, 1690, 1118, 1265, 1406, 1292, 1366, 1367, 1411, 1416,
              3037, 3643, 3140, 3141, 3143, 3151, 3157, 1451, 1452, 1644, 3819, 4025, 1526,
              1748, 3751, 3752, 3903, 3904, 3905, 3906, 3907, 1216, 1217, 1761, 1762})) {
    return {Fault::kRejected, text,
            "change the column or constraint so that the row fits; nothing was skipped"};
  }
  // Names that are too long, alike or misspelt; too many columns, in the table or in its key.
  if (is_any({1059, 1060, 1103, 1166, 1070, 1071, 1117}))
    return {Fault::kOperatorAction, text, "choose another target or key, or exclude columns"};
  if (is_any({1173, 3750})) {
    return {Fault::kOperatorAction, text,
            "the server demands a primary key of every table: give this one a key, or an AUTO_INCREMENT "
            "column as its key"};
  }
  if (while_connecting)
    return {Fault::kOperatorAction, text, "check the user, password and database in the url"};
  if (is_any({1044, 1045, 1142, 1143, 1227})) {
    return {Fault::kOperatorAction, text,
            "GRANT this to the user in the url; docs/strategies.md lists the privileges"};
  }
  return {Fault::kOperatorAction, text, "see the server's log, and look up this error in its manual"};
}

bool has_code(const Error& error, unsigned code) {
  return std::string_view(error.what()).ends_with(fmt::format("(error {})", code));
}

}  // namespace tailrace::db::mysql
