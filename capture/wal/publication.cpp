#include "capture/wal/publication.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/log.h"
#include "base/text.h"
#include "capture/schema/storage.h"
#include "capture/wal/objects.h"
#include "capture/wal/requirements.h"

namespace tailrace::capture::wal {
namespace {

using db::postgres::Result;

}  // namespace

Publication::Publication(const Context& context, std::string name)
    : context_(context),
      connection_(connection_of(context)),
      name_(std::move(name)),
      comment_(kStreamComment + context.stream.id()) {}

std::optional<bool> Publication::is_ours() {
  const std::optional<PublicationFacts> found = find_publication(connection_, name_);
  if (!found) return std::nullopt;
  return found->comment == comment_;
}

std::string Publication::claim() {
  if (manages_publication(context_)) {
    check_not_of_others(context_);
    const std::optional<PublicationFacts> found = find_publication(connection_, name_);
    const std::string mark = fmt::format(R"(COMMENT ON PUBLICATION "{}" IS '{}')", name_, comment_);
    if (found && found->is_from_our_script()) {
      connection_.run(mark);
    } else if (!found || found->comment != comment_) {
      if (found && !may_take_over(context_.stream))
        throw held_by_another_folder("the publication and slot " + name_);
      connection_.run(fmt::format(R"(DROP PUBLICATION IF EXISTS "{}"; {}; {})", name_,
                                  publication_creation(connection_, name_), mark));
    }
  }
  claimed_id_ = find_publication(connection_, name_).value_or(PublicationFacts()).id;
  return claimed_id_;
}

void Publication::check_still_there() {
  if (find_publication(connection_, name_).value_or(PublicationFacts()).id == claimed_id_) return;
  throw Error(Fault::kTransient, fmt::format("the publication {} was dropped", name_));
}

// The id of each published table's membership, which is new each time that the table is added.
std::map<std::uint32_t, std::string> Publication::members() {
  const Result result = connection_.run(
      "SELECT r.prrelid, r.oid FROM pg_publication_rel r JOIN pg_publication p ON p.oid = r.prpubid WHERE "
      "p.pubname = $1",
      {name_});
  std::map<std::uint32_t, std::string> found;
  for (int row = 0; row < result.rows(); ++row) found[result.oid(row, 0)] = result.text(row, 1);
  return found;
}

void Publication::restore_settings() {
  const std::optional<PublicationFacts> facts = find_publication(connection_, name_);
  if (!facts || facts->has_settings) return;
  log::warn(fmt::format("source \"{}\": the settings of the publication {} were changed, and are set back",
                        context_.source.name, name_));
  connection_.run(fmt::format(R"(ALTER PUBLICATION "{}" SET ({}))", name_, kPublicationSettings));
}

// A publication from before PostgreSQL 18 lacks the setting. It gets it only once the application's updates
// depend on it, because any change of the settings has all tables scanned.
void Publication::publish_generated_columns(const std::map<std::uint32_t, std::vector<Part>>& parts,
                                            const HeirParts& heirs) {
  const auto needs_them = [](const auto& table) {
    return std::ranges::any_of(table.second, [](const auto& part) { return part.has_stored_in_identity; });
  };
  if (std::ranges::none_of(parts, needs_them) && std::ranges::none_of(heirs, needs_them)) return;
  if (!find_publication(connection_, name_).value_or(PublicationFacts()).has_generated_columns)
    connection_.run(generated_columns_publishing(name_));
}

// A migration that holds one table must not hold up the others.
std::optional<Error> Publication::alter(const std::string& statements) {
  return survive(context_.database, [&] { connection_.run("SET LOCAL lock_timeout = '2s'; " + statements); });
}

void Publication::change_members(const std::vector<Table*>& tables, const HeirParts& heirs) {
  std::map<std::uint32_t, std::string> unwanted = members();
  const std::map<std::uint32_t, std::string> filtered = filtered_tables(connection_, name_);
  const auto add = [&](Table& table, std::uint32_t id, const std::string& name) -> std::optional<Error> {
    const bool is_member = unwanted.erase(id) > 0;
    if (is_member && !filtered.contains(id)) return std::nullopt;
    // A restored server may give the new membership the id of the one that it has forgotten.
    if (id == table.plan.info.id) table.progress.revision.clear();
    if (!is_member) return alter(fmt::format(R"(ALTER PUBLICATION "{}" ADD TABLE ONLY {})", name_, name));
    log::warn(fmt::format(
        "source \"{}\": the publication {} has a row filter or a column list for {}, which is removed",
        context_.source.name, name_, name));
    return alter(join(filter_removal(name_, name), "; "));
  };
  for (Table* table : tables) {
    table->plan.problem = add(*table, table->plan.info.id, context_.database.quote_table(table->plan.name));
    // An heir that cannot be added just now is scanned meanwhile.
    for (const HeirPart& heir : heirs.at(table->plan.info.id)) {
      if (heir.obstacle.empty()) add(*table, heir.id, heir.name);
    }
  }
  for (const auto& [id, membership] : unwanted) {
    const std::string table = connection_.run(fmt::format("SELECT {}::regclass", id)).text(0, 0);
    // One that is busy leaves in a later round.
    if (const std::optional<Error> error =
            alter(fmt::format(R"(ALTER PUBLICATION "{}" DROP TABLE ONLY {})", name_, table));
        error && error->fault() != Fault::kTransient)
      throw Error(*error);
  }
}

std::set<std::uint32_t> Publication::publish(const std::vector<Table*>& tables) {
  std::vector<Plan*> plans;
  std::vector<std::string> ids;
  for (Table* table : tables) {
    plans.push_back(&table->plan);
    ids.push_back(std::to_string(table->plan.info.id));
  }
  const HeirParts heirs = read_heir_parts(context_, plans);
  auto parts = read_parts(connection_, ids);
  const bool creates = manages_publication(context_);
  if (creates) {
    restore_settings();
    publish_generated_columns(parts, heirs);
    change_members(tables, heirs);
  }
  auto memberships = creates ? members() : published_tables(connection_, name_);
  for (const auto& [id, name] : filtered_tables(connection_, name_)) memberships.erase(id);
  // An administrator may change the settings, and change them back, while we read.
  const std::string settings = find_publication(connection_, name_).value_or(PublicationFacts()).identity;
  std::set<std::uint32_t> holders;
  for (Table* table : tables) {
    const std::uint32_t id = table->plan.info.id;
    table->attachment = memberships[id] + " " + settings;
    for (const Part& part : parts[id]) holders.insert(part.id);
    for (const HeirPart& heir : heirs.at(id)) {
      if (!heir.obstacle.empty() || !memberships.contains(heir.id)) continue;
      table->attachment += " " + memberships[heir.id];
      holders.insert(heir.id);
    }
  }
  attach_storage(context_, tables);
  return holders;
}

void Publication::drop() { connection_.run(fmt::format(R"(DROP PUBLICATION IF EXISTS "{}")", name_)); }

}  // namespace tailrace::capture::wal
