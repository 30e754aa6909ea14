#include "db/mysql/grants.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>

#include "base/text.h"

namespace tailrace::db::mysql {
namespace {

// A grant on a database names it by a pattern, as LIKE does.
bool is_like(std::string_view pattern, const std::string& text) {
  std::string glob;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] == '%' || pattern[at] == '_') {
      glob += pattern[at] == '%' ? '*' : '?';
      continue;
    }
    if (pattern[at] == '\\' && at + 1 < pattern.size()) ++at;
    glob += {'\\', pattern[at]};
  }
  return fnmatch(glob.c_str(), text.c_str(), 0) == 0;
}

bool covers(const std::string& scope, const TableName& object) {
  if (scope == "*.*") return true;
  if (object.space.empty()) return false;
  const std::string space = enclose(object.space, '`');
  return scope.ends_with(".*") ? is_like(scope, space + ".*")
                               : scope == space + "." + enclose(object.table, '`');
}

}  // namespace

Grants::Grants(std::string_view account, const TextRows& lines) {
  const std::size_t at = account.rfind('@');
  account_ = enclose(account.substr(0, at), '\'') + "@" + enclose(account.substr(at + 1), '\'');
  for (const auto& row : lines) {
    const std::string& line = row[0];
    const bool is_revoked = line.starts_with("REVOKE ");
    const std::size_t first = line.find(' ') + 1;
    const std::size_t on = line.find(" ON ");
    const std::size_t to = line.find(is_revoked ? " FROM " : " TO ", on);
    if ((!is_revoked && !line.starts_with("GRANT ")) || to == std::string::npos) continue;
    (is_revoked ? revoked_ : grants_)
        .push_back({.privileges = fmt::format(", {},", line.substr(first, on - first)),
                    .scope = line.substr(on + 4, to - on - 4)});
  }
}

bool Grants::has(std::string_view privilege, const TableName& object) const {
  const auto names_it = [&](const Grant& grant) {
    return grant.privileges == ", ALL PRIVILEGES," ||
           grant.privileges.find(fmt::format(", {},", privilege)) != std::string::npos;
  };
  const bool is_revoked = std::ranges::any_of(revoked_, [&](const Grant& each) {
    return names_it(each) && each.scope == enclose(object.space, '`') + ".*";
  });
  return std::ranges::any_of(grants_, [&](const Grant& grant) {
    return names_it(grant) && covers(grant.scope, object) && !(is_revoked && grant.scope == "*.*");
  });
}

std::string Grants::statement(const std::vector<std::string>& privileges, const TableName& object) const {
  return fmt::format("GRANT {} ON {}.* TO {}", join(privileges),
                     object.space.empty() ? "*" : enclose(object.space, '`'), account_);
}

void Grants::demand(std::vector<std::string> privileges, const TableName& object,
                    std::string_view action) const {
  std::erase_if(privileges, [&](const std::string& each) { return has(each, object); });
  if (privileges.empty()) return;
  throw Error(Fault::kOperatorAction, fmt::format("user {} may not {}", account_, action),
              statement(privileges, object));
}

}  // namespace tailrace::db::mysql
