// Reads the top level and the [[tables]] entries, and checks what refers to what.

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "config/config.h"
#include "config/document.h"
#include "config/endpoint.h"
#include "config/target.h"
#include "config/values.h"

namespace tailrace::config {
namespace {

// Each is checked against all the others.
constexpr std::size_t kMostTableEntries = 10'000;

class Loader {
 public:
  Loader(const std::string& text, const std::filesystem::path& file, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary),
        folder_(file.parent_path()),
        root_(parse_document(text, file)),
        config_{.file = file} {}

  Config load(Secrets secrets) {
    read_top_level();
    config_.sources = read_endpoints(root_.child("sources"), "source", vocabulary_.sources, folder_,
                                     secrets == Secrets::kOfSinks ? Secrets::kSkip : secrets, problems_);
    config_.sinks = read_endpoints(root_.child("sinks"), "sink", vocabulary_.sinks, folder_,
                                   secrets == Secrets::kOfSources ? Secrets::kSkip : secrets, problems_);
    if (root_.child("sources") == nullptr || root_.child("sources")->children.empty()) {
      problems_.add(root_, "there is no source",
                    "add a section [sources.NAME] with a url, or let `tailrace init` write the file");
    }
    for (const Endpoint& sink : config_.sinks) check_target(sink.options);
    read_tables();
    problems_.throw_if_any();
    config_.document = std::make_shared<Node>(std::move(root_));
    return std::move(config_);
  }

 private:
  void read_top_level() {
    std::vector<std::string> sections = {"sources", "sinks", "tables", "http"};
    sections.insert(sections.end(), vocabulary_.sections.begin(), vocabulary_.sections.end());
    const Options options = read_options(root_, top_level_options(), sections, "the top level", problems_);
    config_.log_style.is_json = options.text("log_format") == "json";
    if (options.text("log_level") == "warning") config_.log_style.least = log::Level::kWarning;
    if (options.text("log_level") == "error") config_.log_style.least = log::Level::kError;
    if (const Node* const http = root_.child("http")) read_http(*http);
    config_.name = options.text("name");
    if (options.has("name")) check_plain_name(*root_.child("name"), config_.name, problems_);
    config_.state_dir = resolve_path(options.text("state_dir", usual_state_dir()), folder_);
    config_.retain = options.duration("retain");
    config_.max_bytes = static_cast<std::uint64_t>(options.number("max_size"));
    if (config_.max_bytes < 1'000'000) {
      problems_.add(options.error("max_size", "max_size is too small", R"(give at least "1MB")"));
    }
  }

  // A service may not write under /etc.
  [[nodiscard]] std::string usual_state_dir() const {
    const std::filesystem::path file = std::filesystem::absolute(config_.file).lexically_normal();
    return file.parent_path() == kSystemConfigs ? kSystemStates / file.stem() : "state";
  }

  void read_http(const Node& node) {
    if (node.shape != Node::Shape::kTable) {
      problems_.add(node, "http needs a section of its own", "write [http], and below it port = 9464");
      return;
    }
    const Options options = read_options(node, http_options(), {}, "http", problems_);
    const double port = options.number("port");
    if (port > UINT16_MAX)
      problems_.add(options.error("port", "there is no such port", "give one from 1 to 65535"));
    config_.http = {.address = options.text("address"),
                    .port = static_cast<int>(std::min<double>(port, UINT16_MAX)),
                    .max_lag = options.duration("max_lag")};
  }

  void read_tables() {
    const Node* const list = root_.child("tables");
    const auto is_table = [](const Node& node) { return node.shape == Node::Shape::kTable; };
    if (list == nullptr || list->shape != Node::Shape::kList ||
        !std::ranges::all_of(list->children, is_table)) {
      problems_.add(list == nullptr ? root_ : *list, "there is no list of tables",
                    "start each table with [[tables]], in double brackets, and give it a name and a capture; "
                    "for none, put tables = [] on the first line");
      return;
    }
    if (list->children.size() > kMostTableEntries) {
      problems_.add(*list, fmt::format("there are more than {} entries of [[tables]]", kMostTableEntries),
                    R"(select tables by wildcards, such as name = "sales.*")");
      return;
    }
    OptionSpecs specs = common_table_options(vocabulary_);
    config_.table_defaults.add_defaults(specs);
    for (const StrategySpec& strategy : vocabulary_.strategies) {
      for (const OptionSpec& spec : strategy.options) {
        if (std::ranges::count(specs, spec.name, &OptionSpec::name) == 0) specs.push_back(spec);
      }
    }
    const std::string only_source = config_.sources.size() == 1 ? config_.sources[0].name : "";
    for (const Node& node : list->children) {
      const Node* const name = node.child("name");
      const std::string owner = name == nullptr ? "this table" : fmt::format("table \"{}\"", name->text);
      const Options options =
          read_options(node, specs, refuse_sink_options(node, specs, owner), owner, problems_);
      config_.tables.push_back({options.text("source", only_source), options.text("name"), options});
    }
    for (std::size_t at = 0; at < config_.tables.size(); ++at) {
      check_references(config_.tables[at], list->children[at]);
      check_columns(config_.tables[at].options);
      if (is_of_topics(config_.tables[at])) {
        check_topic_entry(config_.tables[at], list->children[at]);
      } else {
        check_strategy(config_.tables[at], list->children[at]);
      }
    }
  }

