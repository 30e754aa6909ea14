#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "db/database.h"

namespace tailrace::db::mysql {

// What SHOW GRANTS says of the user and its active roles. A name without a table stands for a whole
// database, and an empty one for the server.
class Grants {
 public:
  Grants(std::string_view account, const TextRows& lines);

  [[nodiscard]] bool has(std::string_view privilege, const TableName& object = {}) const;
  // The statement that gives them, for the whole database of `object`.
  [[nodiscard]] std::string statement(const std::vector<std::string>& privileges,
                                      const TableName& object = {}) const;
  // Throws unless it has them all. `action` follows "may not".
  void demand(std::vector<std::string> privileges, const TableName& object, std::string_view action) const;

  [[nodiscard]] const std::string& account() const { return account_; }

 private:
  struct Grant {
    std::string privileges;  // Each stands between ", " and ",".
    std::string scope;
  };

  std::string account_;
  std::vector<Grant> grants_;
  std::vector<Grant> revoked_;  // MySQL's exceptions, by database, from what is granted on the server.
};

}  // namespace tailrace::db::mysql
