#pragma once

#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "config/config.h"
#include "model/type.h"

namespace tailrace::db {

class Database;
class Ddl;
class Dialect;
class Triggering;
class Writing;

enum class Purpose : std::uint8_t {
  kSource,
  kTarget,
  kTargetCheck,  // A target that is only looked at: a missing file is not created.
};

// What stands before the dot in a table's name.
enum class Spaces : std::uint8_t { kNone, kSchemas, kDatabases };

// The optional roles of a Database, for decisions that are made before anything is connected.
struct Roles {
  bool writing = false;
  bool ddl = false;
  bool triggering = false;

  template <class Connection>
  static constexpr Roles of() {
    return {std::is_base_of_v<Writing, Connection>, std::is_base_of_v<Ddl, Connection>,
            std::is_base_of_v<Triggering, Connection>};
  }
};

// A kind of database, as it declares itself. Generic code asks for one of these properties, and never for the
// engine's name.
struct Engine {
  config::EngineSpec spec;
  Roles roles;
  const Dialect* dialect = nullptr;             // Null if only a connection can tell it.
  std::vector<std::string_view> dialect_names;  // By which a user may ask for that dialect.
  Spaces spaces = Spaces::kNone;
  bool enforces_types = true;          // If not, a column holds values of any kind and size.
  bool writer_blocks_readers = false;  // An open transaction may keep other connections from any table.
  std::unique_ptr<Database> (*connect)(const config::Endpoint&, Purpose, const std::stop_token&) = nullptr;

  // These are for an engine that can be a sink.
  std::size_t most_columns = SIZE_MAX;
  // For a type as the engine's catalog or types_for() spells it.
  Type (*parse_type)(std::string_view sql) = nullptr;
  std::string_view instant_type;  // For the times that we add to a target.

  // These may be missing.
  // Whether a column of the type can hold both 1 and '1'.
  bool (*mixes_kinds)(const Type&) = nullptr;
  // The database that a url names, where the tables' own names do not include it.
  std::string (*database_in)(const std::string& url) = nullptr;
};

// The registry. More may be added only before anything is connected.
[[nodiscard]] std::vector<Engine>& engines();
// Those that have the role, or all.
[[nodiscard]] std::vector<std::string_view> engine_names(bool Roles::* role = nullptr);
// Null for a name that is no database's.
[[nodiscard]] const Engine* find_engine(std::string_view name);
[[nodiscard]] const Engine& engine_of(const config::Endpoint& endpoint);
// True for an engine that is not ours.
[[nodiscard]] bool enforces_types(std::string_view engine);
[[nodiscard]] std::unique_ptr<Database> connect(const config::Endpoint& endpoint, Purpose purpose,
                                                const std::stop_token& stop);

// As Engine::database_in, or empty.
[[nodiscard]] std::string database_in(const config::Endpoint& endpoint);

[[nodiscard]] std::vector<std::string_view> dialect_names();
[[nodiscard]] const Dialect& dialect_named(std::string_view name);
// The dialect whose quotes and comments our own expressions have.
[[nodiscard]] const Dialect& expression_dialect();

}  // namespace tailrace::db
