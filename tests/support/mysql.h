#pragma once

#include <cstdlib>
#include <stdexcept>
#include <string>

#include "db/database.h"
#include "model/text.h"

namespace tailrace::test {

// A new, empty database on the throwaway server of tools/mysql.py.
inline config::Endpoint new_mysql_database() {
  const char* const url = std::getenv("TAILRACE_TEST_MYSQL");  // NOLINT(concurrency-mt-unsafe)
  if (url == nullptr) {
    throw std::runtime_error("TAILRACE_TEST_MYSQL is not set; run this under `python3 -m tools.mysql`");
  }
  config::Endpoint endpoint{.name = "warehouse", .engine = "mysql", .url = url};
  const std::string name = "test_" + random_id();
  db::connect(endpoint, db::Purpose::kTarget, {})->execute("CREATE DATABASE " + name);
  endpoint.url = endpoint.url.substr(0, endpoint.url.rfind('/') + 1) + name;
  return endpoint;
}

}  // namespace tailrace::test
