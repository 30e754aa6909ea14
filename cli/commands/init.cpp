// `tailrace init`.

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <set>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/commands/advice.h"
#include "model/json.h"

namespace tailrace::cli {
namespace {

namespace fs = std::filesystem;

// The source or the sink, as it will be written.
struct Side {
  std::string section;
  std::string name;
  std::string url;
  std::string password;

  [[nodiscard]] bool is_server() const { return url.find("://") != std::string::npos && !is_file(); }
  [[nodiscard]] bool is_file() const {
    const std::string scheme = lower_case(url.substr(0, url.find(':')));
    return scheme.size() < url.size() && std::ranges::any_of(
                                             daemon::vocabulary().sinks,
                                             [&](const config::EngineSpec& each) {
                                               return each.is_file &&
                                                      std::ranges::count(each.schemes, scheme) > 0;
                                             });
  }
  [[nodiscard]] fs::path password_file(const fs::path& config) const {
    return fs::path("secrets") / (config.stem().string() + "-" + name);
  }
};

// A variable stays where it is.
void take_password_from_url(Side& side) {
  const std::size_t start = side.url.find("://") + 3;
  const std::size_t at = side.url.rfind('@');
  std::size_t colon = side.url.find(':', start);
  if (side.url.find("${", start) < colon) colon = side.url.find(':', side.url.find('}', start));
  if (lower_case(side.url).find("password=", at == std::string::npos ? 0 : at) != std::string::npos)
    throw Error(Fault::kConfig, fmt::format("the url of the {} has a password among its options", side.name),
                "leave it out, and add --ask-passwords");
  if (at == std::string::npos || colon > at ||
      (side.url.compare(colon, 3, ":${") == 0 && side.url[at - 1] == '}'))
    return;
  const std::string typed = side.url.substr(colon + 1, at - colon - 1);
  side.password = from_percent(typed).value_or(typed);
  side.url.erase(colon, at - colon);
}

std::string ask_password(const Side& side) {
  std::string line;
  if (isatty(STDIN_FILENO) == 0) {
    std::getline(std::cin, line);
  } else {
    const std::string prompt = fmt::format("Password for the {}, if any: ", side.name);
    // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread.
    if (const char* const typed = getpass(prompt.c_str())) line = typed;
  }
  return line;
}

Side make_side(Side side, const fs::path& file, bool asks) {
  if (side.is_server()) take_password_from_url(side);
  if (side.is_server() && asks && side.password.empty()) side.password = ask_password(side);
  const std::size_t colon = side.url.find(':');
  // In the file, a relative path starts at the file's folder.
  if (side.is_file() && file.has_parent_path() && side.url.find_first_of("/~$", colon + 1) != colon + 1)
    side.url = side.url.substr(0, colon + 1) + fs::absolute(side.url.substr(colon + 1)).string();
  return side;
}

std::string as_comment(std::string_view text) {
  std::string lines;
  for (const std::string_view line : split(text, '\n')) lines += fmt::format("# {}\n", line);
  std::ranges::replace_if(
      lines, [](unsigned char each) { return (each < ' ' && each != '\n') || each == 0x7f; }, ' ');
  return lines;
}

std::string format_entry(const Advice& advice) {
  std::string text = "\n";
  for (const std::string& comment : advice.comments) text += as_comment(comment);
  const std::string start = fmt::format("[[tables]]\nname = {}", toml_literal(advice.name));
  if (advice.capture.empty()) return text + as_comment(start);
  text += fmt::format("{}\ncapture = \"{}\"\n", start, advice.capture);
  for (const std::string& option : advice.options) text += option + "\n";
  return text;
}

// That of the package has only comments.
void refuse_to_overwrite(const fs::path& file) {
  if (!fs::exists(file)) return;
  const std::string text = read_file(file, std::size_t{1} << 20U);
  if (std::ranges::all_of(split(text, '\n'),
                          [](std::string_view line) { return line.empty() || line.starts_with('#'); }))
    return;
  throw Error(Fault::kOperatorAction, file.string() + " is there already",
              "name another with -c FILE, or add --force to replace it");
}

void write_new(const fs::path& file, std::string_view text, bool is_secret) {
  const fs::path draft = file.string() + ".new";
  const Descriptor out = Descriptor::open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
  if (fchmod(out.get(), is_secret ? 0600 : 0644) != 0) throw os_error("protect " + draft.string());
  out.write(text, draft.string());
  out.sync(draft.string());
  fs::rename(draft, file);
}

class Initializer {
 public:
  Initializer(fs::path file, const InitOptions& options)
      : file_(std::move(file)),
        sides_{make_side({"sources", "source", options.source}, file_, options.asks_passwords),
               make_side({"sinks", "target", options.sink}, file_, options.asks_passwords)} {}

