#include "db/postgres/hosts.h"

#include <libpq-fe.h>

#include <algorithm>
#include <array>
#include <memory>

namespace tailrace::db::postgres {

bool seeks_primary(const std::string& url) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> parsed(
      PQconninfoParse(url.c_str(), nullptr), PQconninfoFree);
  bool has_several = false;
  for (const PQconninfoOption* each = parsed.get(); each != nullptr && each->keyword != nullptr; ++each) {
    if (each->val == nullptr) continue;
    const std::string_view keyword = each->keyword;
    if (keyword == "target_session_attrs") return false;
    if (keyword.starts_with("host") && std::string_view(each->val).find(',') != std::string_view::npos)
      has_several = true;
  }
  return has_several;
}

std::string for_primary(const std::string& url) {
  // A password may have a question mark.
  const std::size_t user_end = url.find_first_of("@/", url.find("//") + 2);
  const bool has_user = user_end != std::string::npos && url[user_end] == '@';
  const bool has_options = url.find('?', has_user ? user_end : 0) != std::string::npos;
  if (has_options && (url.ends_with('?') || url.ends_with('&'))) return url + "target_session_attrs=primary";
  return url + (has_options ? '&' : '?') + "target_session_attrs=primary";
}

bool is_about_a_hosts_role(std::string_view message) {
  return std::ranges::any_of(
      std::array{"in hot standby mode", "session is read-only", "session is not read-only"},
      [&](const char* words) { return message.find(words) != std::string_view::npos; });
}

}  // namespace tailrace::db::postgres
