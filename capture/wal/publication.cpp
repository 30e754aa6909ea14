#include "capture/wal/publication.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "capture/storage.h"
#include "capture/wal/objects.h"
#include "capture/wal/requirements.h"
#include "model/text.h"

namespace tailrace::capture::wal {
namespace {

using db::postgres::Result;

}  // namespace

Publication::Publication(const Context& context, std::string name)
    : context_(context),
      connection_(connection_of(context.site)),
      name_(std::move(name)),
      comment_(kStreamComment + context.stream.id()) {}

std::optional<bool> Publication::is_ours() {
  const std::optional<PublicationFacts> found = find_publication(connection_, name_);
  if (!found) return std::nullopt;
  return found->comment == comment_;
}

std::string Publication::claim() {
  const auto inspect = [&] { return find_publication(connection_, name_).value_or(PublicationFacts()); };
  if (!context_.site.creates_objects()) return inspect().identity;
  const std::optional<bool> ours = is_ours();
  check_not_of_others(context_.site);
  if (ours == false && !may_take_over(context_.stream))
    throw held_by_another_folder("the publication and slot " + name_);
  if (ours != true) {
    connection_.run(fmt::format(
        R"(DROP PUBLICATION IF EXISTS "{0}"; CREATE PUBLICATION "{0}" WITH ({1}); COMMENT ON PUBLICATION "{0}" IS '{2}')",
        name_, kPublicationSettings, comment_));
  }
  if (!inspect().has_settings)
    connection_.run(fmt::format(R"(ALTER PUBLICATION "{}" SET ({}))", name_, kPublicationSettings));
  return inspect().identity;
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

void Publication::change_members(const std::vector<Table*>& tables) {
  std::map<std::uint32_t, std::string> unwanted = members();
  // A migration that holds one table must not hold up the others.
  const auto alter = [&](const std::string& change) {
    return survive(context_.site.database, [&] {
      connection_.run(
          fmt::format(R"(SET LOCAL lock_timeout = '2s'; ALTER PUBLICATION "{}" {})", name_, change));
    });
  };
  for (Table* table : tables) {
    if (unwanted.erase(table->plan.info.id) > 0) continue;
    table->plan.problem = alter("ADD TABLE ONLY " + context_.site.database.quote_table(table->plan.name));
  }
  for (const auto& [id, membership] : unwanted) {
    const std::string table = connection_.run(fmt::format("SELECT {}::regclass", id)).text(0, 0);
    // One that is busy leaves in a later round.
    if (const std::optional<Error> error = alter("DROP TABLE ONLY " + table);
        error && error->fault() != Fault::kPassing)
      throw Error(*error);
  }
}

std::set<std::uint32_t> Publication::publish(const std::vector<Table*>& tables) {
  const bool creates = context_.site.creates_objects();
  if (creates) change_members(tables);
  auto memberships = creates ? members() : published_tables(connection_, name_);
  // An administrator may change the settings, and change them back, while we read.
  const std::string settings = find_publication(connection_, name_).value_or(PublicationFacts()).identity;
  std::vector<std::string> ids;
  ids.reserve(tables.size());
  for (const Table* table : tables) ids.push_back(std::to_string(table->plan.info.id));
  auto parts = read_parts(connection_, ids);
  std::set<std::uint32_t> holders;
  for (Table* table : tables) {
    const std::uint32_t id = table->plan.info.id;
    table->attachment = memberships[id] + " " + settings;
    for (const Part& part : parts[id]) holders.insert(part.id);
  }
  attach_storage(context_, tables);
  return holders;
}

void Publication::drop() { connection_.run(fmt::format(R"(DROP PUBLICATION IF EXISTS "{}")", name_)); }

}  // namespace tailrace::capture::wal
