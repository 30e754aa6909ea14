#include "capture/wal/requirements.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "capture/setup/log_requirements.h"
#include "capture/wal/deferred_keys.h"
#include "capture/wal/generated/expressions.h"
#include "capture/wal/heirs.h"
#include "capture/wal/objects.h"
#include "capture/wal/standby.h"
#include "db/postgres/database.h"
#include "db/postgres/hosts.h"

namespace tailrace::capture::wal {
namespace {

using db::postgres::Result;

void check_server(const SourceContext& context, const ObjectFacts& objects) {
  const ServerFacts facts = server_facts(context, objects.names);
  if (facts.is_standby && db::postgres::seeks_primary(context.source.url)) {
    throw Error(Fault::kTransient, "none of the url's hosts is a primary",
                "promote one; to read from a standby, add target_session_attrs=standby to the url");
  }
  const bool is_managed = objects.is_managed;
  UnmetRequirements unmet;
  unmet.need(facts.wal_level == "logical", "wal_level is " + facts.wal_level,
             "ALTER SYSTEM SET wal_level = logical, and restart the server");
  unmet.need(!facts.is_standby || connection_of(context).server_version() >= kDecodesOnStandby,
             "the server is a standby, and older than PostgreSQL 16", "connect to the primary");
  unmet.need(facts.may_replicate, fmt::format("role {} may not replicate", facts.role),
             fmt::format("ALTER ROLE {} REPLICATION", facts.role));
  unmet.need(facts.may_publish || !is_managed,
             fmt::format("role {} may not create a publication", facts.role),
             fmt::format("GRANT CREATE ON DATABASE {} TO {}", facts.database, facts.role));
  unmet.need(!facts.is_too_read_only || !is_managed,
             fmt::format("the transactions of role {} are read-only", facts.role),
             fmt::format("ALTER ROLE {} SET default_transaction_read_only = off", facts.role));
  unmet.need(facts.has_free_slot, "every replication slot is taken",
             "raise max_replication_slots, and restart the server");
  unmet.need(!facts.takes_us_for_standby,
             "the server would take Tailrace for a synchronous standby, and commits would wait for it",
             "list the real standbys by name in synchronous_standby_names");
  unmet.raise();
}

// Why the log must have the whole of each old row. Empty if its key is enough.
std::string need_for_whole_rows(const Plan& plan, bool logs_generated) {
  const std::vector<std::string> key = plan.schema.key_names();
  if (key.empty()) return "it has no key";
  if (is_deferrable(plan.info, key)) return "its key is deferrable";
  const auto is_generated = [&](const std::string& name) { return plan.info.column(name)->generated; };
  return !logs_generated && std::ranges::any_of(key, is_generated) ? "its key is generated" : "";
}

// A partition inherits a primary key, but no other replica identity.
void check_table(const Plan& plan, bool logs_generated) {
  check_fit_for_log(plan);
  if (plan.info.kind != db::TableKind::kPartitioned) return;
  const auto is_identity = [](const db::UniqueKey& key) { return key.primary && !key.deferrable; };
  if (std::ranges::none_of(plan.info.keys, is_identity) ||
      !need_for_whole_rows(plan, logs_generated).empty()) {
    throw unfit_for_log("a new partition would have no replica identity, and its updates would fail",
                        "give the table a primary key that is neither deferrable nor generated");
  }
}

void check_identity(const Plan& plan, const Part& part) {
  if (has_identity_for(plan, part)) return;
  const std::string need = need_for_whole_rows(plan, part.logs_stored);
  if (!need.empty() && !part.virtual_column.empty()) {
    throw unfit_for_log(
        fmt::format(R"({}, and with the virtual column "{}", REPLICA IDENTITY FULL would fail its updates)",
                    need, part.virtual_column),
        "give it a primary key that is not deferrable, or make that column STORED");
  }
  if (!need.empty()) {
    throw unfit_for_log(need + ", so the log needs REPLICA IDENTITY FULL to say which row has changed",
                        fmt::format("ALTER TABLE {} REPLICA IDENTITY FULL", part.name));
  }
  for (const std::string& column : plan.schema.key_names()) {
    if (part.identity.find("\n" + column + "\n") != std::string::npos) continue;
    throw unfit_for_log(
        fmt::format("the replica identity of {} lacks the key column \"{}\", so the log does not say which "
                    "row was deleted",
                    part.name, column),
        fmt::format("ALTER TABLE {} REPLICA IDENTITY {}USING INDEX with the key's index", part.name,
                    part.virtual_column.empty() ? "FULL, or " : ""));
  }
}

// The ALTER is added only once it is known to be enough.
void check_parts(const Plan& plan, const std::vector<Part>& parts, db::Script* script) {
  std::vector<std::string> statements;
  for (Part part : parts) {
    if (script != nullptr && !has_identity_for(plan, part) && part.virtual_column.empty()) {
      statements.push_back(fmt::format("ALTER TABLE {} REPLICA IDENTITY FULL", part.name));
      part.has_full_identity = true;
    }
    check_part(plan, part);
  }
  if (script == nullptr) return;
  for (const std::string& statement : statements) script->add(statement);
}

void check_owners(const SourceContext& context, const std::vector<Plan*>& plans) {
  std::vector<std::string> ids;
  ids.reserve(plans.size());
  for (const Plan* plan : plans) ids.push_back(std::to_string(plan->info.id));
  const Result foreign = connection_of(context).run(
      "SELECT at - 1, quote_ident(current_user), relowner::regrole FROM unnest($1::oid[]) WITH ORDINALITY "
      "ids (oid, at) "
      "JOIN pg_class USING (oid) WHERE NOT pg_has_role(relowner, 'USAGE')",
      {db::postgres::array_literal(ids)});
  for (int row = 0; row < foreign.rows(); ++row) {
    const std::string role = foreign.text(row, 1);
    plans.at(foreign.oid(row, 0))->problem = unfit_for_log(
        fmt::format("only its owner may publish it, and role {} is not", role),
        fmt::format("GRANT {} TO {}; or set create_objects = false, and use `tailrace check --sql`",
                    foreign.text(row, 2), role));
  }
}

}  // namespace

bool has_identity_for(const Plan& plan, const Part& part) {
  const auto is_logged = [&](const std::string& column) {
    return part.identity.find("\n" + column + "\n") != std::string::npos;
  };
  return part.has_full_identity || (need_for_whole_rows(plan, part.logs_stored).empty() &&
                                    std::ranges::all_of(plan.schema.key_names(), is_logged));
}

// Publishing a table without a replica identity would make the application's updates fail.
void check_part(const Plan& plan, const Part& part) {
  if (!part.logged)
    throw unfit_for_log(part.name + " is not written to the log",
                        fmt::format("ALTER TABLE {} SET LOGGED", part.name));
  if (part.has_full_identity && !part.virtual_column.empty()) {
    throw unfit_for_log(
        fmt::format(
            R"(the replica identity of {} has the generated column "{}", so updates would fail once it is published)",
            part.name, part.virtual_column),
        fmt::format("ALTER TABLE {} REPLICA IDENTITY DEFAULT, or USING INDEX with the key's index",
                    part.name));
  }
  check_identity(plan, part);
}

db::postgres::Connection& connection_of(const SourceContext& context) {
  return dynamic_cast<db::postgres::Postgres&>(context.database).connection();
}

std::map<std::uint32_t, std::vector<Part>> read_parts(db::postgres::Connection& connection,
                                                      const std::vector<std::string>& table_ids) {
  const Result result = connection.run(R"(
      WITH RECURSIVE tree AS (
        SELECT oid AS root, oid FROM pg_class WHERE oid = ANY ($1::oid[])
        UNION ALL
        SELECT root, c.oid
        FROM tree JOIN pg_inherits i ON i.inhparent = tree.oid JOIN pg_class c ON c.oid = i.inhrelid AND c.relispartition)
      SELECT root, c.oid::regclass, c.oid,
             c.relpersistence = 'p' AND c.relkind = 'r', c.relreplident = 'f',
             (SELECT E'\n' || string_agg(a.attname, E'\n') || E'\n'
              FROM pg_index i JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = ANY (i.indkey[:i.indnkeyatts - 1])
              WHERE i.indrelid = c.oid AND i.indimmediate
                AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END),
             pg_has_role(c.relowner, 'USAGE'),
             EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attgenerated = 's' AND NOT a.attisdropped),
             EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attgenerated = 's' AND NOT a.attisdropped
                AND (c.relreplident = 'f' OR EXISTS (
                  SELECT FROM pg_index i WHERE i.indrelid = c.oid AND a.attnum = ANY (i.indkey[:i.indnkeyatts - 1])
                    AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END))),
             (SELECT min(a.attname::text) FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attgenerated = 'v' AND NOT a.attisdropped)
      FROM tree JOIN pg_class c USING (oid) WHERE c.relkind <> 'p' ORDER BY root, c.oid)",
                                       {db::postgres::array_literal(table_ids)});
  const bool logs_stored = connection.server_version() >= kPublishesGeneratedColumns;
  std::map<std::uint32_t, std::vector<Part>> parts;
  for (int row = 0; row < result.rows(); ++row) {
    parts[result.oid(row, 0)].push_back({.name = result.text(row, 1),
                                         .id = result.oid(row, 2),
                                         .logged = result.flag(row, 3),
                                         .has_full_identity = result.flag(row, 4),
                                         .identity = result.text(row, 5),
                                         .is_ours = result.flag(row, 6),
                                         .logs_stored = logs_stored,
                                         .has_stored = logs_stored && result.flag(row, 7),
                                         .has_stored_in_identity = logs_stored && result.flag(row, 8),
                                         .virtual_column = result.text(row, 9)});
  }
  return parts;
}

