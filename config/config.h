#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/log.h"
#include "config/options.h"
#include "model/schema.h"

namespace tailrace::config {

struct Node;
class Problems;

// A source or a sink.
struct Endpoint {
  std::string name;
  std::string engine;
  std::string url;             // May hold a password: never print it.
  std::string password;        // From password_file.
  std::filesystem::path path;  // For an engine that works on files.
  Options options;
  std::filesystem::path folder;  // Where its relative paths start.

  // Whether it is a source whose events are labelled already, and so go past capture and the stream.
  [[nodiscard]] bool reads_topics() const { return options.has("topics"); }
};

// One [[tables]] entry. `source` and `name` may be wildcards.
struct TableEntry {
  std::string source;
  std::string name;
  Options options;

  [[nodiscard]] bool names(const TableName& table, bool in_default_space) const;
  // Whether its source or its name is one.
  [[nodiscard]] bool is_wildcard() const;
};

// Among a table's options: what its wildcards exclude and derive, whatever its own entry says, but for the
// names that it includes. No file can set these.
constexpr std::string_view kWildcardExclude = "wildcard exclude";
constexpr std::string_view kWildcardDerive = "wildcard derive";

// Where a package keeps its configurations, and the state folder of each.
constexpr std::string_view kSystemConfigs = "/etc/tailrace";
constexpr std::string_view kSystemStates = "/var/lib/tailrace";

struct Http {
  std::string address;
  int port = 0;
  Duration max_lag{};
};

// Has only the defaults of the options that every table has.
[[nodiscard]] Options common_table_defaults();

struct Config {
  std::filesystem::path file;
  log::Style log_style;
  std::optional<Http> http;
  std::string name;
  std::filesystem::path state_dir;
  Duration retain{};
  std::uint64_t max_bytes = 0;
  std::vector<Endpoint> sources;
  std::vector<Endpoint> sinks;
  std::vector<TableEntry> tables;
  Options table_defaults = common_table_defaults();  // For a table that no entry selects.
  std::shared_ptr<const Node> document;              // For the readers of Vocabulary::sections.

  [[nodiscard]] std::vector<const TableEntry*> entries(std::string_view source) const;

  // The options of a table: those of its wildcard, overridden by its own entry, which only adds to
  // `exclude` and `include`. Nothing if the table is
  // not selected. Throws if entries compete for it.
  [[nodiscard]] std::optional<Options> table_options(std::string_view source, const TableName& table,
                                                     bool in_default_space) const;
};

[[nodiscard]] std::vector<std::string> names_of(const std::vector<Endpoint>& endpoints);

// Whether a table with these options goes to `sink`.
[[nodiscard]] bool goes_to(const Options& table, const Endpoint& sink);

// A kind of source or sink, as it declares itself.
struct EngineSpec {
  std::string_view name;
  std::vector<std::string_view> schemes;
  bool is_file = false;  // SCHEME:PATH, as against SCHEME://SERVER.
  std::vector<OptionSpec> options;
};

// A capture strategy, as it declares itself.
struct StrategySpec {
  std::string_view name;
  std::vector<std::string_view> engines;
  std::vector<OptionSpec> options;
};

[[nodiscard]] FileError missing_option(const Options& table, std::string_view strategy,
                                       std::string_view option);

// What this build offers. Whatever is not in here is refused.
struct Vocabulary {
  std::vector<EngineSpec> sources;
  std::vector<EngineSpec> sinks;
  std::vector<StrategySpec> strategies;
  std::vector<std::string_view> databases;  // The engines that are such.
  std::vector<std::string> sections;        // At the top level, and left to other readers.
  std::vector<OptionSpec> table_options;    // Beyond those of the strategies.
  // Adds what is wrong with them, as far as that can be told without the source.
  void (*check_table)(const Options&, Problems&) = nullptr;
};

// The options of the top level, of [http], and those of [[tables]] that belong to no strategy.
[[nodiscard]] OptionSpecs top_level_options();
[[nodiscard]] OptionSpecs http_options();
[[nodiscard]] OptionSpecs common_table_options(const Vocabulary& vocabulary);
// These two are shared by several kinds of source and sink.
[[nodiscard]] OptionSpec url_option();
[[nodiscard]] OptionSpec password_file_option();

enum class Secrets : std::uint8_t {
  kRead,
  kOfSinks,  // The sources' are skipped.
  kOfSources,
  kSkip,  // URLs and passwords are not looked at, so their variables need not be set.
};

// Reads and checks the file without connecting anywhere. The Error that it throws lists every problem.
[[nodiscard]] Config load(const std::filesystem::path& file, const Vocabulary& vocabulary, Secrets secrets);
// The same for a `text` that is yet to be written to the file.
[[nodiscard]] Config load_text(const std::string& text, const std::filesystem::path& file,
                               const Vocabulary& vocabulary);

}  // namespace tailrace::config
