#include "db/catalog_cache.h"

#include <utility>

#include "base/text.h"
#include "db/database.h"

namespace tailrace::db {
namespace {

std::vector<TextRows> rows_by_table(TextRows rows, std::size_t tables) {
  std::vector<TextRows> sorted(tables);
  for (std::vector<std::string>& row : rows) {
    const std::size_t place = parse_number<std::size_t>(row.front()).value_or(0);
    row.erase(row.begin());
    sorted.at(place - 1).push_back(std::move(row));
  }
  return sorted;
}

}  // namespace

void CatalogCache::prefetch(const std::vector<TableName>& names) {
  is_active_ = true;
  std::vector<TableName> unknown;
  for (const TableName& name : names) {
    if (!names_.contains(identity_of(name))) unknown.push_back(name);
  }
  if (unknown.empty()) return;
  for (TableInfo& table : database_.describe(unknown)) {
    const TableName name = table.name;
    names_[identity_of(name)] = name;
    entries_[name] = {.table = std::move(table)};
  }
  for (const TableName& name : unknown) names_.try_emplace(identity_of(name));
}

void CatalogCache::expect(const TableInfo& table) {
  is_active_ = true;
  if (entry_of(table) == nullptr) entries_[table.name] = {.table = table};
}

bool CatalogCache::forget(const TableName& name) {
  if (!is_active_) return false;
  const auto known = names_.find(identity_of(name));
  if (known == names_.end()) return entries_.erase(name) > 0;
  entries_.erase(known->second.value_or(name));
  names_.erase(known);
  return true;
}

void CatalogCache::clear() {
  is_active_ = false;
  identities_.clear();
  names_.clear();
  entries_.clear();
  answers_.clear();
}

std::optional<TableInfo> CatalogCache::find(const TableName& name) {
  if (!is_active_) return database_.find_table(name);
  prefetch({name});
  const TableInfo* const table = described(name);
  return table == nullptr ? std::nullopt : std::optional(*table);
}

const TableInfo* CatalogCache::described(const TableName& name) const {
  const auto identity = identities_.find(name);
  const auto known = identity == identities_.end() ? names_.end() : names_.find(identity->second);
  if (known == names_.end()) return nullptr;
  const auto entry = entries_.find(known->second.value_or(TableName()));
  return entry == entries_.end() ? nullptr : &entry->second.table;
}

TextRows CatalogCache::ask(const std::string& sql) {
  if (!is_active_) return database_.query(sql);
  if (!answers_.contains(sql)) {
    try {
      answers_.emplace(sql, database_.query(sql));
    } catch (const Error& error) {
      if (error.fault() == Fault::kTransient) throw;
      answers_.emplace(sql, error);
    }
  }
  const std::variant<TextRows, Error>& answer = answers_.at(sql);
  if (const Error* const error = std::get_if<Error>(&answer)) throw Error(*error);
  return std::get<TextRows>(answer);
}

TextRows CatalogCache::ask_all(const TableInfo& table, const std::string& kind, const SelectForAll& select) {
  Entry* const own = entry_of(table);
  if (own == nullptr) return rows_by_table(database_.query(select(std::vector{&table})), 1).front();
  if (own->kinds.contains(kind)) return own->answers[kind];
  const std::vector<Entry*> asked = entries_without(kind);
  std::vector<const TableInfo*> tables;
  tables.reserve(asked.size());
  for (const Entry* entry : asked) tables.push_back(&entry->table);
  std::vector<TextRows> rows = rows_by_table(database_.query(select(tables)), tables.size());
  for (std::size_t at = 0; at < asked.size(); ++at) {
    asked[at]->kinds.insert(kind);
    asked[at]->answers[kind] = std::move(rows[at]);
  }
  return own->answers[kind];
}

TextRows CatalogCache::ask_each(const TableInfo& table, const std::string& kind, const SelectFor& select) {
  return ask_each(table, kind, select(table),
                  [&](const TableInfo& each) { return std::vector{select(each)}; });
}

TextRows CatalogCache::ask_each(const TableInfo& table, const std::string& kind, const std::string& sql,
                                const SelectsFor& selects) {
  Entry* const own = entry_of(table);
  if (own == nullptr) return database_.query(sql);
  if (!own->kinds.contains(kind)) {
    std::vector<std::string> statements;
    std::vector<Entry*> asked;  // For each statement.
    for (Entry* entry : entries_without(kind)) {
      entry->kinds.insert(kind);
      for (std::string& statement : selects(entry->table)) statements.push_back(std::move(statement));
      asked.resize(statements.size(), entry);
    }
    std::size_t at = 0;
    for (std::optional<TextRows>& rows : database_.query_each(statements)) {
      if (rows) asked[at]->answers[statements[at]] = std::move(*rows);
      ++at;
    }
  }
  const auto answer = own->answers.find(sql);
  return answer == own->answers.end() ? database_.query(sql) : answer->second;
}

const std::string& CatalogCache::identity_of(const TableName& name) {
  const auto known = identities_.find(name);
  return known != identities_.end() ? known->second
                                    : identities_.emplace(name, database_.identify(name)).first->second;
}

CatalogCache::Entry* CatalogCache::entry_of(const TableInfo& table) {
  const auto found = entries_.find(table.name);
  return found == entries_.end() || found->second.table.id != table.id ? nullptr : &found->second;
}

std::vector<CatalogCache::Entry*> CatalogCache::entries_without(const std::string& kind) {
  std::vector<Entry*> found;
  for (auto& [name, entry] : entries_) {
    if (!entry.kinds.contains(kind)) found.push_back(&entry);
  }
  return found;
}

}  // namespace tailrace::db
