#include "cli/init/draft.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/text.h"
#include "cli/commands.h"
#include "config/values.h"
#include "daemon/findings.h"
#include "model/json.h"

namespace tailrace::cli {
namespace {

// A TOML string in which no variable is expanded.
std::string toml_literal(std::string_view text) {
  std::string out;
  for (const char each : json_string(text)) {
    if (each == '{' && out.ends_with('$')) out += '$';
    out += each == '\x7f' ? std::string("\\u007F") : std::string(1, each);
  }
  return out;
}

std::string on_one_line(std::string text) {
  std::ranges::replace_if(text, [](unsigned char each) { return each < ' ' || each == 0x7f; }, ' ');
  return text;
}

std::string as_comment(std::string_view text, std::string_view indent = "") {
  std::string lines;
  for (const std::string_view line : split(text, '\n'))
    lines += fmt::format("{}# {}\n", indent, on_one_line(std::string(line)));
  return lines;
}

std::string format_skipped(const SourceAdvice& advice) {
  if (advice.skipped.empty()) return {};
  std::string text = "skip = [\n";
  for (const auto& [pattern, reason] : advice.skipped)
    text += fmt::format("{}  {},\n", as_comment("Left out: " + reason, "  "), toml_literal(pattern));
  return text + "]\n";
}

// The wildcard carries each line to later tables with such a column.
std::string format_masks(const SourceAdvice& advice) {
  const std::string_view mark = advice.hides_personal ? "" : "# ";
  std::string masks;
  std::string others;
  std::vector<std::string> excluded;
  for (const PersonalColumn& column : advice.personal) {
    const std::string tables = on_one_line(daemon::list_briefly(column.tables));
    if (!column.can_hide) {
      others += as_comment(fmt::format(
          "The column {} of {} looks personal, but takes more than a line to hide.", column.name, tables));
    } else if (column.mask.empty()) {
      excluded.push_back(toml_literal(column.name));
      if (column.is_copy)
        others += as_comment(fmt::format(
            "The column {} of {} is generated from such values, so a mask needs the exclude line too.",
            column.name, tables));
    } else {
      masks +=
          fmt::format("{}derive.{} = {}  # In {}\n", mark, column.name, toml_literal(column.mask), tables);
    }
  }
  if (!masks.empty())
    others += "# A mask makes different values equal, so a target must have no unique index on its column.\n";
  if (!excluded.empty()) masks += fmt::format("{}exclude = [{}]\n", mark, join(excluded));
  if (masks.empty()) return others;
  return "# These columns look personal or secret. Uncomment a line to hide them, also in later tables.\n" +
         masks + others;
}

std::string format_strategy(const SourceAdvice& advice, const std::string& stamp, bool inherits) {
  const std::string polling = stamp.empty() ? "compare" : "timestamp";
  const bool polls = advice.capture == "compare";
  std::string text;
  if (polls || !inherits) text += fmt::format("capture = \"{}\"\n", polls ? polling : advice.capture);
  if (advice.has_fallback) text += fmt::format("fallback = \"{}\"\n", polling);
  return stamp.empty() ? text : text + fmt::format("timestamp_column = {}\n", toml_literal(stamp));
}

std::string format_entries(const SourceAdvice& advice, bool names_source) {
  const auto start = [&](const std::string& name) {
    return fmt::format("[[tables]]\n{}name = {}\n",
                       names_source ? fmt::format("source = \"{}\"\n", advice.source) : "",
                       toml_literal(name));
  };
  std::string text = "\n";
  for (const std::string& comment : advice.comments) text += as_comment(comment);
  text += start(advice.pattern);
  if (!config::is_wildcard(advice.pattern)) {
    const std::string stamp = advice.stamped.empty() ? "" : advice.stamped.begin()->second;
    return text + format_strategy(advice, stamp, false) + format_masks(advice);
  }
  text += format_strategy(advice, "", false) + format_skipped(advice) + format_masks(advice);
  for (const auto& [table, stamp] : advice.stamped) {
    text += "\n# Polled by a column that each write must set. An hourly sweep finds the deletes.\n" +
            start(table) + format_strategy(advice, stamp, true);
  }
  return text;
}

std::filesystem::path password_file_of(const Draft& draft, const NewEndpoint& endpoint) {
  return std::filesystem::path("secrets") / (draft.file.stem().string() + "-" + endpoint.name);
}

// Pipelines that share a database or a folder need different names and states.
std::string format_top_level(const std::filesystem::path& file) {
  const std::string name = as_plain_name(file.stem().string());
  std::string text = fmt::format(
      "# `tailrace check` tests this file, and `man tailrace` tells where the options are described.\n\n"
      "name = \"{}\"\n",
      name);
  if (name != "tailrace" &&
      std::filesystem::absolute(file).lexically_normal().parent_path() != config::kSystemConfigs)
    text += fmt::format("state_dir = \"{}-state\"\n", name);
  return text;
}

const NewEndpoint& source_named(const Draft& draft, const std::string& name) {
  return *std::ranges::find(draft.endpoints.sources, name, &NewEndpoint::name);
}

std::string format_draft(const Draft& draft, bool names_passwords) {
  const auto section = [&](std::string_view group, const NewEndpoint& endpoint) {
    std::string lines = fmt::format("\n[{}.{}]\nurl = {}\n", group, endpoint.name, json_string(endpoint.url));
    if (names_passwords && !endpoint.password.empty())
      lines += fmt::format("password_file = {}\n", toml_literal(password_file_of(draft, endpoint).string()));
    return lines;
  };
  std::string text = format_top_level(draft.file);
  for (const SourceAdvice& advice : draft.advice) {
    text += section("sources", source_named(draft, advice.source));
    if (!advice.creates_objects) text += "create_objects = false\n";
  }
  text += section("sinks", draft.endpoints.sink);
  for (const auto& [name, value] : draft.sink_options)
    text += fmt::format("{} = {}\n", name, json_string(value));
  text += "\n# Prometheus metrics and a health check, on loopback.\n# [http]\n# port = 9464\n";
  for (const SourceAdvice& advice : draft.advice) text += format_entries(advice, draft.advice.size() > 1);
  return text;
}

bool takes_password_file(const config::Endpoint& sink) {
  return std::ranges::any_of(daemon::vocabulary().sinks, [&](const config::EngineSpec& kind) {
    return kind.name == sink.engine &&
           std::ranges::count(kind.options, "password_file", &config::OptionSpec::name) > 0;
  });
}

void write_new(const std::filesystem::path& file, std::string_view text, bool is_secret) {
  const std::filesystem::path unfinished = file.string() + ".new";
  const Descriptor out = Descriptor::open(unfinished, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
  if (fchmod(out.get(), is_secret ? 0600 : 0644) != 0) throw os_error("protect " + unfinished.string());
  out.write(text, unfinished.string());
  out.sync(unfinished.string());
  std::filesystem::rename(unfinished, file);
}

void write_password(const Draft& draft, const NewEndpoint& endpoint) {
  if (endpoint.password.empty()) return;
  const std::filesystem::path secret = draft.file.parent_path() / password_file_of(draft, endpoint);
  make_folder(secret.parent_path());
  std::filesystem::permissions(secret.parent_path(), std::filesystem::perms::owner_all);
  write_new(secret, endpoint.password + "\n", true);
}

}  // namespace

config::Config Draft::load() const {
  try {
    config::Config config = config::load_text(format_draft(*this, false), file, daemon::vocabulary());
    for (config::Endpoint& source : config.sources)
      source.password = source_named(*this, source.name).password;
    config.sinks.at(0).password = endpoints.sink.password;
    // A sink without password_file would be refused only when the file is read.
    if (!endpoints.sink.password.empty() && !takes_password_file(config.sinks.at(0)))
      throw Error(Fault::kConfig, "this kind of sink takes no password in its url",
                  "see docs/configuration.md");
    return config;
  } catch (const Error& error) {
    throw Error(error.fault(), without_places(error.what()), error.hint());
  }
}

void Draft::write() const {
  for (const NewEndpoint& source : endpoints.sources) write_password(*this, source);
  write_password(*this, endpoints.sink);
  // A symbolic link stays one.
  write_new(std::filesystem::weakly_canonical(file), format_draft(*this, true), false);
}

std::string Draft::without_places(std::string message) const {
  const std::string start = file.string() + ":";
  for (std::size_t at = message.find(start); at != std::string::npos; at = message.find(start, at)) {
    const std::size_t end = message.find_first_not_of("0123456789: ", at + start.size());
    message.erase(at, end == std::string::npos ? end : end - at);
  }
  return message;
}

}  // namespace tailrace::cli
