#include "flows/sql/probe.h"

#include <fmt/core.h>

#include "base/text.h"
#include "model/value_text.h"

namespace tailrace::flows {

// A column of text would not meet a bare number.
std::string Probe::literal_of(Row key, std::size_t at) const {
  const bool is_spelt = table_.column(columns_[at])->type.kind == Kind::kText && key[at].kind < Kind::kDate;
  return dialect_.literal(is_spelt ? Value::text(to_text(key[at])) : key[at]);
}

void Probe::want(Row key) {
  ++keys_;
  for (std::size_t at = 0; at < key.size(); ++at)
    bytes_ += literals_[at].insert(literal_of(key, at)).first->size();
}

bool Probe::is_spelt_as_wanted(Row found) const {
  for (std::size_t at = 0; at < literals_.size(); ++at) {
    if (!literals_[at].contains(literal_of(found, at))) return false;
  }
  return true;
}

void Probe::find(db::Database& database, const std::function<void(Row)>& visit,
                 const ResultReader::Refuse& refuse) {
  std::vector<std::string> conditions;
  conditions.reserve(literals_.size());
  for (const std::set<std::string>& literals : literals_) {
    conditions.push_back(fmt::format("t.{} IN ({})", dialect_.quote(columns_[conditions.size()]),
                                     join({literals.begin(), literals.end()})));
  }
  bytes_ = 0;
  const std::shared_ptr<void> forgets(nullptr, [&](void*) { literals_.assign(literals_.size(), {}); });
  if (keys_ == 0) return;
  keys_ = 0;
  ResultReader(database, table_, columns_, fields_).read("WHERE " + join(conditions, " AND "), visit, refuse);
}

}  // namespace tailrace::flows
