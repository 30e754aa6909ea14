#include "capture/wal/objects.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "capture/table.h"
#include "capture/wal/heirs.h"
#include "capture/wal/requirements.h"
#include "capture/wal/standby.h"

namespace tailrace::capture::wal {
namespace {

using db::postgres::Connection;
using db::postgres::Result;

constexpr std::string_view kNamesKey = "wal/objects";

enum class SlotState : std::uint8_t {
  kMissing,
  kLost,
  kUnfit,
  kTwoPhase,  // It sends prepared transactions, which may yet be rolled back.
  kSynced,    // A standby's copy of a failover slot, which cannot be read before the promotion.
  kUsable,
};

SlotState slot_state(Connection& connection, const std::string& name) {
  const Result slot = connection.run(R"(
      SELECT plugin = 'pgoutput' AND database = current_database(), wal_status = 'lost', two_phase,
             (to_jsonb(s) ->> 'synced')::bool AND pg_is_in_recovery()
      FROM pg_replication_slots s WHERE slot_name = $1)",
                                     {name});
  if (slot.rows() == 0) return SlotState::kMissing;
  if (!slot.flag(0, 0)) return SlotState::kUnfit;
  if (slot.flag(0, 3)) return SlotState::kSynced;
  if (slot.flag(0, 2)) return SlotState::kTwoPhase;
  return slot.flag(0, 1) ? SlotState::kLost : SlotState::kUsable;
}

config::FileError unfit_slot(const SourceContext& context, const std::string& name) {
  return context.source.options.error(
      "slot", fmt::format("the slot {} is not one for pgoutput in this database", name),
      "choose another name");
}

std::string slot_removal(const std::string& name) {
  return fmt::format("SELECT pg_drop_replication_slot('{}')", name);
}

Error synced_slot(const std::string& name) {
  return {Fault::kTransient,
          fmt::format("the server is a standby, and its slot {} is a copy of the primary's", name),
          "promote it, or connect to the primary; to read from the standby, choose another slot"};
}

// On a standby it is not create_objects that keeps us from doing it ourselves.
Error unprovided(const SourceContext& context, const std::string& message) {
  if (!context.creates_objects()) return db::needs_administrator(message);
  return {Fault::kOperatorAction,
          message + (is_standby(connection_of(context)) ? ", and the server is a standby"
                                                        : ", and another role owns it"),
          "have an administrator run what `tailrace check --sql` prints on the primary"};
}

// With create_objects, a slot that is missing or lost is made anew.
void check_provided_slot(const SourceContext& context, const std::string& name) {
  const SlotState slot = slot_state(connection_of(context), name);
  if (slot == SlotState::kUnfit) throw unfit_slot(context, name);
  if (slot == SlotState::kSynced) throw synced_slot(name);
  if (slot == SlotState::kTwoPhase) {
    throw Error(Fault::kOperatorAction,
                fmt::format("the slot {} has two_phase, so it sends transactions before they commit", name),
                "have an administrator run what `tailrace check --sql` prints, which makes it anew");
  }
  if (slot != SlotState::kUsable && !context.creates_objects())
    throw db::needs_administrator(fmt::format("the slot {} is missing or lost", name));
}

// The ids of the tables whose updates would fail in a publication without generated columns.
std::set<std::uint32_t> with_generated_identity(Connection& connection, const std::vector<Plan*>& plans) {
  std::set<std::uint32_t> found;
  if (connection.server_version() < kPublishesGeneratedColumns) return found;
  std::vector<std::string> ids;
  ids.reserve(plans.size());
  for (const Plan* plan : plans) ids.push_back(std::to_string(plan->info.id));
  auto parts = read_parts(connection, ids);
  for (const Plan* plan : plans) {
    const auto has_one = [&](const Part& part) {
      return part.has_stored_in_identity || (part.has_stored && !has_identity_for(*plan, part));
    };
    if (std::ranges::any_of(parts[plan->info.id], has_one)) found.insert(plan->info.id);
  }
  return found;
}

// A standby makes its own slot, and waits for the primary to log its open transactions.
void set_up_slot(const SourceContext& context, const std::string& name, const ServerFacts& server,
                 db::Script& script) {
  Connection& connection = connection_of(context);
  const SlotState slot = slot_state(connection, name);
  if (slot == SlotState::kUnfit) throw unfit_slot(context, name);
  if (slot == SlotState::kSynced) throw synced_slot(name);
  if (server.wal_level != "logical") {
    script.add("ALTER SYSTEM SET wal_level = logical");
    script.comment("Restart the server, and use `tailrace check --sql` again for the slot.");
    return;
  }
  if (slot == SlotState::kUsable) return;
  if (server.is_standby) {
    if (context.creates_objects() && slot != SlotState::kTwoPhase) return;
    script.comment(
        "Run the rest on the standby. If it waits, run SELECT pg_log_standby_snapshot() on the primary.");
  }
  if (slot != SlotState::kMissing) script.add(slot_removal(name));
  script.comment("From here on the server keeps its log until Tailrace has read it.");
  const bool fails_over = !server.is_standby && connection.server_version() >= kHasFailoverSlots;
  script.add(fmt::format("SELECT pg_create_logical_replication_slot('{}', 'pgoutput'{})", name,
                         fails_over ? ", failover => true" : ""));
}

// A slot's name must be unique in the whole cluster.
std::string usual_name(const SourceContext& context) {
  constexpr std::size_t kLongestStem = 54;
  const std::string database = connection_of(context).run("SELECT current_database()").text(0, 0);
  const std::string whole = fmt::format("{}.{}.{}", context.config.name, context.source.name, database);
  std::string stem = lower_case(whole).substr(0, kLongestStem);
  std::ranges::replace_if(stem, [](unsigned char each) { return std::isalnum(each) == 0; }, '_');
  return stem + "_" + digest(whole, 8);
}

// It has one row, also if there is no such publication.
Result ask_about_publication(Connection& connection, const std::string& name) {
  return connection.run(R"(
      SELECT oid, concat(oid, '/', p.xmin), obj_description(oid, 'pg_publication'),
             pubinsert AND pubupdate AND pubdelete AND pubtruncate AND pubviaroot,
             to_jsonb(p) ->> 'pubgencols' = 's', pg_has_role(pubowner, 'USAGE'), pg_is_in_recovery()
      FROM (SELECT) one LEFT JOIN pg_publication p ON pubname = $1)",
                        {name});
}

