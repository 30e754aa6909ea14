#include "db/mysql/errors.h"

#include <fmt/core.h>

#include <algorithm>

namespace tailrace::db::mysql {

Error server_error(unsigned code, std::string_view message, bool while_connecting) {
  const std::string text = fmt::format("{} (error {})", message.substr(0, message.find('\n')), code);
  const auto is_any = [&](std::initializer_list<unsigned> codes) {
    return std::ranges::count(codes, code) > 0;
  };
  if (is_any({2002, 2003, 2005}))
    return {Fault::kPassing, text, "check that the server is running, and the host and port in the url"};
  if (code == 2026 && while_connecting)
    return {Fault::kNeedsPerson, text,
            "check ssl-mode, ssl-ca and the host in the url against the server's certificate"};
  // A lost or killed connection; a lock or a deadlock; too many connections; a full disk; a table in change.
  if (is_any({1053, 1152, 1158, 1159, 1160, 1161, 1317, 1927, 2006, 2013, 2026,
              2055, 4031, 1205, 1213, 1040, 1203, 1226, 1021, 1114, 1412})) {
    return {Fault::kPassing, text};
  }
  // NULL, duplicates, ranges, lengths, spellings, foreign keys and checks.
  if (is_any({1048, 1364, 1062, 1264, 1690, 1118, 1265, 1406, 1292, 1366,
              1367, 1411, 1416, 3140, 3157, 1451, 1452, 1644, 3819, 4025})) {
    return {Fault::kRejected, text,
            "change the column or constraint so that the row fits; nothing was skipped"};
  }
  if (while_connecting)
    return {Fault::kNeedsPerson, text, "check the user, password and database in the url"};
  if (is_any({1044, 1045, 1142, 1143, 1227})) {
    return {Fault::kNeedsPerson, text,
            "GRANT this to the user in the url; docs/strategies.md lists the privileges"};
  }
  return {Fault::kNeedsPerson, text, "run `tailrace check`, and see the server's log"};
}

bool has_code(const Error& error, unsigned code) {
  return std::string_view(error.what()).ends_with(fmt::format("(error {})", code));
}

}  // namespace tailrace::db::mysql
