#include "db/mysql/surrogate_key.h"

#include <fmt/core.h>

#include <algorithm>

namespace tailrace::db::mysql {

// SHOW passes over the variables that this kind or version of server lacks.
bool wants_surrogate_key(Mysql& database) {
  const TextRows settings = database.cache().ask(
      "SHOW VARIABLES WHERE Variable_name IN ('sql_require_primary_key', "
      "'sql_generate_invisible_primary_key', "
      "'innodb_force_primary_key')");
  return std::ranges::any_of(settings, [](const auto& setting) { return setting[1] == "ON"; });
}

std::string surrogate_key_definition() {
  return fmt::format("{} bigint unsigned NOT NULL AUTO_INCREMENT INVISIBLE PRIMARY KEY", kSurrogateKey);
}

}  // namespace tailrace::db::mysql