std::optional<PublicationFacts> publication_in(const Result& found) {
  if (found.oid(0, 0) == 0) return std::nullopt;
  return PublicationFacts{found.text(0, 0), found.text(0, 1), found.text(0, 2),
                          found.flag(0, 3), found.flag(0, 4), found.flag(0, 5)};
}

void set_up_members(const SourceContext& context, const ObjectFacts& objects, const std::vector<Plan*>& plans,
                    db::Script& script) {
  const std::string& publication = objects.names.publication;
  const std::map<std::uint32_t, std::string> published =
      published_tables(connection_of(context), publication);
  const std::map<std::uint32_t, std::string> filtered = filtered_tables(connection_of(context), publication);
  const auto add = [&](std::uint32_t id, const std::string& table) {
    if (filtered.contains(id)) {
      for (const std::string& statement : filter_removal(publication, table)) script.add(statement);
    } else if (!published.contains(id)) {
      script.add(fmt::format(R"(ALTER PUBLICATION "{}" ADD TABLE ONLY {})", publication, table));
    }
  };
  const HeirParts heirs = read_heir_parts(context, objects, plans);
  check_each(plans, [&](const Plan& plan) {
    add(plan.info.id, context.database.quote_table(plan.name));
    for (const HeirPart& heir : heirs.at(plan.info.id)) {
      if (heir.obstacle.empty()) add(heir.id, heir.name);
    }
  });
}

}  // namespace

Names Names::of(const SourceContext& context) {
  constexpr std::size_t kLongestName = 63;
  const std::string usual = usual_name(context);
  const auto read = [&](std::string_view option) {
    std::string name = context.source.options.text(option, usual);
    if (!name.empty() && name.size() <= kLongestName &&
        name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos)
      return name;
    throw context.source.options.error(option, fmt::format(R"("{}" cannot name a {})", name, option),
                                       "use up to 63 small letters, digits and _");
  };
  return {read("slot"), read("publication")};
}

std::optional<Names> Names::load(const stream::Stream& stream) {
  const std::string stored = stream.metadata(kNamesKey).value_or("");
  const std::vector<std::string_view> parts = split(stored, ' ');
  if (parts.size() != 2) return std::nullopt;
  return Names{std::string(parts[0]), std::string(parts[1])};
}

void Names::save(stream::Stream& stream) const { stream.save_metadata(kNamesKey, slot + " " + publication); }

std::string Names::slot_copy() const { return "tailrace_backlog_" + digest(slot, 16); }

std::optional<PublicationFacts> find_publication(Connection& connection, const std::string& name) {
  return publication_in(ask_about_publication(connection, name));
}

ObjectFacts ObjectFacts::read(const SourceContext& context, const Names& names) {
  const Result found = ask_about_publication(connection_of(context), names.publication);
  ObjectFacts facts{.names = names, .publication = publication_in(found), .is_standby = found.flag(0, 6)};
  facts.is_managed =
      context.creates_objects() && !facts.is_standby &&
      (!facts.publication || !facts.publication->is_from_our_script() || facts.publication->may_be_altered);
  return facts;
}

