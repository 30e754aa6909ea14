#pragma once

#include <cstdlib>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/text.h"
#include "db/database.h"

namespace tailrace::test {

// The throwaway server of tools/mysql.py for "mariadb" or "mysql". Null if there is none.
inline const char* mysql_server_url(const std::string& flavour) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  return std::getenv(flavour == "mariadb" ? "TAILRACE_TEST_MARIADB" : "TAILRACE_TEST_MYSQL");
}

inline std::vector<std::string> mysql_flavours() {
  if (mysql_server_url("mysql") == nullptr) return {"mariadb"};
  return {"mariadb", "mysql"};
}

// A new, empty database on the server of that flavour.
inline config::Endpoint new_mysql_database(const std::string& flavour = "mariadb") {
  const char* const url = mysql_server_url(flavour);
  if (url == nullptr) throw std::runtime_error("run this under `python3 -m tools.mysql`");
  config::Endpoint endpoint{.name = "warehouse", .engine = "mysql", .url = url};
  const std::string name = "test_" + random_id();
  db::connect(endpoint, db::Purpose::kTarget, {})->execute("CREATE DATABASE " + name);
  endpoint.url = endpoint.url.substr(0, endpoint.url.rfind('/') + 1) + name;
  return endpoint;
}

}  // namespace tailrace::test
