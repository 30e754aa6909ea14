#include "db/sqlite/schema_objects.h"

#include <fmt/core.h>

#include "base/text.h"

namespace tailrace::db::sqlite {
namespace {

// While triggers are being installed, each version lasts for two lookups.
constexpr int kLookupsBeforeListing = 4;

}  // namespace

TableObjects SchemaObjects::of(const TableInfo& table, const std::string& delta) {
  if (std::string version = database_.query("PRAGMA schema_version")[0][0]; version != version_) {
    forget();
    version_ = std::move(version);
  }
  std::optional<Listing> some;
  if (!whole_ && ++lookups_ > kLookupsBeforeListing) whole_ = list("true");
  Listing& listing = whole_ ? *whole_
                            : some.emplace(list(fmt::format("tbl_name = {} COLLATE NOCASE OR name GLOB '{}*'",
                                                            database_.literal(table.name.table), delta)));
  if (listing.changes.empty()) listing.changes = database_.activity()->storage({&table})[table.name][0].mark;
  TableObjects found = listing.tables[lower_case(table.name.table)];
  found.changes = listing.changes;
  for (auto each = listing.ours.lower_bound(delta);
       each != listing.ours.end() && each->first.starts_with(delta); ++each)
    found.ours.insert(*each);
  return found;
}

SqlByName SchemaObjects::named(const std::string& prefix) {
  return list(fmt::format("name GLOB '{}*'", prefix)).ours;
}

void SchemaObjects::forget() {
  whole_.reset();
  lookups_ = 0;
}

SchemaObjects::Listing SchemaObjects::list(const std::string& condition) {
  Listing listing;
  for (const auto& row : database_.query(
           fmt::format("SELECT type, name, tbl_name, sql, CAST(rootpage AS REAL) FROM sqlite_master "
                       "WHERE type <> 'view' AND ({})",
                       condition))) {
    const std::string& name = row[1];
    if (row[0] == "table") listing.tables[lower_case(name)].root_page = row[4];
    if (row[0] == "index") {
      listing.tables[lower_case(row[2])].indexes[name] = row[3];
    } else if (name.starts_with(kOwnPrefix)) {
      listing.ours[name] = row[3];
    } else {
      listing.tables[lower_case(row[2])].definitions[name] += row[3];  // A trigger may have its table's name.
    }
  }
  return listing;
}

}  // namespace tailrace::db::sqlite
