#pragma once

#include <cstdlib>
#include <stdexcept>
#include <string>

#include "base/text.h"
#include "db/postgres/connection.h"

namespace tailrace::test {

// A new, empty database in the throwaway cluster of tools/postgres.py.
inline config::Endpoint new_postgres_database() {
  const char* const url = std::getenv("TAILRACE_TEST_POSTGRES");  // NOLINT(concurrency-mt-unsafe)
  if (url == nullptr) {
    throw std::runtime_error("TAILRACE_TEST_POSTGRES is not set; run this under `python3 -m tools.postgres`");
  }
  config::Endpoint endpoint{.name = "warehouse", .engine = "postgresql", .url = url};
  const std::string name = "test_" + random_id();
  db::postgres::Connection(endpoint, db::postgres::Connection::Mode::kSql, {}).run("CREATE DATABASE " + name);
  endpoint.url = endpoint.url.substr(0, endpoint.url.rfind('/') + 1) + name;
  return endpoint;
}

}  // namespace tailrace::test
