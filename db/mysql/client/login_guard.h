#pragma once

#include <functional>

#include "db/mysql/client/address.h"

struct st_mysql;

namespace tailrace::db::mysql {

// Runs `connect`, which logs in through the client library on this thread, directly or through Connector/C++.
// Returns the library's handle, which the connector hides.
//
// The library falls back to plain text without a word, and then answers whatever the server asks, even for
// the password itself. So if the address demands TLS, this lets nothing out in clear but the request for TLS.
st_mysql* guard_login(const Address& address, const std::function<void()>& connect);

}  // namespace tailrace::db::mysql
