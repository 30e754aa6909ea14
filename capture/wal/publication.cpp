#include "capture/wal/publication.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "capture/storage.h"
#include "capture/wal/requirements.h"
#include "model/text.h"

namespace tailrace::capture::wal {
namespace {

using db::postgres::Result;

constexpr std::string_view kSettings =
    "publish = 'insert, update, delete, truncate', publish_via_partition_root = true";

}  // namespace

std::string object_name(const Site& site) {
  constexpr std::size_t kLongestStem = 54;
  const std::string database = connection_of(site).run("SELECT current_database()").text(0, 0);
  const std::string whole = fmt::format("{}.{}.{}", site.config.name, site.source.name, database);
  std::string stem = lower_case(whole).substr(0, kLongestStem);
  std::ranges::replace_if(stem, [](unsigned char each) { return std::isalnum(each) == 0; }, '_');
  return stem + "_" + digest(whole, 8);
}

Publication::Publication(const Context& context)
    : context_(context),
      connection_(connection_of(context.site)),
      name_(object_name(context.site)),
      comment_("Tailrace stream " + context.stream.id()) {}

std::optional<bool> Publication::is_ours() {
  const Result found = connection_.run(
      "SELECT obj_description(oid, 'pg_publication') FROM pg_publication WHERE pubname = $1", {name_});
  if (found.rows() == 0) return std::nullopt;
  return found.text(0, 0) == comment_;
}

std::string Publication::claim() {
  const std::optional<bool> ours = is_ours();
  if (ours == false && !may_take_over(context_.stream))
    throw held_by_another_folder("the publication and slot " + name_);
  if (ours != true) {
    connection_.run(fmt::format(
        R"(DROP PUBLICATION IF EXISTS "{0}"; CREATE PUBLICATION "{0}" WITH ({1}); COMMENT ON PUBLICATION "{0}" IS '{2}')",
        name_, kSettings, comment_));
  }
  const auto inspect = [&] {
    return connection_.run(
        "SELECT concat(oid, '/', xmin), pubinsert AND pubupdate AND pubdelete AND pubtruncate AND pubviaroot "
        "FROM pg_publication WHERE pubname = $1",
        {name_});
  };
  if (!inspect().flag(0, 1))
    connection_.run(fmt::format(R"(ALTER PUBLICATION "{}" SET ({}))", name_, kSettings));
  return inspect().text(0, 0);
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

std::set<std::uint32_t> Publication::publish(const std::vector<Table*>& tables) {
  std::map<std::uint32_t, std::string> unwanted = members();
  std::vector<std::string> ids;
  // A migration that holds one table must not hold up the others.
  const auto alter = [&](const std::string& change) {
    return survive(context_.site.database, [&] {
      connection_.run(
          fmt::format(R"(SET LOCAL lock_timeout = '2s'; ALTER PUBLICATION "{}" {})", name_, change));
    });
  };
  for (Table* table : tables) {
    ids.push_back(std::to_string(table->plan.info.id));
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
  auto memberships = members();
  auto parts = read_parts(connection_, ids);
  std::set<std::uint32_t> holders;
  for (Table* table : tables) {
    const std::uint32_t id = table->plan.info.id;
    table->attachment = memberships[id];
    for (const Part& part : parts[id]) holders.insert(part.id);
  }
  attach_storage(context_, tables);
  return holders;
}

void Publication::drop() { connection_.run(fmt::format(R"(DROP PUBLICATION IF EXISTS "{}")", name_)); }

}  // namespace tailrace::capture::wal