ServerFacts server_facts(const SourceContext& context, const Names& names) {
  const Result facts = connection_of(context).run(R"(
      SELECT current_setting('wal_level'), quote_ident(current_user), quote_ident(current_database()), pg_is_in_recovery(),
             rolsuper OR rolreplication
               OR EXISTS (SELECT FROM pg_roles r WHERE r.rolname = 'rds_replication' AND pg_has_role(r.oid, 'USAGE')),
             has_database_privilege(current_database(), 'CREATE') OR EXISTS (SELECT FROM pg_publication WHERE pubname = $1),
             current_setting('max_replication_slots')::int > (SELECT count(*) FROM pg_replication_slots WHERE slot_name <> $2),
             regexp_split_to_array(lower(current_setting('synchronous_standby_names')), '["\s,()]+')
               && ARRAY['*', lower(current_setting('application_name'))],
             current_setting('transaction_read_only')::bool AND NOT EXISTS (SELECT FROM pg_publication WHERE pubname = $1)
      FROM pg_roles WHERE rolname = current_user)",
                                                  {names.publication, names.slot});
  return {facts.text(0, 0), facts.text(0, 1), facts.text(0, 2), facts.flag(0, 3), facts.flag(0, 4),
          facts.flag(0, 5), facts.flag(0, 6), facts.flag(0, 7), facts.flag(0, 8)};
}