  // Returns their names. A guess among the table's own options would only mislead.
  std::vector<std::string> refuse_sink_options(const Node& entry, const OptionSpecs& specs,
                                               const std::string& owner) {
    std::vector<std::string> misplaced;
    for (const Node& child : entry.children) {
      const auto has_it = [&](const EngineSpec& sink) {
        return std::ranges::count(sink.options, child.key, &OptionSpec::name) > 0;
      };
      if (std::ranges::count(specs, child.key, &OptionSpec::name) > 0 ||
          std::ranges::none_of(vocabulary_.sinks, has_it))
        continue;
      problems_.add(child, fmt::format(R"({} has no option "{}")", owner, child.key),
                    "it is an option of a sink, so move it under [sinks.NAME]");
      misplaced.push_back(child.key);
    }
    return misplaced;
  }

  void check_references(const TableEntry& entry, const Node& node) {
    const Options& options = entry.options;
    const std::vector<std::string> sources = names_of(config_.sources);
    const std::vector<std::string> sinks = names_of(config_.sinks);
    if (node.child("name") == nullptr) problems_.add(node, "this table needs a name", R"(add name = "...")");
    if (!sources.empty() &&
        std::ranges::none_of(sources, [&](const auto& each) { return matches(entry.source, each); })) {
      problems_.add(options.error("source",
                                  entry.source.empty()
                                      ? "this table needs a source, as there are several"
                                      : fmt::format("there is no source \"{}\"", entry.source),
                                  suggest(entry.source, sources)));
    }
    for (const std::string& sink : options.names("sinks")) {
      if (std::ranges::count(sinks, sink) > 0) continue;
      problems_.add(
          options.error("sinks", fmt::format("there is no sink \"{}\"", sink), suggest(sink, sinks)));
    }
    if (options.has("without_key") && !is_wildcard(entry.name)) {
      problems_.add(options.error("without_key", "without_key is only for a name with *",
                                  R"(remove it, or write capture = "reload")"));
    }
    if (options.has("every") && options.has("schedule")) {
      problems_.add(options.error("schedule", "every and schedule are both set", "keep one of them"));
    }
    if (options.has("skip") && !is_wildcard(entry.name)) {
      problems_.add(
          options.error("skip", "skip is only for a name with *", "remove it, or use exclude for columns"));
    }
    const auto twin = std::ranges::find_if(config_.tables, [&](const TableEntry& other) {
      return other.name == entry.name && other.source == entry.source;
    });
    if (&*twin != &entry && !entry.name.empty()) {
      problems_.add(options.error(
          "name", fmt::format("\"{}\" is already listed at {}", entry.name, twin->options.place("name")),
          "keep one of the two entries"));
    }
    check_target(options);
  }

  [[nodiscard]] bool is_of_topics(const TableEntry& entry) const {
    return std::ranges::any_of(config_.sources, [&](const Endpoint& source) {
      return source.reads_topics() && matches(entry.source, source.name);
    });
  }

  void check_topic_entry(const TableEntry& entry, const Node& node) {
    constexpr std::array kAllowed = {"source", "name",    "skip",    "sinks",   "target",
                                     "load",   "columns", "exclude", "include", "keep_hidden_past"};
    for (const Node& child : node.children) {
      if (std::ranges::count(kAllowed, child.key) == 0)
        problems_.add(child, fmt::format("{} does not apply to a table that comes from topics", child.key),
                      "remove it, or set it where the table is captured");
    }
    for (const Endpoint& sink : config_.sinks) {
      const bool is_database = std::ranges::count(vocabulary_.databases, sink.engine) > 0;
      if (sink.engine.empty() || is_database || !goes_to(entry.options, sink)) continue;
      problems_.add(node,
                    fmt::format(R"(topics cannot be loaded into sink "{}", which is no database)", sink.name),
                    R"(name the others: sinks = ["..."])");
    }
  }

