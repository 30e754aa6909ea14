#include "capture/wal/publication.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/log.h"
#include "base/text.h"
#include "capture/schema/storage.h"
#include "capture/wal/requirements.h"

namespace tailrace::capture::wal {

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

ObjectFacts Publication::claim(const Names& names) {
  ObjectFacts objects = ObjectFacts::read(context_, names);
  if (objects.is_managed) check_not_of_others(context_, objects);
  if (const std::optional<PublicationFacts> found = objects.publication;
      objects.is_managed && (!found || found->comment != comment_)) {
    const std::string mark = fmt::format(R"(COMMENT ON PUBLICATION "{}" IS '{}')", name_, comment_);
    if (found && found->is_from_our_script()) {
      connection_.run(mark);
    } else {
      if (found && !may_take_over(context_.stream))
        throw held_by_another_folder("the publication and slot " + name_);
      connection_.run(fmt::format(R"(DROP PUBLICATION IF EXISTS "{}"; {}; {})", name_,
                                  publication_creation(connection_, name_), mark));
    }
    objects = ObjectFacts::read(context_, names);
  }
  claimed_id_ = objects.publication.value_or(PublicationFacts()).id;
  return objects;
}

void Publication::check_still_there(const ObjectFacts& objects) const {
  if (objects.publication.value_or(PublicationFacts()).id == claimed_id_) return;
  throw Error(Fault::kTransient, fmt::format("the publication {} was dropped", name_));
}

bool Publication::restore_settings(const PublicationFacts& facts) {
  if (facts.has_settings) return false;
  log::warn(fmt::format("source \"{}\": the settings of the publication {} were changed, and are set back",
                        context_.source.name, name_));
  connection_.run(fmt::format(R"(ALTER PUBLICATION "{}" SET ({}))", name_, kPublicationSettings));
  return true;
}

// A publication from before PostgreSQL 18 lacks the setting. It gets it only once the application's updates
// depend on it, because any change of the settings has all tables scanned.
bool Publication::publish_generated_columns(const PublicationFacts& facts,
                                            const std::map<std::uint32_t, std::vector<Part>>& parts,
                                            const HeirParts& heirs) {
  const auto needs_them = [](const auto& table) {
    return std::ranges::any_of(table.second, [](const auto& part) { return part.has_stored_in_identity; });
  };
  if (facts.has_generated_columns ||
      (std::ranges::none_of(parts, needs_them) && std::ranges::none_of(heirs, needs_them)))
    return false;
  connection_.run(generated_columns_publishing(name_));
  return true;
}

// A migration that holds one table must not hold up the others.
std::optional<Error> Publication::alter(const std::string& statements) {
  return survive(context_.database, [&] { connection_.run("SET LOCAL lock_timeout = '2s'; " + statements); });
}

// Many tables go in one statement. While that has locked some of them it must not wait for others, or it
// could deadlock with an application's transaction. So it gives up at once, and each half is tried by itself.
std::vector<std::optional<Error>> Publication::alter_each(std::string_view verb,
                                                          const std::vector<std::string>& tables) {
  constexpr std::size_t kMostLocks = 256;
  std::vector<std::optional<Error>> errors(tables.size());
  std::vector<std::pair<std::size_t, std::size_t>> spans;
  if (!tables.empty()) spans.emplace_back(0, tables.size());
  while (!spans.empty()) {
    const auto [first, count] = spans.back();
    spans.pop_back();
    std::string sql = fmt::format(R"(ALTER PUBLICATION "{}" {} TABLE ONLY {})", name_, verb, tables[first]);
    if (count == 1) {
      errors[first] = alter(sql);
      continue;
    }
    if (count <= kMostLocks) {
      for (std::size_t at = first + 1; at < first + count; ++at) sql += ", ONLY " + tables[at];
      if (!alter("SET LOCAL lock_timeout = '1ms'; " + sql)) continue;
    }
    spans.emplace_back(first + (count / 2), count - (count / 2));
    spans.emplace_back(first, count / 2);
  }
  return errors;
}

bool Publication::change_members(const Members& members, const std::vector<Table*>& tables,
                                 const HeirParts& heirs) {
  std::map<std::uint32_t, std::string> unwanted = members.names;
  std::vector<std::string> added;
  std::vector<Plan*>
      plans;  // One for each that is added. Null for an heir, which is scanned until it can be.
  const auto want = [&](Table& table, std::uint32_t id, const std::string& name) {
    const bool is_member = unwanted.erase(id) > 0;
    if (is_member && !members.filtered.contains(id)) return;
    Plan* const plan = id == table.plan.info.id ? &table.plan : nullptr;
    // A restored server may give the new membership the id of the one that it has forgotten.
    if (plan != nullptr) table.progress.revision.clear();
    if (!is_member) {
      added.push_back(name);
      plans.push_back(plan);
      return;
    }
    log::warn(fmt::format(
        "source \"{}\": the publication {} has a row filter or a column list for {}, which is removed",
        context_.source.name, name_, name));
    const std::optional<Error> error = alter(join(filter_removal(name_, name), "; "));
    if (plan != nullptr) plan->problem = error;
  };
  for (Table* table : tables) {
    want(*table, table->plan.info.id, context_.database.quote_table(table->plan.name));
    for (const HeirPart& heir : heirs.at(table->plan.info.id)) {
      if (heir.obstacle.empty()) want(*table, heir.id, heir.name);
    }
  }
  const std::vector<std::optional<Error>> errors = alter_each("ADD", added);
  for (std::size_t at = 0; at < added.size(); ++at) {
    if (plans[at] != nullptr) plans[at]->problem = errors[at];
  }
  drop_members(unwanted);
  return !added.empty() || !unwanted.empty() || !members.filtered.empty();
}

// One that is busy leaves in a later round.
void Publication::drop_members(const std::map<std::uint32_t, std::string>& unwanted) {
  std::vector<std::string> names;
  names.reserve(unwanted.size());
  for (const auto& [id, name] : unwanted) names.push_back(name);
  for (const std::optional<Error>& error : alter_each("DROP", names)) {
    if (error && error->fault() != Fault::kTransient) throw Error(*error);
  }
}

std::set<std::uint32_t> Publication::publish(const std::vector<Table*>& tables, const ObjectFacts& objects) {
  std::vector<Plan*> plans;
  std::vector<std::string> ids;
  for (Table* table : tables) {
    plans.push_back(&table->plan);
    ids.push_back(std::to_string(table->plan.info.id));
  }
  const HeirParts heirs = read_heir_parts(context_, objects, plans);
  auto parts = read_parts(connection_, ids);
  Members members = read_members(connection_, name_);
  PublicationFacts facts = objects.publication.value_or(PublicationFacts());
  if (objects.is_managed) {
    const bool has_restored = objects.publication && restore_settings(facts);
    if (publish_generated_columns(facts, parts, heirs) || has_restored)
      facts = find_publication(connection_, name_).value_or(PublicationFacts());
    if (change_members(members, tables, heirs)) members = read_members(connection_, name_);
  }
  auto memberships = objects.is_managed ? members.ids : published_tables(connection_, name_);
  for (const auto& [id, name] : members.filtered) memberships.erase(id);
  // An administrator may change the settings, and change them back, while we read.
  const std::string& settings = facts.identity;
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