  [[nodiscard]] SourceAdvice look(std::string pattern) const {
    if (lower_case(sides_[0].url).starts_with("kafka:"))
      throw Error(Fault::kConfig, "init reads only databases",
                  "docs/kafka.md has the configuration of a loader");
    const config::Config bare = trial("tables = []\n", "");
    const config::Endpoint& source = bare.sources[0];
    if (pattern.empty()) pattern = db::engine_of(source).spaces == db::Spaces::kSchemas ? "*.*" : "*";
    try {
      const std::unique_ptr<db::Database> database = db::connect(source, db::Purpose::kSource, {});
      return advise(pattern, source.engine, *database, [&](const std::string& entries) {
        const config::Config config = trial("", entries);
        return capture::plan_tables({config, config.sources[0], *database, {}});
      });
    } catch (const Error& error) {
      throw error.within("the source");
    }
  }

  void write(const SourceAdvice& source_advice) const {
    std::string text =
        "# `tailrace check` tests this file, and `man tailrace` tells where the options are described.\n\n" +
        head(true) + (needs_longer_targets(source_advice) ? "target = \"{schema}_{table}\"\n" : "") +
        "\n# Prometheus metrics and a health check, on loopback.\n# [http]\n# port = 9464\n";
    for (const std::string& comment : source_advice.comments) text += "\n" + as_comment(comment);
    for (const Advice& advice : source_advice.tables) text += format_entry(advice);
    for (const Side& side : sides_) {
      if (side.password.empty()) continue;
      const fs::path secret = file_.parent_path() / side.password_file(file_);
      make_folder(secret.parent_path());
      fs::permissions(secret.parent_path(), fs::perms::owner_all);
      write_new(secret, side.password + "\n", true);
    }
    write_new(file_, text, false);
  }

 private:
  // Pipelines that share a database or a folder need different names and states.
  [[nodiscard]] std::string head(bool names_passwords) const {
    constexpr std::size_t kLongestName = 40;
    std::string name = file_.stem().string().substr(0, kLongestName);
    std::ranges::replace_if(
        name, [](unsigned char each) { return std::isalnum(each) == 0 && each != '-'; }, '_');
    std::string text = fmt::format("name = \"{}\"\n", name);
    if (name != "tailrace" && fs::absolute(file_).lexically_normal().parent_path() != config::kSystemConfigs)
      text += fmt::format("state_dir = \"{}-state\"\n", name);
    for (const Side& side : sides_) {
      text += fmt::format("\n[{}.{}]\nurl = {}\n", side.section, side.name, json_string(side.url));
      if (names_passwords && !side.password.empty())
        text += fmt::format("password_file = {}\n", toml_literal(side.password_file(file_).string()));
    }
    return text;
  }

  // The lines that an error names are of no file that the user has.
  [[nodiscard]] config::Config load_trial(const std::string& text) const {
    try {
      return config::load_text(text, file_, daemon::vocabulary());
    } catch (const Error& error) {
      const std::string_view message = error.what();
      throw Error(error.fault(), std::string(message.substr(message.find(": ", file_.string().size()) + 2)),
                  error.hint());
    }
  }

  // Without schemas, tables of one name would share a target.
  [[nodiscard]] bool needs_longer_targets(const SourceAdvice& source_advice) const {
    std::set<std::string> names;
    for (const Advice& advice : source_advice.tables)
      names.insert(advice.name.substr(advice.name.find('.') + 1));
    const db::Engine* const engine = db::find_engine(trial("tables = []\n", "").sinks[0].engine);
    return names.size() < source_advice.tables.size() && engine != nullptr &&
           engine->spaces != db::Spaces::kSchemas;
  }

  [[nodiscard]] config::Config trial(const std::string& top, const std::string& entries) const {
    config::Config config = load_trial(top + head(false) + entries);
    config.sources[0].password = sides_[0].password;
    return config;
  }

  fs::path file_;
  std::array<Side, 2> sides_;
};

}  // namespace

int init_command(const CommonOptions& common, const InitOptions& options) {
  const fs::path path = common.file.empty() ? "tailrace.toml" : common.file;
  if (!options.force) refuse_to_overwrite(path);
  const Initializer initializer(path, options);
  const SourceAdvice source_advice = initializer.look(options.tables);
  std::vector<std::vector<std::string>> rows = {{"table", "capture"}};
  for (const Advice& advice : source_advice.tables)
    rows.push_back({advice.name, advice.capture.empty() ? "(may not be read)" : advice.capture});
  if (std::ranges::all_of(source_advice.tables, &std::string::empty, &Advice::capture)) {
    throw Error(Fault::kOperatorAction, "the source has no such table that this user may read",
                "check the database in the url and --table, and grant the user SELECT");
  }
  initializer.write(source_advice);
  print_result(format_table(rows));
  for (const std::string& comment : source_advice.comments) fmt::print(stderr, "{}\n", comment);
  fmt::print(stderr, "wrote {0}, with the reason for each choice; next comes `tailrace check -c {0}`\n",
             path.string());
  return 0;
}

}  // namespace tailrace::cli
