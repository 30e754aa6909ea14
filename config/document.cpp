#include "config/document.h"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <sstream>

#include "base/text.h"
#include "config/values.h"

namespace tailrace::config {
namespace {

constexpr std::size_t kMaxFileBytes = std::size_t{1} << 20U;
// Each dot in a key nests a table, and the TOML library recurses over them without a limit.
constexpr std::ptrdiff_t kMaxDotsPerLine = 200;
constexpr int kMaxDepth = 8;

std::string place_of(const std::filesystem::path& file, std::size_t line) {
  return fmt::format("{}:{}", file.string(), std::max<std::size_t>(line, 1));
}

void refuse_deep_keys(const std::filesystem::path& file, const std::string& text) {
  std::istringstream lines(text);
  std::size_t number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    if (std::ranges::count(line, '.') <= kMaxDotsPerLine) continue;
    throw Error(Fault::kConfig,
                fmt::format("{}: more than {} dots in one line", place_of(file, number), kMaxDotsPerLine),
                "spread a long list over several lines");
  }
}

// A line break right after three quotes is no part of the text.
Spot start_of(const toml::node& value) {
  const toml::source_region& region = value.source();
  const std::string_view text = value.value_or(std::string_view());
  if (region.end.line - region.begin.line > std::ranges::count(text, '\n') && value.is_string())
    return {region.begin.line + 1, 1};
  return {region.begin.line, region.begin.column + (region.end.line > region.begin.line ? 3U : 1U)};
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by kMaxDepth.
Node convert(const toml::node& value, std::string_view key, const std::string& path,
             const std::filesystem::path& file, int depth) {
  const toml::source_region& region = value.source();
  const Span span{
      file.string(), {region.begin.line, region.begin.column}, {region.end.line, region.end.column}};
  Node node{.key = std::string(key),
            .place = place_of(file, region.begin.line),
            .start = start_of(value),
            .origin = {path, span}};
  if (depth > kMaxDepth) {
    throw Error(Fault::kConfig, fmt::format("{}: nested more than {} levels deep", node.place, kMaxDepth),
                "see docs/configuration.md for the layout");
  }
  if (const toml::table* table = value.as_table()) {
    for (const auto& [name, child] : *table) {
      const std::string inner = fmt::format("{}{}{}", path, path.empty() ? "" : ".", name.str());
      node.children.push_back(convert(child, name.str(), inner, file, depth + 1));
    }
  } else if (const toml::array* list = value.as_array()) {
    node.shape = Node::Shape::kList;
    for (const toml::node& child : *list) {
      const std::string inner = fmt::format("{}[{}]", path, node.children.size());
      node.children.push_back(convert(child, key, inner, file, depth + 1));
    }
  } else {
    node.shape = value.is_string() ? Node::Shape::kText : Node::Shape::kScalar;
    node.text = value.is_integer() ? std::to_string(value.value_or(std::int64_t{0})) : value.value_or("");
    if (value.is_boolean()) node.text = value.value_or(false) ? "true" : "false";
    if (value.is_date() || value.is_time() || value.is_date_time()) {
      std::ostringstream spelt;
      value.visit([&](const auto& each) { spelt << each; });
      node.text = spelt.str();
    }
    if (value.is_floating_point()) node.text = fmt::format("{}", value.value_or(0.0));
  }
  return node;
}

void check_is_table(const OptionSpec& spec, const Node& node) {
  if (node.shape == Node::Shape::kTable) return;
  std::vector<std::string> fields;
  for (const OptionSpec& field : *spec.fields) {
    const char* const text = field.type == OptionType::kPairs ? R"({ name = "..." })" : R"("...")";
    fields.push_back(
        fmt::format("{} = {}", field.name, field.type == OptionType::kNames ? R"(["..."])" : text));
  }
  const std::string table = fmt::format("{{ {} }}", join(fields));
  throw Error(
      Fault::kConfig, fmt::format("{} has the wrong kind of value", spec.name),
      fmt::format("write {} = {}", spec.name, spec.type == OptionType::kTables ? "[" + table + "]" : table));
}

// A name with dots needs no quotes.
// NOLINTNEXTLINE(misc-no-recursion): bounded by kMaxDepth.
void add_free_settings(const Node& table, const std::string& prefix, std::vector<std::string>& pairs) {
  for (const Node& child : table.children) {
    if (child.shape == Node::Shape::kTable) {
      add_free_settings(child, prefix + child.key + ".", pairs);
    } else {
      pairs.push_back(prefix + child.key + "=" + expand_variables(child.text));
    }
  }
}

Setting read_setting(const OptionSpec& spec, const Node& node) {
  if (spec.type == OptionType::kSettings) {
    if (node.shape != Node::Shape::kTable)
      throw Error(Fault::kConfig, fmt::format("{} has the wrong kind of value", spec.name),
                  fmt::format("write {} = {{ linger.ms = 20 }}", spec.name));
    Setting setting;
    add_free_settings(node, "", setting.names);
    return setting;
  }
  const auto read_text = [&](const Node& each) {
    if (each.shape == Node::Shape::kText) return parse_setting(spec, expand_variables(each.text));
    // Where a unit is needed, a bare number gets the hint about units.
    if (spec.type >= OptionType::kFlag && !each.text.empty()) return parse_setting(spec, each.text);
    throw Error(Fault::kConfig, fmt::format("{} has the wrong kind of value", spec.name),
                spec.type == OptionType::kNames
                    ? fmt::format(R"(write {} = ["a", "b"])", spec.name)
                    : fmt::format(R"(write text in quotes: {} = "...")", spec.name));
  };
  if (spec.type != OptionType::kNames || node.shape != Node::Shape::kList) return read_text(node);
  Setting list;
  for (const Node& child : node.children) {
    std::string name = read_text(child).names.front();
    if (std::ranges::count(list.names, name) > 0) {
      throw Error(Fault::kConfig, fmt::format("{} lists \"{}\" twice", spec.name, name),
                  "remove one of them");
    }
    list.names.push_back(std::move(name));
  }
  return list;
}

void read_pairs(const Node& node, Options& options) {
  const auto is_text = [](const Node& each) { return each.shape == Node::Shape::kText; };
  if (node.shape != Node::Shape::kTable || !std::ranges::all_of(node.children, is_text)) {
    throw Error(
        Fault::kConfig, fmt::format("{} has the wrong kind of value", node.key),
        fmt::format(R"(write {} = {{ name = "...", "other name" = "..." }}, with each value in quotes)",
                    node.key));
  }
  std::vector<std::reference_wrapper<const Node>> pairs(node.children.begin(), node.children.end());
  std::ranges::sort(pairs, {},
                    [](const Node& each) { return std::pair(each.start.line, each.start.column); });
  Setting whole = node.placed();
  for (const Node& pair : pairs) {
    whole.names.push_back(pair.key);
    options.set(node.key + "." + pair.key, {.place = pair.place,
                                            .text = expand_variables(pair.text),
                                            .start = pair.start,
                                            .origin = pair.origin});
  }
  options.set(node.key, std::move(whole));
}

// NOLINTBEGIN(misc-no-recursion): no field has fields.
void read_fields(const OptionSpec& spec, const Node& node, const std::string& name, Options& options,
                 Problems& problems) {
  check_is_table(spec, node);
  options.set(name, node.placed());
  options.nest(name, read_options(node, *spec.fields, {}, spec.name, problems));
  for (const OptionSpec& field : *spec.fields) {
    if (field.required && node.child(field.name) == nullptr)
      problems.add(node, fmt::format("{} needs {}", spec.name, field.name), "add it between the braces");
  }
}

void read_option(const OptionSpec& spec, const Node& node, Options& options, Problems& problems) {
  if (spec.type == OptionType::kPairs) {
    read_pairs(node, options);
  } else if (spec.type == OptionType::kTable) {
    read_fields(spec, node, node.key, options, problems);
  } else if (spec.type == OptionType::kTables) {
    const std::span<const Node> parts =
        node.shape == Node::Shape::kList ? node.children : std::span(&node, 1);
    for (std::size_t at = 0; at < parts.size(); ++at)
      read_fields(spec, parts[at], fmt::format("{}.{}", node.key, at), options, problems);
    options.set(node.key,
                {.place = node.place, .number = static_cast<double>(parts.size()), .origin = node.origin});
  } else {
    Setting setting = read_setting(spec, node);
    setting.place = node.place;
    setting.start = node.start;
    setting.origin = node.origin;
    options.set(node.key, std::move(setting));
  }
}
// NOLINTEND(misc-no-recursion)

}  // namespace

const Node* Node::child(std::string_view name) const {
  const auto found = std::ranges::find(children, name, &Node::key);
  return found == children.end() ? nullptr : &*found;
}

std::string read_document(const std::filesystem::path& file) {
  try {
    return read_file(file, kMaxFileBytes);
  } catch (const Error& error) {
    throw Error(Fault::kConfig, error.what(),
                "name the configuration file with -c FILE, or write one with `tailrace init`; `tailrace "
                "demo` needs none");
  }
}

Node parse_document(const std::string& text, const std::filesystem::path& file) {
  refuse_deep_keys(file, text);
  try {
    return convert(toml::parse(text), {}, {}, file, 0);
  } catch (const toml::parse_error& error) {
    const Spot spot{error.source().begin.line, error.source().begin.column};
    const Error cause(
        Fault::kConfig, std::string(error.description()),
        "the file must be TOML, saved as UTF-8, with text in straight quotes: name = \"orders\"");
    throw FileError(cause, place_of(file, spot.line), {.span = {file.string(), spot, spot}});
  }
}

void Problems::add(const Error& placed) {
  const std::string text = placed.describe();
  if (std::ranges::any_of(found_, [&](const auto& each) { return each.first == text; })) return;
  const auto* const located = dynamic_cast<const FileError*>(&placed);
  found_.emplace_back(text, located != nullptr
                                ? located->problems()
                                : std::vector{Problem{.message = placed.what(), .hint = placed.hint()}});
}

void Problems::add(const Node& node, const Error& cause) { add(FileError(cause, node.place, node.origin)); }

void Problems::add(const Node& node, const std::string& message, std::string hint) {
  add(node, Error(Fault::kConfig, message, std::move(hint)));
}

void Problems::throw_if_any() {
  if (found_.empty()) return;
  std::ranges::sort(
      found_, [](const auto& a, const auto& b) { return strverscmp(a.first.c_str(), b.first.c_str()) < 0; });
  std::vector<std::string> texts;
  std::vector<Problem> all;
  for (const auto& [text, problems] : found_) {
    texts.push_back(text);
    all.insert(all.end(), problems.begin(), problems.end());
  }
  throw FileError(Error(Fault::kConfig, join(texts, "\n")), std::move(all));
}

// NOLINTNEXTLINE(misc-no-recursion): no field has fields.
Options read_options(const Node& node, const std::vector<OptionSpec>& specs,
                     const std::vector<std::string>& others, std::string_view owner, Problems& problems) {
  constexpr std::size_t kMostChildren = 100;
  Options options(node.place, node.origin);
  options.add_defaults(specs);
  if (node.children.size() > kMostChildren) {
    problems.add(node, fmt::format("{} has more than {} options", owner, kMostChildren),
                 "check that this is the right file");
    return options;
  }
  std::vector<std::string> known = others;
  for (const OptionSpec& spec : specs) known.emplace_back(spec.name);
  for (const Node& child : node.children) {
    if (std::ranges::count(others, child.key) > 0) continue;
    const auto spec = std::ranges::find(specs, child.key, &OptionSpec::name);
    if (spec == specs.end()) {
      problems.add(child, fmt::format("{} has no option \"{}\"", owner, child.key),
                   suggest(child.key, known));
      continue;
    }
    if (spec->type == OptionType::kRaw) continue;
    try {
      read_option(*spec, child, options, problems);
    } catch (const Error& error) {
      problems.add(child, error);
    }
  }
  return options;
}

}  // namespace tailrace::config
