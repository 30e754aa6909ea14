#include "db/engine.h"

#include <algorithm>

#include "db/database.h"

namespace tailrace::db {

std::vector<std::string_view> engine_names(bool Roles::* role) {
  std::vector<std::string_view> names;
  for (const Engine& engine : engines()) {
    if (role == nullptr || engine.roles.*role) names.push_back(engine.spec.name);
  }
  return names;
}

const Engine* find_engine(std::string_view name) {
  const auto found = std::ranges::find(engines(), name, [](const Engine& each) { return each.spec.name; });
  return found == engines().end() ? nullptr : &*found;
}

const Engine& engine_of(const config::Endpoint& endpoint) {
  if (const Engine* const found = find_engine(endpoint.engine)) return *found;
  throw Error(Fault::kConfig, "this needs a database, and it is none",
              "use the command where the tables are captured, or narrow it with --source");
}

bool enforces_types(std::string_view engine) {
  const Engine* const found = find_engine(engine);
  return found == nullptr || found->enforces_types;
}

std::unique_ptr<Database> connect(const config::Endpoint& endpoint, Purpose purpose,
                                  const std::stop_token& stop) {
  return engine_of(endpoint).connect(endpoint, purpose, stop);
}

std::string database_in(const config::Endpoint& endpoint) {
  const Engine* const found = find_engine(endpoint.engine);
  return found == nullptr || found->database_in == nullptr ? "" : found->database_in(endpoint.url);
}

std::vector<std::string_view> dialect_names() {
  std::vector<std::string_view> names;
  for (const Engine& engine : engines())
    names.insert(names.end(), engine.dialect_names.begin(), engine.dialect_names.end());
  return names;
}

const Dialect& dialect_named(std::string_view name) {
  const auto found = std::ranges::find_if(
      engines(), [&](const Engine& each) { return std::ranges::count(each.dialect_names, name) > 0; });
  require(found != engines().end());
  return *found->dialect;
}

}  // namespace tailrace::db
