#include "capture/wal/objects.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "capture/table.h"
#include "capture/wal/heirs.h"
#include "capture/wal/requirements.h"

namespace tailrace::capture::wal {
namespace {

using db::postgres::Connection;
using db::postgres::Result;

constexpr std::string_view kNamesKey = "wal/objects";

constexpr std::string_view kProvidedComment = "For Tailrace";

enum class SlotState : std::uint8_t { kMissing, kLost, kUnfit, kUsable };

SlotState slot_state(Connection& connection, const std::string& name) {
  const Result slot = connection.run(
      "SELECT plugin = 'pgoutput' AND database = current_database(), wal_status = 'lost' FROM "
      "pg_replication_slots WHERE slot_name = $1",
      {name});
  if (slot.rows() == 0) return SlotState::kMissing;
  if (!slot.flag(0, 0)) return SlotState::kUnfit;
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

// A slot's name must be unique in the whole cluster.
std::string usual_name(const SourceContext& context) {
  constexpr std::size_t kLongestStem = 54;
  const std::string database = connection_of(context).run("SELECT current_database()").text(0, 0);
  const std::string whole = fmt::format("{}.{}.{}", context.config.name, context.source.name, database);
  std::string stem = lower_case(whole).substr(0, kLongestStem);
  std::ranges::replace_if(stem, [](unsigned char each) { return std::isalnum(each) == 0; }, '_');
  return stem + "_" + digest(whole, 8);
}

void set_up_members(const SourceContext& context, const std::string& publication,
                    const std::vector<Plan*>& plans, db::Script& script) {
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
  const HeirParts heirs = read_heir_parts(context, plans);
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

std::optional<PublicationFacts> find_publication(Connection& connection, const std::string& name) {
  const Result found = connection.run(
      "SELECT oid, concat(oid, '/', xmin), obj_description(oid, 'pg_publication'), "
      "pubinsert AND pubupdate AND pubdelete AND pubtruncate AND pubviaroot FROM pg_publication WHERE "
      "pubname = $1",
      {name});
  if (found.rows() == 0) return std::nullopt;
  return PublicationFacts{found.text(0, 0), found.text(0, 1), found.text(0, 2), found.flag(0, 3)};
}

// PostgreSQL 14 has no row filters or column lists.
std::map<std::uint32_t, std::string> published_tables(Connection& connection, const std::string& name) {
  const Result result = connection.run(R"(
      SELECT t.relid, r.oid FROM pg_publication p, LATERAL pg_get_publication_tables(p.pubname::text) t
      LEFT JOIN pg_publication_rel r ON r.prrelid = t.relid AND r.prpubid = (SELECT oid FROM pg_publication WHERE pubname = $1)
      WHERE p.pubname = $1 AND (p.puballtables OR r.oid IS NOT NULL)
        AND to_jsonb(r) ->> 'prqual' IS NULL AND to_jsonb(r) ->> 'prattrs' IS NULL)",
                                       {name});
  std::map<std::uint32_t, std::string> found;
  for (int row = 0; row < result.rows(); ++row) found[result.oid(row, 0)] = result.text(row, 1);
  return found;
}

std::map<std::uint32_t, std::string> filtered_tables(Connection& connection, const std::string& name) {
  const Result result = connection.run(R"(
      SELECT r.prrelid, format('%s.%I', c.relnamespace::regnamespace, c.relname)
      FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid JOIN pg_class c ON c.oid = r.prrelid
      WHERE p.pubname = $1 AND coalesce(to_jsonb(r) ->> 'prqual', to_jsonb(r) ->> 'prattrs') IS NOT NULL)",
                                       {name});
  std::map<std::uint32_t, std::string> found;
  for (int row = 0; row < result.rows(); ++row) found[result.oid(row, 0)] = result.text(row, 1);
  return found;
}

std::vector<std::string> filter_removal(const std::string& publication, const std::string& table) {
  return {fmt::format(R"(ALTER PUBLICATION "{}" DROP TABLE ONLY {})", publication, table),
          fmt::format(R"(ALTER PUBLICATION "{}" ADD TABLE ONLY {})", publication, table)};
}

// We make a slot only after its publication.
void check_not_of_others(const SourceContext& context) {
  const config::Options& options = context.source.options;
  if (!options.has("slot") && !options.has("publication")) return;
  const Names names = Names::of(context);
  const std::optional<PublicationFacts> publication =
      find_publication(connection_of(context), names.publication);
  const SlotState slot = slot_state(connection_of(context), names.slot);
  const auto refusal = [&](std::string_view option, const std::string& name) {
    return options.error(option, fmt::format("the {} {} was not made by Tailrace", option, name),
                         "to use it, set create_objects = false; or choose another name");
  };
  if (slot == SlotState::kUnfit) throw unfit_slot(context, names.slot);
  if (publication && !publication->is_of_a_stream()) throw refusal("publication", names.publication);
  if (!publication && slot != SlotState::kMissing && options.has("slot")) throw refusal("slot", names.slot);
}

void check_provided(const SourceContext& context, const std::vector<Plan*>& plans) {
  Connection& connection = connection_of(context);
  const Names names = Names::of(context);
  const std::optional<PublicationFacts> publication = find_publication(connection, names.publication);
  if (!publication) throw db::needs_administrator("there is no publication " + names.publication);
  if (!publication->has_settings)
    throw db::needs_administrator(
        fmt::format("the publication {} lacks {}", names.publication, kPublicationSettings));
  const SlotState slot = slot_state(connection, names.slot);
  if (slot == SlotState::kUnfit) throw unfit_slot(context, names.slot);
  if (slot != SlotState::kUsable)
    throw db::needs_administrator(fmt::format("the slot {} is missing or lost", names.slot));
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
      throw db::needs_administrator(
          fmt::format("the publication {} does not have all of it", names.publication));
  });
}