// With generated columns, a migration that adds one to a table with REPLICA IDENTITY FULL fails no update.
std::string publication_creation(const Connection& connection, const std::string& name) {
  return fmt::format(R"(CREATE PUBLICATION "{}" WITH ({}{}))", name, kPublicationSettings,
                     connection.server_version() >= kPublishesGeneratedColumns
                         ? ", publish_generated_columns = stored"
                         : "");
}

std::string generated_columns_publishing(const std::string& publication) {
  return fmt::format(R"(ALTER PUBLICATION "{}" SET (publish_generated_columns = stored))", publication);
}

// PostgreSQL 14 has no row filters, column lists or published schemas. A table's dependency on its schema is
// new when it has been moved out and back.
std::map<std::uint32_t, std::string> published_tables(Connection& connection, const std::string& name) {
  constexpr int kPublishesSchemas = 15'00'00;
  constexpr std::string_view kThroughSchema = R"((
      SELECT concat(n.oid, '/', d.xmin) FROM pg_depend d JOIN pg_publication_namespace n ON n.pnnspid = d.refobjid
      WHERE n.pnpubid = p.oid AND d.classid = 'pg_class'::regclass AND d.objid = t.relid
        AND d.refclassid = 'pg_namespace'::regclass LIMIT 1))";
  const Result result =
      connection.run(fmt::format(R"(
      SELECT t.relid, membership FROM pg_publication p, LATERAL pg_get_publication_tables(p.pubname::text) t
      LEFT JOIN pg_publication_rel r ON r.prrelid = t.relid AND r.prpubid = (SELECT oid FROM pg_publication WHERE pubname = $1),
      LATERAL (SELECT coalesce(r.oid::text, {})) m (membership)
      WHERE p.pubname = $1 AND (p.puballtables OR membership IS NOT NULL)
        AND to_jsonb(r) ->> 'prqual' IS NULL AND to_jsonb(r) ->> 'prattrs' IS NULL)",
                                 connection.server_version() >= kPublishesSchemas ? kThroughSchema : "NULL"),
                     {name});
  std::map<std::uint32_t, std::string> found;
  for (int row = 0; row < result.rows(); ++row) found[result.oid(row, 0)] = result.text(row, 1);
  return found;
}

Members read_members(Connection& connection, const std::string& name) {
  const Result result = connection.run(R"(
      SELECT r.prrelid, r.oid, format('%s.%I', c.relnamespace::regnamespace, c.relname),
             coalesce(to_jsonb(r) ->> 'prqual', to_jsonb(r) ->> 'prattrs') IS NOT NULL
      FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid JOIN pg_class c ON c.oid = r.prrelid
      WHERE p.pubname = $1)",
                                       {name});
  Members found;
  for (int row = 0; row < result.rows(); ++row) {
    const std::uint32_t table = result.oid(row, 0);
    found.ids[table] = result.text(row, 1);
    found.names[table] = result.text(row, 2);
    if (result.flag(row, 3)) found.filtered[table] = result.text(row, 2);
  }
  return found;
}

std::map<std::uint32_t, std::string> filtered_tables(Connection& connection, const std::string& name) {
  return read_members(connection, name).filtered;
}

std::vector<std::string> filter_removal(const std::string& publication, const std::string& table) {
  return {fmt::format(R"(ALTER PUBLICATION "{}" DROP TABLE ONLY {})", publication, table),
          fmt::format(R"(ALTER PUBLICATION "{}" ADD TABLE ONLY {})", publication, table)};
}

// We make a slot only after its publication.
void check_not_of_others(const SourceContext& context, const ObjectFacts& objects) {
  const config::Options& options = context.source.options;
  if (!options.has("slot") && !options.has("publication")) return;
  const Names& names = objects.names;
  const std::optional<PublicationFacts>& publication = objects.publication;
  const SlotState slot = slot_state(connection_of(context), names.slot);
  const auto refusal = [&](std::string_view option, const std::string& name) {
    return options.error(option, fmt::format("the {} {} was not made by Tailrace", option, name),
                         "to use it, set create_objects = false; or choose another name");
  };
  if (slot == SlotState::kUnfit) throw unfit_slot(context, names.slot);
  if (publication && !publication->is_of_a_stream()) throw refusal("publication", names.publication);
  if (!publication && slot != SlotState::kMissing && options.has("slot")) throw refusal("slot", names.slot);
}