void check_requirements(const SourceContext& context, const std::vector<Plan*>& plans) {
  const ObjectFacts objects = ObjectFacts::read(context);
  check_server(context, objects);
  check_tables(context, plans);
  if (objects.is_managed) {
    check_not_of_others(context, objects);
    check_owners(context, plans);
  } else {
    check_provided(context, objects, plans);
  }
  explain_scanned_heirs(context, objects, plans);
  explain_uncomputed_columns(context, plans);
}

void check_tables(const SourceContext& context, const std::vector<Plan*>& plans, db::Script* script) {
  std::vector<std::string> ids;
  std::map<std::uint32_t, Plan*> by_id;
  for (Plan* plan : plans) {
    ids.push_back(std::to_string(plan->info.id));
    by_id[plan->info.id] = plan;
  }
  auto parts = read_parts(connection_of(context), ids);
  for (Plan* plan : plans) {
    try {
      check_table(*plan, connection_of(context).server_version() >= kPublishesGeneratedColumns);
      check_parts(*plan, parts[plan->info.id], script);
    } catch (const Error& error) {
      plan->problem = error;
    }
  }

  const auto is_partitioned = [](const Plan* plan) { return plan->info.kind == db::TableKind::kPartitioned; };
  if (std::ranges::none_of(plans, is_partitioned)) return;
  const Result nested = connection_of(context).run(R"(
      SELECT c.oid, a.relid FROM pg_class c, pg_partition_ancestors(c.oid) a
      WHERE c.oid = ANY ($1::oid[]) AND a.relid <> c.oid AND a.relid::oid = ANY ($1::oid[]))",
                                                   {db::postgres::array_literal(ids)});
  for (int row = 0; row < nested.rows(); ++row) {
    by_id[nested.oid(row, 0)]->problem = unfit_for_log(
        fmt::format("the log reports its rows as those of {}, which is captured too", nested.text(row, 1)),
        "remove one of the two");
  }
}

}  // namespace tailrace::capture::wal