void check_usable(const SourceContext& context, const stream::Stream* stream) {
  Connection& connection = connection_of(context);
  const Names names = Names::of(context);
  const std::optional<PublicationFacts> publication = find_publication(connection, names.publication);
  if (publication && context.creates_objects() &&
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
  const Names names = Names::of(context);
  const ServerFacts server = server_facts(context);
  if (!server.may_replicate) script.add(fmt::format("ALTER ROLE {} REPLICATION", server.role));
  const std::optional<PublicationFacts> publication = find_publication(connection, names.publication);
  if (!publication) {
    script.add(fmt::format(R"(CREATE PUBLICATION "{}" WITH ({}))", names.publication, kPublicationSettings));
    script.add(fmt::format(R"(COMMENT ON PUBLICATION "{}" IS '{}')", names.publication, kProvidedComment));
  } else if (!publication->has_settings) {
    script.add(fmt::format(R"(ALTER PUBLICATION "{}" SET ({}))", names.publication, kPublicationSettings));
  }
  check_tables(context, plans);
  set_up_members(context, names.publication, plans, script);
  const SlotState slot = slot_state(connection, names.slot);
  if (slot == SlotState::kUnfit) throw unfit_slot(context, names.slot);
  if (server.wal_level != "logical") {
    script.add("ALTER SYSTEM SET wal_level = logical");
    script.comment("Restart the server, and use `tailrace check --sql` again for the slot.");
  } else if (slot != SlotState::kUsable) {
    if (slot == SlotState::kLost) script.add(slot_removal(names.slot));
    script.comment("From here on the server keeps its log until Tailrace has read it.");
    script.add(fmt::format("SELECT pg_create_logical_replication_slot('{}', 'pgoutput')", names.slot));
  }
}

void tear_down_objects(const SourceContext& context, db::Script& script) {
  Connection& connection = connection_of(context);
  const Names names = Names::of(context);
  const SlotState slot = slot_state(connection, names.slot);
  const std::optional<PublicationFacts> publication = find_publication(connection, names.publication);
  const bool is_for_us =
      publication && (publication->is_of_a_stream() || publication->comment == kProvidedComment);
  const bool slot_is_for_us = is_for_us || !context.source.options.has("slot") || !context.creates_objects();
  if ((slot == SlotState::kUsable || slot == SlotState::kLost) && slot_is_for_us)
    script.add(slot_removal(names.slot));
  if (is_for_us) script.add(fmt::format(R"(DROP PUBLICATION "{}")", names.publication));
}

std::optional<std::uint64_t> retained_bytes(const SourceContext& context, const stream::Stream& stream) {
  const Result slot = connection_of(context).run(
      "SELECT greatest(pg_current_wal_lsn() - restart_lsn, 0) FROM pg_replication_slots WHERE slot_name = $1 "
      "AND NOT pg_is_in_recovery()",
      {Names::load(stream).value_or(Names()).slot});
  return slot.rows() == 0 ? std::nullopt : parse_number<std::uint64_t>(slot.text(0, 0));
}

}  // namespace tailrace::capture::wal