void check_provided(const SourceContext& context, const ObjectFacts& objects,
                    const std::vector<Plan*>& plans) {
  Connection& connection = connection_of(context);
  const Names& names = objects.names;
  const std::optional<PublicationFacts>& publication = objects.publication;
  if (!publication) throw unprovided(context, "there is no publication " + names.publication);
  if (!publication->has_settings)
    throw unprovided(context,
                     fmt::format("the publication {} lacks {}", names.publication, kPublicationSettings));
  check_provided_slot(context, names.slot);
  std::set<std::uint32_t> unfit;
  if (!publication->has_generated_columns) unfit = with_generated_identity(connection, plans);
  const std::map<std::uint32_t, std::string> published = published_tables(connection, names.publication);
  const std::map<std::uint32_t, std::string> filtered = filtered_tables(connection, names.publication);
  check_each(plans, [&](const Plan& plan) {
    if (filtered.contains(plan.info.id)) {
      throw Error(Fault::kOperatorAction,
                  fmt::format("the publication {} does not have all of it, but a row filter or a column "
                              "list, and create_objects is false",
                              names.publication),
                  "have an administrator run " +
                      join(filter_removal(names.publication, filtered.at(plan.info.id)), "; "));
    }
    if (!published.contains(plan.info.id))
      throw unprovided(context, fmt::format("the publication {} does not have all of it", names.publication));
    if (unfit.contains(plan.info.id)) {
      throw unprovided(
          context,
          fmt::format("its replica identity has a generated column, which the publication {} leaves out",
                      names.publication));
    }
  });
}

void check_usable(const SourceContext& context, const stream::Stream* stream) {
  Connection& connection = connection_of(context);
  const ObjectFacts objects = ObjectFacts::read(context);
  const Names& names = objects.names;
  const std::optional<PublicationFacts>& publication = objects.publication;
  if (publication && !publication->is_from_our_script() && objects.is_managed &&
      (stream == nullptr ||
       (publication->comment != kStreamComment + stream->id() && !may_take_over(*stream))))
    throw held_by_another_folder("the publication and slot " + names.publication);
  // A daemon that is reading the slot may have taken the last free connection.
  if (connection.run("SELECT FROM pg_replication_slots WHERE slot_name = $1 AND active", {names.slot})
          .rows() == 0)
    Connection(context.source, Connection::Mode::kReplication, context.stop).run("IDENTIFY_SYSTEM");
}

// A slot cannot decode the log from before its publication was made, so it comes last.
void set_up_objects(const SourceContext& context, const std::vector<Plan*>& plans, db::Script& script) {
  Connection& connection = connection_of(context);
  const ObjectFacts objects = ObjectFacts::read(context);
  const Names& names = objects.names;
  const ServerFacts server = server_facts(context, names);
  if (!server.may_replicate) script.add(fmt::format("ALTER ROLE {} REPLICATION", server.role));
  const std::optional<PublicationFacts>& publication = objects.publication;
  if (!publication) {
    script.add(publication_creation(connection, names.publication));
    script.add(fmt::format(R"(COMMENT ON PUBLICATION "{}" IS '{}')", names.publication, kProvidedComment));
  } else if (!publication->has_settings) {
    script.add(fmt::format(R"(ALTER PUBLICATION "{}" SET ({}))", names.publication, kPublicationSettings));
  }
  if (publication && !publication->has_generated_columns &&
      !with_generated_identity(connection, plans).empty())
    script.add(generated_columns_publishing(names.publication));
  check_tables(context, plans, &script);
  set_up_members(context, objects, plans, script);
  set_up_slot(context, names.slot, server, script);
}

void tear_down_objects(const SourceContext& context, db::Script& script) {
  Connection& connection = connection_of(context);
  const Names names = Names::of(context);
  const SlotState slot = slot_state(connection, names.slot);
  const std::optional<PublicationFacts> publication = find_publication(connection, names.publication);
  const bool is_for_us = publication && (publication->is_of_a_stream() || publication->is_from_our_script());
  const bool slot_is_for_us = is_for_us || !context.source.options.has("slot") || !context.creates_objects();
  if ((slot == SlotState::kUsable || slot == SlotState::kLost || slot == SlotState::kTwoPhase) &&
      slot_is_for_us)
    script.add(slot_removal(names.slot));
  if (is_for_us) script.add(fmt::format(R"(DROP PUBLICATION "{}")", names.publication));
}

std::optional<std::uint64_t> retained_bytes(const SourceContext& context, const stream::Stream& stream) {
  const Result slot = connection_of(context).run(
      fmt::format("SELECT greatest({} - restart_lsn, 0) FROM pg_replication_slots WHERE slot_name = $1",
                  kLogEnd),
      {Names::load(stream).value_or(Names()).slot});
  return slot.rows() == 0 ? std::nullopt : parse_number<std::uint64_t>(slot.text(0, 0));
}

}  // namespace tailrace::capture::wal
