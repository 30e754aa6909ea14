#include "config/endpoint.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "config/values.h"

namespace tailrace::config {
namespace {

// Each pair of a source and a sink takes a thread and a connection.
constexpr std::size_t kMostEndpoints = 1000;

// No message here may quote the URL.
const EngineSpec& parse_url(const std::string& url, const std::vector<EngineSpec>& engines,
                            const std::filesystem::path& folder, Endpoint& endpoint) {
  const std::size_t colon = url.find(':');
  const std::string scheme = lower_case(url.substr(0, colon));
  const auto engine = std::ranges::find_if(
      engines, [&](const EngineSpec& each) { return std::ranges::count(each.schemes, scheme) > 0; });
  std::string_view rest = colon == std::string::npos ? "" : std::string_view(url).substr(colon + 1);
  const bool has_slashes = rest.starts_with("//");
  if (has_slashes) rest.remove_prefix(2);
  if (engine == engines.end() || (engine->is_file ? rest.empty() : !has_slashes)) {
    std::vector<std::string> forms;
    forms.reserve(engines.size());
    for (const EngineSpec& each : engines) {
      forms.push_back(fmt::format("{}:{}", each.schemes[0], each.is_file ? "PATH" : "//USER@HOST/DATABASE"));
    }
    throw Error(Fault::kConfig, "the url is of no kind that is supported here",
                "write " + join(forms, " or "));
  }
  endpoint.engine = engine->name;
  if (engine->is_file) {
    endpoint.path = resolve_path(rest, folder);
    return *engine;
  }
  // Otherwise a piece of the password would be taken for the host, and show up in error messages.
  if (const std::size_t at = rest.rfind('@'); at != std::string_view::npos && rest.find_first_of("@/") < at) {
    throw Error(Fault::kConfig, "the url has an @ or / that makes it ambiguous",
                "write @ as %40 and / as %2F, or put the password in a variable or in password_file");
  }
  endpoint.url = fmt::format("{}://{}", scheme, rest);
  return *engine;
}

Endpoint read_endpoint(const Node& node, std::string_view role, const std::vector<EngineSpec>& engines,
                       const std::filesystem::path& folder, Secrets secrets, Problems& problems) {
  Endpoint endpoint{.name = node.key, .folder = folder};
  const std::string owner = fmt::format("{} \"{}\"", role, node.key);
  check_plain_name(node, node.key, problems);
  const EngineSpec* engine = nullptr;
  const Node* const url = node.child("url");
  if (url == nullptr || url->shape != Node::Shape::kText) {
    problems.add(url == nullptr ? node : *url, owner + " needs a url",
                 fmt::format(R"(write url = "{}://USER@HOST/DATABASE")", engines.at(0).schemes.at(0)));
  } else if (secrets != Secrets::kSkip) {
    try {
      engine = &parse_url(expand_variables(url->text), engines, folder, endpoint);
    } catch (const Error& error) {
      problems.add(*url, error.within(owner));
    }
  }

  // While the engine is unknown, any engine's options pass.
  std::vector<OptionSpec> specs;
  for (const EngineSpec& each : engines) {
    if (engine == nullptr || engine == &each)
      specs.insert(specs.end(), each.options.begin(), each.options.end());
  }
  std::vector<std::string> others = {"url"};
  if (secrets == Secrets::kSkip) others.emplace_back("password_file");
  endpoint.options = read_options(node, specs, others, owner, problems);
  for (const OptionSpec& spec : engine == nullptr ? std::vector<OptionSpec>() : engine->options) {
    if (spec.required && node.child(spec.name) == nullptr)
      problems.add(node, fmt::format("{} needs {}", owner, spec.name), "add it below the url");
  }
  if (url != nullptr) endpoint.options.set("url", url->placed());
  try {
    if (endpoint.options.has("password_file")) {
      endpoint.password = read_password(resolve_path(endpoint.options.text("password_file"), folder));
    }
  } catch (const Error& error) {
    problems.add(endpoint.options.error("password_file", error));
  }
  return endpoint;
}

}  // namespace

OptionSpec url_option() {
  return {.name = "url",
          .required = true,
          .role = OptionRole::kSecret,
          .help = "What to connect to. Its scheme chooses the engine."};
}

OptionSpec password_file_option() {
  return {.name = "password_file",
          .role = OptionRole::kPath,
          .help = "A file that holds the password.",
          .see = "service.md#passwords"};
}

// systemd hands a service the files of a folder that only root may read, each as FOLDER_FILE.
std::string read_password(const std::filesystem::path& file) {
  constexpr std::size_t kMaxBytes = 4096;
  const std::filesystem::path credentials = variable("CREDENTIALS_DIRECTORY");
  const std::filesystem::path handed =
      credentials / (file.parent_path().filename().string() + "_" + file.filename().string());
  const std::string contents = read_file(!credentials.empty() && exists(handed) ? handed : file, kMaxBytes);
  return contents.substr(0, contents.find_last_not_of("\r\n") + 1);
}

std::vector<Endpoint> read_endpoints(const Node* group, std::string_view role,
                                     const std::vector<EngineSpec>& engines,
                                     const std::filesystem::path& folder, Secrets secrets,
                                     Problems& problems) {
  std::vector<Endpoint> endpoints;
  if (group == nullptr) return endpoints;
  const auto is_table = [](const Node& node) { return node.shape == Node::Shape::kTable; };
  if (!is_table(*group) || !std::ranges::all_of(group->children, is_table)) {
    problems.add(*group, fmt::format("each {} needs a section with a name", role),
                 fmt::format("write [{}s.NAME]", role));
    return endpoints;
  }
  if (group->children.size() > kMostEndpoints) {
    throw Error(Fault::kConfig,
                fmt::format("{}: there are more than {} {}s", group->place, kMostEndpoints, role),
                "divide them among several pipelines");
  }
  for (const Node& node : group->children) {
    endpoints.push_back(read_endpoint(node, role, engines, folder, secrets, problems));
  }
  return endpoints;
}

void check_plain_name(const Node& node, std::string_view name, Problems& problems) {
  constexpr std::size_t kLongest = 40;
  const auto is_plain = [](unsigned char each) {
    return std::isalnum(each) != 0 || each == '_' || each == '-';
  };
  if (!name.empty() && name.size() <= kLongest && std::ranges::all_of(name, is_plain)) return;
  problems.add(node, fmt::format("\"{}\" cannot be used as a name", name),
               fmt::format("use up to {} letters, digits, _ and -", kLongest));
}

}  // namespace tailrace::config
