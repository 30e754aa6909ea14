#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "config/config.h"
#include "config/document.h"
#include "config/values.h"

// What the files of flows and jobs have in common: parameters and connections.
namespace tailrace::flows {

// What a section [connections.NAME] can be.
[[nodiscard]] std::vector<config::EngineSpec> connection_engines();

// One file, as one caller uses it.
struct Script {
  std::filesystem::path folder;
  config::Node root;
  config::Variables parameters;
  std::vector<config::Endpoint> connections;  // Its own, and then its caller's.
  std::string usual_connection;               // For a step that names none. It may be empty.
  std::string hash_key;

  // Spells each %%NAME%% as ${NAME}, and puts the parameters into every part but `body`. A declared parameter
  // has the first of these values: `given`, `inherited`, its default.
  static Script read(const std::filesystem::path& file, const config::Variables& given,
                     const config::Variables& inherited, std::string_view body, config::Problems& problems);
  void inherit_connections(const Script& caller);
  // The one that the option `connection` names. Throws if there is none.
  [[nodiscard]] const config::Endpoint& connection(const config::Options& options) const;
};

// Where the `kind` of a step or an entry, as `what` says, stands among `names`. If nowhere, that is a
// problem.
[[nodiscard]] std::optional<std::size_t> find_kind(const config::Node& node,
                                                   const std::vector<std::string>& names,
                                                   std::string_view what, config::Problems& problems);

template <typename Kind>
[[nodiscard]] const Kind* kind_among(const std::vector<Kind>& kinds, const config::Node& node,
                                     std::string_view what, config::Problems& problems) {
  std::vector<std::string> names;
  names.reserve(kinds.size());
  for (const Kind& kind : kinds) names.emplace_back(kind.name);
  const std::optional<std::size_t> place = find_kind(node, names, what, problems);
  return place ? &kinds[*place] : nullptr;
}

// Leaves texts in which the configuration's reader finds nothing more to replace. With `keeps`, it gives them
// back as they were written.
void put_in_parameters(config::Node& node, const config::Variables& parameters, bool keeps,
                       config::Problems& problems);

}  // namespace tailrace::flows
