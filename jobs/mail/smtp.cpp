#include "jobs/mail/smtp.h"

#include <curl/curl.h>
#include <fmt/core.h>

#include <array>
#include <memory>

#include "base/bundle.h"
#include "base/text.h"
#include "config/endpoint.h"
#include "config/values.h"

namespace tailrace::jobs {
namespace {

using CurlList = std::unique_ptr<curl_slist, void (*)(curl_slist*)>;

CurlList curl_list(const std::vector<std::string>& texts) {
  CurlList list(nullptr, curl_slist_free_all);
  for (const std::string& text : texts) list.reset(curl_slist_append(list.release(), text.c_str()));
  return list;
}

curl_mimepart* add_part(curl_mime* whole, const std::string& contents) {
  curl_mimepart* const part = curl_mime_addpart(whole);
  curl_mime_data(part, contents.data(), contents.size());
  curl_mime_encoder(part, "base64");
  return part;
}

void add_parts(curl_mime* whole, const MailMessage& message) {
  std::vector<std::string> lines;
  for (const std::string_view line : split(message.body, '\n'))
    lines.emplace_back(line.substr(0, line.size() - (line.ends_with('\r') ? 1 : 0)));
  curl_mime_type(add_part(whole, join(lines, "\r\n")), "text/plain; charset=UTF-8");
  for (const auto& [name, contents] : message.attachments) {
    curl_mimepart* const part = add_part(whole, contents);
    curl_mime_type(part, name.ends_with(".csv") ? "text/csv" : "application/octet-stream");
    curl_mime_headers(part, curl_list({disposition_of(name)}).release(), 1);
  }
}

const char* advice_on(CURLcode result) {
  switch (result) {
    case CURLE_LOGIN_DENIED:
      return "check user and password; many providers want a password or code made for programs";
    case CURLE_USE_SSL_FAILED:
      return R"(use smtps:// for port 465, or tls = "none" for a server on this machine)";
    case CURLE_PEER_FAILED_VERIFICATION:
      return "use the name that its certificate has, and name a private authority in ca_file";
    default:
      return "check the section [mail], and the server's log";
  }
}

}  // namespace

config::OptionSpecs mail_options() {
  using enum config::OptionType;
  using enum config::OptionRole;
  return {{.name = "url",
           .required = true,
           .help = "The server, as `smtp://HOST:PORT`, or as `smtps://HOST:PORT` for TLS from the start."},
          {.name = "from", .default_help = "The `user`", .help = "The sender."},
          {.name = "user", .help = "The account to log in with."},
          {.name = "password", .role = kSecret, .help = "Its password, which can come from a variable."},
          config::password_file_option(),
          {.name = "tls",
           .type = kChoice,
           .choices = {"required", "none"},
           .default_value = "required",
           .help = "Whether `smtp://` needs STARTTLS."},
          {.name = "ca_file",
           .role = kPath,
           .default_help = "The system's authorities",
           .help = "The authority against which the server's certificate is checked."}};
}

MailServer read_mail_server(const config::Node& section, const std::filesystem::path& folder,
                            config::Problems& problems) {
  const config::Options options = config::read_options(section, mail_options(), {}, "mail", problems);
  MailServer server{.url = lower_case(options.text("url")),
                    .user = options.text("user"),
                    .password = options.text("password"),
                    .needs_tls = options.text("tls") != "none"};
  if (!(server.url.starts_with("smtp://") || server.url.starts_with("smtps://")) ||
      server.url.find('@') != std::string::npos)
    problems.add(options.error(
        "url", "mail needs a url with only a host and a port",
        R"(write url = "smtp://HOST:587" or "smtps://HOST:465", and user and password_file below it)"));
  if (options.has("ca_file")) server.authority = config::resolve_path(options.text("ca_file"), folder);
  std::string_view option = "from";
  try {
    const std::vector<Address> from = parse_addresses({options.text("from", server.user)});
    if (from.size() != 1)
      throw Error(Fault::kConfig, "mail needs one sender", R"(write from = "tailrace@example.com")");
    server.from = from[0];
    option = "password_file";
    if (options.has(option))
      server.password = config::read_password(config::resolve_path(options.text(option), folder));
  } catch (const Error& error) {
    problems.add(options.error(option, error));
  }
  return server;
}

std::size_t send_mail(const MailServer& server, const MailMessage& message, const std::stop_token& stop) {
  constexpr std::int64_t kPatienceSeconds = 60;
  std::vector<std::string> boxes;
  for (const auto* lists : {&message.to, &message.cc, &message.bcc}) {
    for (const Address& address : *lists) boxes.push_back("<" + address.box + ">");
  }
  if (boxes.empty())
    throw Error(Fault::kOperatorAction, "the mail has no recipient", "check the variables in to");
  const CurlList recipients = curl_list(boxes);
  const CurlList headers = curl_list(message.headers(server.from));
  std::array<char, CURL_ERROR_SIZE> reason{};
  const std::unique_ptr<CURL, void (*)(CURL*)> owner(curl_easy_init(), curl_easy_cleanup);
  CURL* const curl = owner.get();
  const std::unique_ptr<curl_mime, void (*)(curl_mime*)> parts(curl_mime_init(curl), curl_mime_free);
  add_parts(parts.get(), message);
  using Progress = int (*)(const std::stop_token*, curl_off_t, curl_off_t, curl_off_t, curl_off_t);
  const Progress progress = [](const std::stop_token* token, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    return token->stop_requested() ? 1 : 0;
  };
  curl_easy_setopt(curl, CURLOPT_URL, server.url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "smtp,smtps");
  curl_easy_setopt(curl, CURLOPT_PROXY, "");
  curl_easy_setopt(curl, CURLOPT_USE_SSL, std::int64_t{server.needs_tls ? CURLUSESSL_ALL : CURLUSESSL_NONE});
  if (const std::string file = authorities_file(server.authority); !file.empty())
    curl_easy_setopt(curl, CURLOPT_CAINFO, file.c_str());
  if (!server.user.empty()) {
    curl_easy_setopt(curl, CURLOPT_USERNAME, server.user.c_str());
    curl_easy_setopt(curl, CURLOPT_PASSWORD, server.password.c_str());
  }
  curl_easy_setopt(curl, CURLOPT_MAIL_FROM, ("<" + server.from.box + ">").c_str());
  curl_easy_setopt(curl, CURLOPT_MAIL_RCPT, recipients.get());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_MIMEPOST, parts.get());
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, reason.data());
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  for (const CURLoption option :
       {CURLOPT_CONNECTTIMEOUT, CURLOPT_SERVER_RESPONSE_TIMEOUT, CURLOPT_LOW_SPEED_TIME})
    curl_easy_setopt(curl, option, kPatienceSeconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, progress);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &stop);
  const CURLcode result = curl_easy_perform(curl);
  if (result == CURLE_OK) return boxes.size();
  check_stop(stop);
  std::int64_t answer = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &answer);
  throw Error(Fault::kTransient,
              fmt::format("{} has not taken the mail: {}{}", server.url,
                          reason[0] == 0 ? curl_easy_strerror(result) : reason.data(),
                          answer >= 400 ? fmt::format(" (its answer was {})", answer) : ""),
              advice_on(result));
}

}  // namespace tailrace::jobs
