#include "flows/script.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "config/endpoint.h"
#include "db/database.h"

namespace tailrace::flows {
namespace {

using config::Node;

std::string with_escaped_variables(std::string text) {
  for (std::size_t at = text.find("${"); at != std::string::npos; at = text.find("${", at + 3))
    text.insert(at, "$");
  return text;
}

// NOLINTNEXTLINE(misc-no-recursion): a document's depth is bounded.
void spell_with_braces(Node& node) {
  std::string& text = node.text;
  for (std::size_t at = text.find("%%"); at != std::string::npos; at = text.find("%%", at + 1)) {
    const std::size_t end = text.find("%%", at + 2);
    if (end == std::string::npos) break;
    const std::string name = text.substr(at + 2, end - at - 2);
    if (!config::is_variable_name(name)) continue;
    if (at > 0 && text[at - 1] == '$') {
      text.erase(at - 1, 1);
      at = end;
    } else {
      text.replace(at, name.size() + 4, "${" + name + "}");
    }
  }
  for (Node& child : node.children) spell_with_braces(child);
}

// A default may name other parameters, wherever they stand.
void put_in_defaults(std::vector<const Node*> left, config::Variables& known, config::Problems& problems) {
  while (!left.empty()) {
    const auto waits = [&](const Node* one) {
      return std::ranges::any_of(config::variables_in(one->text), [&](const config::Reference& each) {
        return std::ranges::any_of(
            left, [&](const Node* other) { return other != one && other->key == each.name; });
      });
    };
    const auto ready = std::ranges::find_if_not(left, waits);
    const auto next = ready == left.end() ? left.begin() : ready;
    std::string value = "?";
    try {
      value = config::expand_variables((*next)->text, known);
    } catch (const Error& error) {
      problems.add(**next, error);
    }
    known[(*next)->key] = value;
    left.erase(next);
  }
}

config::Variables settle_parameters(const Node& root, config::Variables known,
                                    const config::Variables& inherited, config::Problems& problems) {
  constexpr std::size_t kMostParameters = 100;
  const Node none;
  const Node& declared = root.child("parameters") == nullptr ? none : *root.child("parameters");
  if (declared.shape != Node::Shape::kTable || declared.children.size() > kMostParameters)
    throw Error(
        Fault::kConfig,
        fmt::format("{}: parameters must be a section of up to {} names", declared.place, kMostParameters),
        R"(write [parameters], and below it NAME = "DEFAULT")");
  std::vector<std::string> names;
  std::ranges::transform(declared.children, std::back_inserter(names), &Node::key);
  for (const auto& [name, value] : known) {
    if (std::ranges::count(names, name) == 0 && !parse_number<unsigned>(name))
      problems.add(root, fmt::format(R"(there is no parameter "{}")", name), config::suggest(name, names));
  }
  known.insert(inherited.begin(), inherited.end());
  std::vector<const Node*> left;
  for (const Node& each : declared.children) {
    if (known.contains(each.key)) continue;
    if (each.shape >= Node::Shape::kList)
      problems.add(each, fmt::format(R"(the parameter "{}" has no value)", each.key),
                   fmt::format("give it one, as by --set {}=VALUE", each.key));
    left.push_back(&each);
  }
  put_in_defaults(left, known, problems);
  return known;
}

}  // namespace

std::vector<config::EngineSpec> connection_engines() {
  std::vector<config::EngineSpec> engines;
  for (const db::Engine& engine : db::engines()) engines.push_back(engine.spec);
  return engines;
}

Script Script::read(const std::filesystem::path& file, const config::Variables& given,
                    const config::Variables& inherited, std::string_view body, config::Problems& problems) {
  constexpr std::size_t kMostFileBytes = std::size_t{1} << 20U;
  Script script{.folder = file.parent_path()};
  try {
    script.root = config::parse_document(read_file(file, kMostFileBytes), file);
  } catch (const Error& error) {
    if (error.fault() == Fault::kConfig) throw;
    throw Error(Fault::kConfig, error.what(), error.hint());
  }
  spell_with_braces(script.root);
  script.parameters = settle_parameters(script.root, given, inherited, problems);
  for (Node& part : script.root.children) {
    if (part.key != body && part.key != "parameters")
      put_in_parameters(part, script.parameters, false, problems);
  }
  script.connections =
      config::read_endpoints(script.root.child("connections"), "connection", connection_engines(),
                             script.folder, config::Secrets::kRead, problems);
  if (script.connections.size() == 1) script.usual_connection = script.connections[0].name;
  return script;
}

void Script::inherit_connections(const Script& caller) {
  if (connections.empty()) usual_connection = caller.usual_connection;
  std::ranges::copy(caller.connections, std::back_inserter(connections));
}

const config::Endpoint& Script::connection(const config::Options& options) const {
  const std::string name = options.text("connection", usual_connection);
  const auto found = std::ranges::find(connections, name, &config::Endpoint::name);
  if (found != connections.end() && !found->engine.empty()) return *found;
  if (found != connections.end())
    throw options.error("connection", fmt::format(R"(the url or password of "{}" could not be read)", name),
                        "`tailrace check` says why");
  throw options.error(
      "connection",
      name.empty() ? "this needs a connection" : fmt::format(R"(there is no connection "{}")", name),
      connections.empty() ? "add a section [connections.NAME] with a url"
                          : config::suggest(name, config::names_of(connections)));
}

std::optional<std::size_t> find_kind(const Node& node, const std::vector<std::string>& names,
                                     std::string_view what, config::Problems& problems) {
  const Node* const given = node.child("kind");
  if (given == nullptr) {
    problems.add(node, fmt::format("this {} needs a kind", what), config::suggest("", names));
    return std::nullopt;
  }
  const auto found = std::ranges::find(names, lower_case(given->text));
  if (found != names.end()) return found - names.begin();
  problems.add(*given, fmt::format(R"(there is no kind of {} "{}")", what, given->text),
               config::suggest(given->text, names));
  return std::nullopt;
}

// NOLINTNEXTLINE(misc-no-recursion): a document's depth is bounded.
void put_in_parameters(Node& node, const config::Variables& parameters, bool keeps,
                       config::Problems& problems) {
  try {
    node.text = with_escaped_variables(keeps ? node.text : config::expand_variables(node.text, parameters));
  } catch (const Error& error) {
    problems.add(node, error.what(), "declare it under [parameters], or " + error.hint());
    node.text = "?";
  }
  for (Node& child : node.children) put_in_parameters(child, parameters, keeps, problems);
}

}  // namespace tailrace::flows
