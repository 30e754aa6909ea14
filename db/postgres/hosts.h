#pragma once

#include <string>
#include <string_view>

// Urls with several hosts, as in postgresql://one,two/shop. libpq takes the first that answers, which after a
// failover may be a standby.
namespace tailrace::db::postgres {

// Whether the url has several hosts, and does not say which kind it wants.
[[nodiscard]] bool seeks_primary(const std::string& url);
// The same url, for only that of its hosts which is a primary.
[[nodiscard]] std::string for_primary(const std::string& url);

// Whether a failed login has found a server, but not of the kind that the url asks for. That may change.
[[nodiscard]] bool is_about_a_hosts_role(std::string_view message);

}  // namespace tailrace::db::postgres
