#pragma once

#include <map>
#include <string>
#include <vector>

#include "capture/plan.h"
#include "capture/wal/objects.h"
#include "db/postgres/connection.h"

namespace tailrace::capture::wal {

// A relation that holds rows of a table: the table itself, or one of its partitions.
struct Part {
  std::string name;  // Quoted.
  std::uint32_t id = 0;
  bool logged = true;
  bool has_full_identity = false;
  std::string identity;  // The columns that a logged delete carries, each between two line breaks.
  bool is_ours = true;   // Whether our role has the privileges of its owner.

  // The rest is about generated columns, and is set only where the server can publish them.
  bool logs_stored = false;
  bool has_stored = false;
  bool has_stored_in_identity = false;
  std::string virtual_column;  // Any one of them.
};

// Whether its logged updates and deletes tell which row they are about.
[[nodiscard]] bool has_identity_for(const Plan& plan, const Part& part);

// Throws unless the log would report the part's changes with the plan's key.
void check_part(const Plan& plan, const Part& part);

// By the id of the table.
[[nodiscard]] std::map<std::uint32_t, std::vector<Part>> read_parts(
    db::postgres::Connection& connection, const std::vector<std::string>& table_ids);

[[nodiscard]] db::postgres::Connection& connection_of(const SourceContext& context);

// StrategyKind::check for the log.
void check_requirements(const SourceContext& context, const std::vector<Plan*>& plans);
// The part of that which concerns neither the server nor our role. With a `script`, a table that only lacks
// its replica identity gets the ALTER there, and no problem.
void check_tables(const SourceContext& context, const std::vector<Plan*>& plans,
                  db::Script* script = nullptr);

struct ServerFacts {
  std::string wal_level;
  std::string role;  // Both are quoted.
  std::string database;
  bool is_standby = false;
  bool may_replicate = false;
  bool may_publish = false;
  bool has_free_slot = false;
  bool takes_us_for_standby = false;
  bool is_too_read_only = false;  // To create the publication.
};
[[nodiscard]] ServerFacts server_facts(const SourceContext& context, const Names& names);

}  // namespace tailrace::capture::wal
