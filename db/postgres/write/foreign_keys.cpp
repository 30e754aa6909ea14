#include "db/postgres/write/foreign_keys.h"

#include <fmt/core.h>

#include "base/bytes.h"
#include "db/postgres/database.h"
#include "db/postgres/pipeline.h"

namespace tailrace::db::postgres {
namespace {

constexpr const char* kBeReplica = "SELECT set_config('session_replication_role', 'replica', true)";
constexpr const char* kBeOrigin = "SET LOCAL session_replication_role TO DEFAULT";

// Those that enforce a foreign key, at either of its ends.
std::string triggers_of(std::string_view ids) {
  return fmt::format(
      "FROM pg_trigger WHERE tgrelid = ANY ({}) AND tgisinternal AND tgconstrrelid <> 0 AND tgenabled <> 'D'",
      ids);
}

}  // namespace

std::string foreign_keys_would_act(std::string_view ids) {
  return fmt::format("(current_setting('session_replication_role') <> 'replica' AND EXISTS (SELECT {}))",
                     triggers_of(ids));
}

ForeignKeys::ForeignKeys(Connection& connection, std::uint32_t table_id, bool are_known)
    : connection_(connection),
      table_id_(table_id),
      would_act_(foreign_keys_would_act(with_partitions(table_id))),
      are_known_(are_known) {}

bool ForeignKeys::discover() {
  if (are_known_) return false;
  are_known_ = connection_.run("SELECT " + would_act_).flag(0, 0);
  return are_known_;
}

// Hosted servers grant this in ways of their own, so it is tried rather than looked up.
void ForeignKeys::check_privilege(CatalogCache& cache) const {
  constexpr int kFirstWithGrant = 150000;
  if (!are_known_) return;
  try {
    cache.ask(kBeReplica);
  } catch (const Error& error) {
    if (!has_state(error, "42501")) throw;
    const Result key = connection_.run(fmt::format(
        "SELECT quote_ident(current_user), conrelid::regclass, quote_ident(conname) FROM pg_constraint "
        "WHERE oid IN (SELECT tgconstraint {}) ORDER BY conparentid, oid LIMIT 1",
        triggers_of(with_partitions(table_id_))));
    if (key.rows() == 0) return;
    const std::string role = key.text(0, 0);
    throw Error(
        Fault::kOperatorAction,
        fmt::format("role {} may not set session_replication_role, which keeps the foreign key {} of {} "
                    "from refusing or changing rows",
                    role, key.text(0, 2), key.text(0, 1)),
        fmt::format("ALTER TABLE {} DROP CONSTRAINT {}; or, as a superuser, run: {}", key.text(0, 1),
                    key.text(0, 2),
                    connection_.server_version() >= kFirstWithGrant
                        ? "GRANT SET ON PARAMETER session_replication_role TO " + role
                        : fmt::format("ALTER ROLE {} SET session_replication_role = replica", role)));
  }
}

// After any error but a collision, the caller's rollback restores the setting.
void ForeignKeys::bypass(const std::function<void()>& write) const {
  if (!are_known_) {
    write();
    return;
  }
  connection_.run(kBeReplica);
  try {
    write();
  } catch (const Collision&) {
    connection_.run(kBeOrigin);
    throw;
  }
  connection_.run(kBeOrigin);
}

// Each change of the role makes the server forget its plans, so tables in a row share one.
void ForeignKeys::queue_bypass() const {
  if (are_known_) {
    connection_.pipeline().enter(kBeReplica, kBeOrigin);
  } else {
    connection_.pipeline().leave();
  }
}

// The DELETE has locked the table, so none can be added in between. All tables share the statement.
void ForeignKeys::queue_check() const {
  if (are_known_) return;
  static const std::string find_keys =
      "SELECT WHERE " +
      foreign_keys_would_act("array(SELECT relid::oid FROM pg_partition_tree($1::oid)) || $1::oid");
  std::string table;
  put_fixed(table, table_id_);
  connection_.pipeline().queue(find_keys, {&table, 1}, {.rows = 0, .generation = 0});
}

// A role that also loads a sink's targets may be a replica by default, and then no trigger would fire.
void Postgres::enforce_foreign_keys(bool enforces) {
  enforces_foreign_keys_ = enforces;
  if (!starts_as_replica_)
    starts_as_replica_ =
        connection_.run("SELECT current_setting('session_replication_role') = 'replica'").flag(0, 0);
  if (!*starts_as_replica_ || (!enforces && !has_left_replica_)) return;
  try {
    connection_.run(enforces ? "SET LOCAL session_replication_role = origin" : kBeOrigin);
    has_left_replica_ = enforces;
  } catch (const Error& error) {
    if (!has_state(error, "42501")) throw;
    throw Error(Fault::kOperatorAction,
                "the role has session_replication_role = replica, so no foreign key or trigger would act",
                "connect as another role, or run ALTER ROLE name RESET session_replication_role");
  }
}

std::vector<ForeignKey> Postgres::foreign_keys(const TableName& table) {
  return group_foreign_keys(query(fmt::format(R"(
      SELECT k.oid, pn.nspname, p.relname, a.attname, pa.attname
      FROM pg_constraint k CROSS JOIN unnest(k.conkey, k.confkey) pair (own, other)
      JOIN pg_class c ON c.oid = k.conrelid JOIN pg_namespace n ON n.oid = c.relnamespace
      JOIN pg_class p ON p.oid = k.confrelid JOIN pg_namespace pn ON pn.oid = p.relnamespace
      JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = pair.own
      JOIN pg_attribute pa ON pa.attrelid = p.oid AND pa.attnum = pair.other
      WHERE k.contype = 'f' AND n.nspname = {} AND c.relname = {})",
                                              literal(table.space), literal(table.table))));
}

}  // namespace tailrace::db::postgres
