#include "capture/wal/publication.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "capture/wal/requirements.h"
#include "model/text.h"

namespace tailrace::capture::wal {
namespace {

using db::postgres::Result;

constexpr std::string_view kSettings =
    "publish = 'insert, update, delete, truncate', publish_via_partition_root = true";

// A partition that has never held a row brought none with it, so adding it needs no scan.
bool is_pristine(db::postgres::Connection& connection, const Part& part) {
  return part.never_rewritten &&
         connection.run("SELECT pg_relation_size($1::oid) = 0", {std::to_string(part.id)}).flag(0, 0);
}

// The labels of the enums that each table uses, also within arrays and domains.
std::map<std::uint32_t, std::vector<std::string>> read_enum_labels(
    db::postgres::Connection& connection, const std::vector<std::string>& table_ids) {
  const Result result = connection.run(R"(
      WITH RECURSIVE used AS (
        SELECT attrelid, atttypid AS type FROM pg_attribute WHERE attrelid = ANY ($1::oid[]) AND atttypid >= 16384
        UNION
        SELECT attrelid, greatest(t.typbasetype, t.typelem) FROM used JOIN pg_type t ON t.oid = type)
      SELECT attrelid, concat(e.oid, '=', e.enumlabel) FROM used JOIN pg_enum e ON e.enumtypid = type ORDER BY 1, e.oid)",
                                       {db::postgres::array_literal(table_ids)});
  std::map<std::uint32_t, std::vector<std::string>> labels;
  for (int row = 0; row < result.rows(); ++row) labels[result.oid(row, 0)].push_back(result.text(row, 1));
  return labels;
}

// A token that changes when a part of the table was rewritten, truncated, detached or attached with rows,
// or when a label was renamed.
std::string storage_token(const Context& context, const Table& table, const std::vector<Part>& parts,
                          const std::vector<std::string>& labels) {
  const std::string name = fmt::format("wal/parts/{}", table.schema->table_id);
  const std::string stored = context.stream.note(name).value_or("");
  ByteReader in(stored);
  std::string token(in.done() ? random_id() : in.string());
  std::set<std::string_view> known;
  while (!in.done()) known.insert(in.string());

  bool unbroken = true;
  for (const Part& part : parts) {
    if (known.erase(part.storage) == 0)
      unbroken = unbroken && !stored.empty() && is_pristine(connection_of(context.site), part);
  }
  for (const std::string& label : labels) known.erase(label);
  if (!unbroken || !known.empty()) token = random_id();
  std::string note;
  put_string(note, token);
  for (const Part& part : parts) put_string(note, part.storage);
  for (const std::string& label : labels) put_string(note, label);
  if (note != stored) context.stream.save_note(name, note);
  return token;
}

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
  for (const Table* table : tables) {
    ids.push_back(std::to_string(table->plan.info.id));
    if (unwanted.erase(table->plan.info.id) > 0) continue;
    connection_.run(fmt::format(R"(ALTER PUBLICATION "{}" ADD TABLE ONLY {})", name_,
                                context_.site.database.quote_table(table->plan.name)));
  }
  for (const auto& [id, membership] : unwanted) {
    const std::string table = connection_.run(fmt::format("SELECT {}::regclass", id)).text(0, 0);
    connection_.run(fmt::format(R"(ALTER PUBLICATION "{}" DROP TABLE ONLY {})", name_, table));
  }
  auto memberships = members();
  auto parts = read_parts(connection_, ids);
  auto labels = read_enum_labels(connection_, ids);
  std::set<std::uint32_t> holders;
  for (Table* table : tables) {
    const std::uint32_t id = table->plan.info.id;
    table->attachment = memberships[id] + " " + storage_token(context_, *table, parts[id], labels[id]);
    for (const Part& part : parts[id]) holders.insert(part.id);
  }
  return holders;
}

void Publication::drop() { connection_.run(fmt::format(R"(DROP PUBLICATION IF EXISTS "{}")", name_)); }

}  // namespace tailrace::capture::wal
