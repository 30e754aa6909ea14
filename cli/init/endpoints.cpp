#include "cli/init/endpoints.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"

namespace tailrace::cli {
namespace {

bool is_file_url(const std::string& url) {
  const std::string scheme = lower_case(url.substr(0, url.find(':')));
  return scheme.size() < url.size() && std::ranges::any_of(
                                           daemon::vocabulary().sinks,
                                           [&](const config::EngineSpec& each) {
                                             return each.is_file &&
                                                    std::ranges::count(each.schemes, scheme) > 0;
                                           });
}

bool is_server_url(const std::string& url) {
  return url.find("://") != std::string::npos && !is_file_url(url);
}

// Where the options begin, as in /shop?user=me@host. A password as typed may have a ? too.
std::size_t options_start(const std::string& url, std::size_t host) {
  const std::size_t mark = url.find('?', url.find('/', host));
  const std::size_t sign = url.find('=', mark);
  return sign != std::string::npos && sign < url.find('@', mark) ? mark : std::string::npos;
}

// A variable stays where it is.
void take_password_from_url(NewEndpoint& endpoint, std::string_view role) {
  std::string& url = endpoint.url;
  if (!is_server_url(url)) return;
  const std::size_t start = url.find("://") + 3;
  const std::size_t at = url.rfind('@', options_start(url, start));
  std::size_t colon = url.find(':', start);
  if (url.find("${", start) < colon) colon = url.find(':', url.find('}', start));
  const std::string lower = lower_case(url);
  if (lower.find("password=", at == std::string::npos ? 0 : at) != std::string::npos ||
      lower.find("?password=") != std::string::npos || lower.find("&password=") != std::string::npos)
    throw Error(Fault::kConfig, fmt::format("the url of the {} has a password among its options", role),
                "leave it out, and add --ask-passwords");
  if (at == std::string::npos || colon > at || (url.compare(colon, 3, ":${") == 0 && url[at - 1] == '}'))
    return;
  const std::string typed = url.substr(colon + 1, at - colon - 1);
  endpoint.password = from_percent(typed).value_or(typed);
  url.erase(colon, at - colon);
}

std::string ask_password(const std::string& name) {
  std::string line;
  if (isatty(STDIN_FILENO) == 0) {
    std::getline(std::cin, line);
  } else {
    const std::string prompt = fmt::format("Password for \"{}\", if any: ", name);
    // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread.
    if (const char* const typed = getpass(prompt.c_str())) line = typed;
  }
  return line;
}

void complete_endpoint(NewEndpoint& endpoint, const std::filesystem::path& file, bool asks) {
  std::string& url = endpoint.url;
  if (is_server_url(url) && asks && endpoint.password.empty())
    endpoint.password = ask_password(endpoint.name);
  // A password file loses them when it is read, and the trials must use what the run will.
  endpoint.password.erase(endpoint.password.find_last_not_of("\r\n") + 1);
  const std::size_t colon = url.find(':');
  // In the file, a relative path starts at the file's folder.
  if (is_file_url(url) && file.has_parent_path() && url.find_first_of("/~$", colon + 1) != colon + 1)
    url = url.substr(0, colon + 1) + std::filesystem::absolute(url.substr(colon + 1)).string();
}

NewEndpoint split_off_name(const std::string& argument) {
  const std::size_t sign = argument.find('=');
  const std::string name = argument.substr(0, sign);
  if (sign == std::string::npos || name != as_plain_name(name)) return {.url = argument};
  return {.name = name, .url = argument.substr(sign + 1)};
}

// That of its database or its file. No other part of a url is used, as a malformed one may hold a password.
std::string name_in_url(const std::string& url) {
  constexpr std::size_t kRoomForName = 30;
  std::string name;
  if (is_file_url(url)) {
    name = std::filesystem::path(url.substr(url.find(':') + 1)).stem().string();
  } else if (is_server_url(url)) {
    const std::string place = url.substr(0, url.find('?'));
    const std::size_t slash = place.find('/', place.find("://") + 3);
    if (slash != std::string::npos) name = place.substr(slash + 1);
  }
  name = lower_case(as_plain_name(name.substr(0, kRoomForName)));
  std::ranges::replace(name, '-', '_');
  return name.empty() ? "source" : name;
}

void name_sources(NewEndpoints& all) {
  std::set<std::string> taken = {all.sink.name};
  for (const NewEndpoint& source : all.sources) {
    if (source.name.empty() || taken.insert(lower_case(source.name)).second) continue;
    throw Error(Fault::kConfig, fmt::format("the name \"{}\" is taken", source.name),
                "give each source a name of its own, other than \"target\"");
  }
  for (NewEndpoint& source : all.sources) {
    if (!source.name.empty()) continue;
    const std::string stem = all.sources.size() == 1 ? "source" : name_in_url(source.url);
    source.name = stem;
    for (int number = 2; !taken.insert(source.name).second; ++number)
      source.name = fmt::format("{}_{}", stem, number);
  }
}

}  // namespace

NewEndpoints read_new_endpoints(const std::vector<std::string>& sources, const std::string& sink,
                                const std::filesystem::path& file, bool asks) {
  NewEndpoints all{.sink = {.name = "target", .url = sink}};
  for (const std::string& argument : sources) {
    NewEndpoint& source = all.sources.emplace_back(split_off_name(argument));
    if (lower_case(source.url).starts_with("kafka:"))
      throw Error(Fault::kConfig, "init reads only databases",
                  "docs/kafka.md has the configuration of a loader");
    take_password_from_url(source, "source");
  }
  take_password_from_url(all.sink, "target");
  name_sources(all);
  for (NewEndpoint& source : all.sources) complete_endpoint(source, file, asks);
  complete_endpoint(all.sink, file, asks);
  return all;
}

std::string as_plain_name(const std::string& text) {
  constexpr std::size_t kLongestName = 40;
  std::string name = text.substr(0, kLongestName);
  std::ranges::replace_if(
      name, [](unsigned char each) { return std::isalnum(each) == 0 && each != '-'; }, '_');
  return name;
}

}  // namespace tailrace::cli
