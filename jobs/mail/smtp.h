#pragma once

#include <filesystem>
#include <stop_token>
#include <string>

#include "config/document.h"
#include "jobs/mail/message.h"

namespace tailrace::jobs {

struct MailServer {
  std::string url;
  std::string user;
  std::string password;
  Address from;
  bool needs_tls = true;
  std::filesystem::path authority;  // Empty for those of the system.
};

[[nodiscard]] config::OptionSpecs mail_options();
// Of a section [mail]. Relative paths start at `folder`.
[[nodiscard]] MailServer read_mail_server(const config::Node& section, const std::filesystem::path& folder,
                                          config::Problems& problems);

// Returns how many recipients it has. If the server refuses one of them, none gets it.
std::size_t send_mail(const MailServer& server, const MailMessage& message, const std::stop_token& stop);

}  // namespace tailrace::jobs
