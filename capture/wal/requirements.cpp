#include "capture/wal/requirements.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "capture/setup/log_requirements.h"
#include "capture/wal/heirs.h"
#include "capture/wal/objects.h"
#include "db/postgres/database.h"

namespace tailrace::capture::wal {
namespace {

using db::postgres::Result;

void check_server(const SourceContext& context) {
  const ServerFacts facts = server_facts(context);
  UnmetRequirements unmet;
  unmet.need(facts.wal_level == "logical", "wal_level is " + facts.wal_level,
             "ALTER SYSTEM SET wal_level = logical, and restart the server");
  unmet.need(!facts.is_standby, "the server is a standby", "connect to the primary");
  unmet.need(facts.may_replicate, fmt::format("role {} may not replicate", facts.role),
             fmt::format("ALTER ROLE {} REPLICATION", facts.role));
  unmet.need(facts.may_publish || !context.creates_objects(),
             fmt::format("role {} may not create a publication", facts.role),
             fmt::format("GRANT CREATE ON DATABASE {} TO {}", facts.database, facts.role));
  unmet.need(!facts.is_too_read_only || facts.is_standby || !context.creates_objects(),
             fmt::format("the transactions of role {} are read-only", facts.role),
             fmt::format("ALTER ROLE {} SET default_transaction_read_only = off", facts.role));
  unmet.need(facts.has_free_slot, "every replication slot is taken",
             "raise max_replication_slots, and restart the server");
  unmet.need(!facts.takes_us_for_standby,
             "the server would take Tailrace for a synchronous standby, and commits would wait for it",
             "list the real standbys by name in synchronous_standby_names");
  unmet.raise();
}

void check_table(const Plan& plan) {
  check_fit_for_log(plan);
  // A partition inherits a primary key, but no other replica identity.
  if (plan.info.kind == db::TableKind::kPartitioned &&
      std::ranges::none_of(plan.info.keys, &db::UniqueKey::primary)) {
    throw unfit_for_log("a new partition would have no replica identity, and its updates would fail",
                        "give the table a primary key");
  }
  for (const Column& column : plan.schema.columns) {
    if (!plan.info.column(column.name)->generated) continue;
    throw unfit_for_log(fmt::format("the generated column \"{}\" is not in the log", column.name),
                        "add it to exclude");
  }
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

// Publishing a table without a replica identity would make the application's updates fail.
void check_part(const Plan& plan, const Part& part) {
  if (!part.logged)
    throw unfit_for_log(part.name + " is not written to the log",
                        fmt::format("ALTER TABLE {} SET LOGGED", part.name));
  if (!part.generated.empty()) {
    throw unfit_for_log(
        fmt::format(
            R"(the replica identity of {} has the generated column "{}", so updates would fail once it is published)",
            part.name, part.generated),
        fmt::format("ALTER TABLE {} REPLICA IDENTITY DEFAULT, or USING INDEX with the key's index",
                    part.name));
  }
  for (const std::string& column : plan.schema.key_names()) {
    if (part.has_full_identity || part.identity.find("\n" + column + "\n") != std::string::npos) continue;
    throw unfit_for_log(
        fmt::format("the replica identity of {} lacks the key column \"{}\", so the log does not say which "
                    "row was deleted",
                    part.name, column),
        fmt::format("ALTER TABLE {} REPLICA IDENTITY FULL, or USING INDEX with the key's index", part.name));
  }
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
             (SELECT min(a.attname::text) FROM pg_attribute a
              WHERE current_setting('server_version_num')::int >= 180000 AND a.attrelid = c.oid AND a.attgenerated <> ''
                AND NOT a.attisdropped AND (c.relreplident = 'f' OR EXISTS (
                  SELECT FROM pg_index i WHERE i.indrelid = c.oid AND a.attnum = ANY (i.indkey[:i.indnkeyatts - 1])
                    AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END))),
             pg_has_role(c.relowner, 'USAGE')
      FROM tree JOIN pg_class c USING (oid) WHERE c.relkind <> 'p' ORDER BY root, c.oid)",
                                       {db::postgres::array_literal(table_ids)});
  std::map<std::uint32_t, std::vector<Part>> parts;
  for (int row = 0; row < result.rows(); ++row) {
    parts[result.oid(row, 0)].push_back({.name = result.text(row, 1),
                                         .id = result.oid(row, 2),
                                         .logged = result.flag(row, 3),
                                         .has_full_identity = result.flag(row, 4),
                                         .identity = result.text(row, 5),
                                         .generated = result.text(row, 6),
                                         .is_ours = result.flag(row, 7)});
  }
  return parts;
}

ServerFacts server_facts(const SourceContext& context) {
  const Names names = Names::of(context);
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
  check_server(context);
  check_tables(context, plans);
  if (context.creates_objects()) {
    check_not_of_others(context);
    check_owners(context, plans);
  } else {
    check_provided(context, plans);
  }
  explain_scanned_heirs(context, plans);
}

void check_tables(const SourceContext& context, const std::vector<Plan*>& plans) {
  std::vector<std::string> ids;
  std::map<std::uint32_t, Plan*> by_id;
  for (Plan* plan : plans) {
    ids.push_back(std::to_string(plan->info.id));
    by_id[plan->info.id] = plan;
  }
  auto parts = read_parts(connection_of(context), ids);
  for (Plan* plan : plans) {
    try {
      check_table(*plan);
      for (const Part& part : parts[plan->info.id]) check_part(*plan, part);
    } catch (const Error& error) {
      plan->problem = error;
    }
  }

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