  void check_target(const Options& options) {
    try {
      static_cast<void>(fill_target(options.text("target"), {}, {}, false));
    } catch (const Error& error) {
      problems_.add(options.error("target", error));
    }
  }

  void check_columns(const Options& options) {
    for (const std::string_view list : {"key", "columns", "compare"}) {
      if (options.has(list) && options.names(list).empty()) {
        problems_.add(
            options.error(list, fmt::format("{} is empty", list), "name a column, or remove the option"));
      }
    }
    if (vocabulary_.check_table != nullptr) vocabulary_.check_table(options, problems_);
  }

  // The entry's own strategy, or that of a wildcard which it may inherit from. Whether a bare name and a
  // qualified one mean the same table is known only to the source.
  [[nodiscard]] std::string strategy_of(const TableEntry& entry) const {
    const auto bare = [](const std::string& name) { return name.substr(name.find('.') + 1); };
    if (entry.options.has("capture") || (is_wildcard(entry.name))) return entry.options.text("capture");
    std::string inherited;
    for (const TableEntry& other : config_.tables) {
      if (!other.options.has("capture") || !matches(other.source, entry.source)) continue;
      if (other.names({.table = entry.name}, true)) return other.options.text("capture");
      if (matches(bare(other.name), bare(entry.name))) inherited = other.options.text("capture");
    }
    return inherited;
  }

  void check_strategy(const TableEntry& entry, const Node& node) {
    const auto strategy = std::ranges::find(vocabulary_.strategies, strategy_of(entry), &StrategySpec::name);
    if (strategy == vocabulary_.strategies.end()) {
      if (node.child("capture") == nullptr)
        problems_.add(node, "this table needs a capture", offer_strategies(""));
      return;
    }
    for (const Endpoint& source : config_.sources) {
      if (source.engine.empty() || !matches(entry.source, source.name) ||
          std::ranges::count(strategy->engines, source.engine) > 0) {
        continue;
      }
      problems_.add(entry.options.error("capture",
                                        fmt::format(R"(capture = "{}" is not available for {} source "{}")",
                                                    strategy->name, source.engine, source.name),
                                        offer_strategies(source.engine)));
    }
    check_strategy_options(entry, node, *strategy);
  }

  void check_strategy_options(const TableEntry& entry, const Node& node, const StrategySpec& strategy) {
    std::vector<OptionSpec> allowed = strategy.options;
    for (const StrategySpec& other : vocabulary_.strategies) {
      if (other.name == entry.options.text("without_key") || other.name == entry.options.text("fallback"))
        allowed.insert(allowed.end(), other.options.begin(), other.options.end());
    }
    for (const StrategySpec& other : vocabulary_.strategies) {
      for (const OptionSpec& spec : other.options) {
        if (!entry.options.has(spec.name) || std::ranges::count(allowed, spec.name, &OptionSpec::name) > 0)
          continue;
        problems_.add(entry.options.error(
            spec.name, fmt::format("{} does not apply to capture = \"{}\"", spec.name, strategy.name),
            "remove it"));
      }
    }
    for (const OptionSpec& spec : strategy.options) {
      const auto hands_down = [&](const TableEntry& other) {
        return (is_wildcard(other.name) || is_wildcard(other.source)) && other.options.has(spec.name);
      };
      if (!spec.required || node.child(spec.name) != nullptr ||
          std::ranges::any_of(config_.tables, hands_down))
        continue;
      problems_.add(missing_option(entry.options, strategy.name, spec.name));
    }
  }

  [[nodiscard]] std::string offer_strategies(std::string_view engine) const {
    std::vector<std::string> names;
    for (const StrategySpec& strategy : vocabulary_.strategies) {
      if (engine.empty() || std::ranges::count(strategy.engines, engine) > 0)
        names.push_back(enclose(strategy.name, '"'));
    }
    return "write capture = " + join(names, " or ");
  }

  const Vocabulary& vocabulary_;
  std::filesystem::path folder_;
  Node root_;
  Problems problems_;
  Config config_;
};

}  // namespace

Config load(const std::filesystem::path& file, const Vocabulary& vocabulary, Secrets secrets) {
  return Loader(read_document(file), file, vocabulary).load(secrets);
}

Config load_text(const std::string& text, const std::filesystem::path& file, const Vocabulary& vocabulary) {
  return Loader(text, file, vocabulary).load(Secrets::kRead);
}

}  // namespace tailrace::config
