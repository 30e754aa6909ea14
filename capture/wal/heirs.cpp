#include "capture/wal/heirs.h"

#include <fmt/core.h>

#include <algorithm>

#include "capture/polling/poll_schedule.h"
#include "capture/wal/requirements.h"

namespace tailrace::capture::wal {
namespace {

// As often as `compare` reads a table.
constexpr std::chrono::minutes kScanUnpublishedEvery(1);
// Beyond this, a scan costs little more than looking them up.
constexpr std::size_t kMostRemovedKeys = 100'000;
constexpr std::size_t kKeysPerLookup = 5000;

struct PublicationRights {
  bool is_managed = false;
  bool has_generated_columns = false;
};

std::string obstacle_to(const Plan& plan, const Part& part, const PublicationRights& rights) {
  if (rights.is_managed && !part.is_ours) return "only its owner may publish it";
  if (part.has_stored_in_identity && !rights.is_managed && !rights.has_generated_columns)
    return "its replica identity has a generated column, which the publication leaves out";
  try {
    check_part(plan, part);
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace

HeirParts read_heir_parts(const SourceContext& context, const ObjectFacts& objects,
                          const std::vector<Plan*>& plans) {
  std::vector<std::string> ids;
  std::map<std::uint32_t, int> parents;
  for (const Plan* plan : plans) {
    for (const std::uint32_t id : plan->info.heir_ids) {
      if (++parents[id] == 1) ids.push_back(std::to_string(id));
    }
  }
  std::map<std::uint32_t, std::vector<Part>> parts;
  if (!ids.empty()) parts = read_parts(connection_of(context), ids);
  const PublicationRights rights{objects.is_managed,
                                 !objects.publication || objects.publication->has_generated_columns};
  HeirParts heirs;
  for (const Plan* plan : plans) {
    std::vector<HeirPart>& own = heirs[plan->info.id];
    for (const std::uint32_t id : plan->info.heir_ids) {
      for (const Part& part : parts[id]) {
        own.push_back(
            {id, part.name,
             parents[id] > 1 ? "it inherits from several captured tables" : obstacle_to(*plan, part, rights),
             part.has_stored_in_identity});
      }
    }
  }
  return heirs;
}

void explain_scanned_heirs(const SourceContext& context, const ObjectFacts& objects,
                           const std::vector<Plan*>& plans) {
  const HeirParts heirs = read_heir_parts(context, objects, plans);
  std::map<std::uint32_t, std::string> provided;
  const bool is_managed = objects.is_managed;
  if (!is_managed) provided = published_tables(connection_of(context), objects.names.publication);
  for (Plan* plan : plans) {
    for (const HeirPart& heir : heirs.at(plan->info.id)) {
      if (heir.obstacle.empty() && (is_managed || provided.contains(heir.id))) continue;
      plan->notes.push_back(fmt::format(
          "the rows of the inheriting table {} are found by scanning every minute, because {}", heir.name,
          heir.obstacle.empty() ? "the publication lacks it; `tailrace check --sql` adds it"
                                : heir.obstacle));
    }
  }
}

void HeirScans::attach(const std::vector<Table*>& tables, const std::set<std::uint32_t>& published) {
  std::map<TableName, Family> families;
  for (Table* table : tables) {
    const std::vector<std::uint32_t>& heirs = table->plan.info.heir_ids;
    if (heirs.empty() || table->plan.problem) continue;
    Family& family = families[table->plan.name] = std::move(families_[table->plan.name]);
    family.table = table;
    family.has_unpublished =
        !std::ranges::all_of(heirs, [&](std::uint32_t id) { return published.contains(id); });
    if (!table->is_ready()) continue;
    // Only a scan finds a key that two of its relations have.
    if (!family.has_unpublished || table->plan.options.has("sweep_every")) {
      sweep_if_due(*table, context_.builder, true);
    } else if (!table->progress.is_scanning() &&
               std::chrono::microseconds(std::abs(wall_clock() - table->progress.scanned_at)) >=
                   kScanUnpublishedEvery) {
      table->request_deferred_rescan(context_.builder);
    }
  }
  families_ = std::move(families);
}

void HeirScans::catch_up() {
  for (const auto& [name, family] : families_) {
    Table& table = *family.table;
    if (family.has_unpublished && table.is_ready() && !table.has_fresh_scan())
      table.request_rescan(context_.builder, Deletes::kGuarded);
  }
}

void HeirScans::on_removed(const Table& table, std::string_view key) {
  const auto found = families_.find(table.plan.name);
  if (found != families_.end() && found->second.removed.size() < kMostRemovedKeys)
    found->second.removed.emplace_back(key);
}

void HeirScans::confirm_removals() {
  for (auto& [name, family] : families_) {
    if (!family.removed.empty() && may_have_any(*family.table, family.removed))
      family.table->request_deferred_rescan(context_.builder);
    family.removed.clear();
  }
}

bool HeirScans::may_have_any(const Table& table, const std::vector<std::string>& keys) {
  db::Database& database = context_.database;
  if (keys.size() == kMostRemovedKeys || table.plan.problem || database.is_locked(table.plan.info))
    return true;
  const std::vector<std::string_view> all(keys.begin(), keys.end());
  bool is_found = false;
  const std::optional<Error> error = survive(database, [&] {
    const auto reader =
        database.reader(table.plan.info, table.plan.info.schema_of(table.schema->key_names()));
    for (std::size_t at = 0; at < all.size() && !is_found; at += kKeysPerLookup) {
      reader->read_keys(std::span(all).subspan(at, std::min(kKeysPerLookup, all.size() - at)),
                        [&](std::string_view) {
                          is_found = true;
                          return false;
                        });
    }
  });
  return is_found || error;
}

}  // namespace tailrace::capture::wal
