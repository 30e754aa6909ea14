#include "db/alteration.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "db/table_info.h"

namespace tailrace::db {

std::string Replacement::value(const std::string& of_twin, const std::string& converted) const {
  std::string old = fmt::format("CASE WHEN {} THEN {} END", converted_rows, converted);
  if (twin.empty()) return old;
  return fmt::format("coalesce({}, {})", prefers_old ? old : of_twin, prefers_old ? of_twin : old);
}

std::string Alteration::move(const std::string& from, const std::string& to, bool drops) {
  moved.push_back({from, fmt::format("{}moved_{}", kOwnPrefix, digest(from, 16)), to, drops});
  return renamed[from] = moved.back().parked;
}

bool Alteration::empty() const {
  return renamed.empty() && added.empty() && widened.empty() && relaxed.empty() && replaced.empty() &&
         !has_new_key && !has_leftovers;
}

const std::string& Alteration::successor(const std::string& name) const {
  const Move* const found = move_of(new_name(name));
  return found != nullptr ? found->to : new_name(name);
}

const Replacement* Alteration::replacement(const std::string& name) const {
  const auto found = std::ranges::find(replaced, name, &Replacement::name);
  return found == replaced.end() ? nullptr : &*found;
}

const Move* Alteration::move_of(const std::string& name) const {
  const auto found = std::ranges::find(moved, name, &Move::parked);
  return found == moved.end() ? nullptr : &*found;
}

}  // namespace tailrace::db
