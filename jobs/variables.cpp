#include "jobs/variables.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/text.h"
#include "jobs/entry.h"
#include "jobs/reports.h"
#include "model/value_text.h"

namespace tailrace::jobs {
namespace {

constexpr std::array<std::string_view, 5> kRunFacts = {"job", "number", "started", "report", "errors"};
constexpr std::array<std::string_view, 4> kEntryFacts = {"state", "rows", "count", "error"};

std::pair<std::string, std::string> owner_and_fact(const std::string& name) {
  const std::size_t dot = name.find('.');
  return {name.substr(0, dot), dot == std::string::npos ? "" : name.substr(dot + 1)};
}

bool sets(const Entry& entry, const std::string& name) {
  const auto lists = [&](const char* option) {
    return std::ranges::count(entry.options.names(option), name) > 0;
  };
  return entry.kind->name == "set" && (lists("values") || lists("derive") || lists("fields"));
}

// Says what to do, unless the variable will have a value.
std::optional<std::string> advice_for(const Job& job, const Places& places, std::size_t place,
                                      const std::string& name) {
  const auto [owner, fact] = owner_and_fact(name);
  if (owner == kRunPrefix && !fact.empty()) {
    if (std::ranges::count(kRunFacts, fact) > 0) return std::nullopt;
    return config::suggest(fact, {kRunFacts.begin(), kRunFacts.end()});
  }
  if (places.contains(owner) && std::ranges::count(kEntryFacts, fact) > 0) {
    if (has_ancestor(job.entries, place,
                     [&, &wanted = owner](const Entry& each) { return each.name == wanted; }))
      return std::nullopt;
    return fmt::format(R"(let this entry come after "{}")", owner);
  }
  if (job.whole.script.parameters.contains(name) || has_variable(name) ||
      job.entries[place].options.flag("per_row") ||
      has_ancestor(job.entries, place, [&](const Entry& each) { return sets(each, name); }))
    return std::nullopt;
  return fmt::format(
      "declare it under [parameters], set it in an entry before this one, in the environment or in "
      "tailrace.properties, or give a default: ${{{}:-value}}",
      name);
}

std::string errors_of(const Run& run) {
  std::vector<std::string> errors;
  for (const auto& [path, record] : run.entries) {
    if (record.state == State::kFailed) errors.push_back(fmt::format("{}: {}", path, record.error));
  }
  return join(errors, "\n");
}

std::string run_fact(const std::string& fact, const Journal& journal) {
  if (fact == "job") return journal.job();
  if (fact == "number") return std::to_string(journal.number());
  if (fact == "started") return to_text(Value::of(Kind::kTimestampTz, journal.started()));
  return fact == "errors" ? errors_of(journal.run()) : format_entries(journal.run());
}

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): a document's depth is bounded.
void check_variables(const Job& job, const Places& places, std::size_t place, const config::Node& option,
                     config::Problems& problems) {
  for (const config::Reference& each : config::variables_in(option.text)) {
    if (each.has_default) continue;
    if (const std::optional<std::string> advice = advice_for(job, places, place, each.name))
      problems.add(option, fmt::format("the variable {} is not set", each.name), *advice);
  }
  for (const config::Node& child : option.children) check_variables(job, places, place, child, problems);
}

std::optional<std::string> fact_named(const std::string& name, const Journal& journal,
                                      const std::string& prefix) {
  const auto [owner, fact] = owner_and_fact(name);
  if (owner == kRunPrefix && std::ranges::count(kRunFacts, fact) > 0) return run_fact(fact, journal);
  const std::optional<EntryRun> record = journal.find(prefix + owner);
  if (!record || std::ranges::count(kEntryFacts, fact) == 0) return std::nullopt;
  if (fact == "state") return std::string(state_name(record->state));
  if (fact == "error") return record->error;
  return std::to_string(fact == "rows" ? record->rows.value_or(0) : record->count);
}

bool is_secret(const Job& job, const std::string& name) {
  std::string lower = lower_case(name);
  std::ranges::replace_if(lower, [](unsigned char each) { return std::isalpha(each) == 0; }, '_');
  const auto has = [words = lower + '_'](const char* part) { return words.find(part) != std::string::npos; };
  return has("password_") || has("passwd_") || has("secret_") || has("token_") ||
         std::ranges::count(job.secret_names, name) > 0;
}

std::vector<std::string> listed_secrets(const std::filesystem::path& file) {
  constexpr std::size_t kMostFiles = 100;
  std::vector<std::string> names;
  std::vector<std::filesystem::path> files = {file};
  for (std::size_t at = 0; at < std::min(files.size(), kMostFiles); ++at) {
    config::Node root;
    try {
      root = config::parse_document(config::read_document(files[at]), files[at]);
    } catch (const Error&) {
      continue;  // Whoever runs it says so.
    }
    if (const config::Node* const listed = root.child("secrets")) {
      names.push_back(listed->text);
      std::ranges::transform(listed->children, std::back_inserter(names), &config::Node::text);
    }
    for (const config::Node& entry : root.child("entries") == nullptr ? std::span<const config::Node>()
                                                                      : root.child("entries")->children) {
      if (entry.child("kind") == nullptr || lower_case(entry.child("kind")->text) != "job" ||
          entry.child("file") == nullptr)
        continue;
      const std::filesystem::path called =
          config::resolve_path(entry.child("file")->text, files[at].parent_path()).lexically_normal();
      if (std::ranges::count(files, called) == 0) files.push_back(called);
    }
  }
  return names;
}

// A short value is more likely a switch such as HAS_TOKEN=1, and would garble every message.
void add_secrets(Job& job) {
  constexpr std::size_t kShortest = 4;
  std::vector<std::string>& secrets = job.whole.secrets;
  const auto consider = [&](const std::string& name, const std::string& value) {
    if (is_secret(job, name) && lower_case(value) != "true" && lower_case(value) != "false" &&
        value.size() >= (std::ranges::count(job.secret_names, name) > 0 ? 1 : kShortest))
      secrets.push_back(value);
  };
  for (const auto& [name, value] : job.whole.script.parameters) consider(name, value);
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string name(split(*each, '=')[0]);
    consider(name, variable(name.c_str()));
  }
  if (job.whole.mail) consider("password", job.whole.mail->password);
  for (const config::Endpoint& connection : job.whole.script.connections)
    consider("password", connection.password);
  std::ranges::sort(secrets, std::greater(), &std::string::size);  // One may be a part of another.
}

std::string without_secrets(std::string text, const std::vector<std::string>& secrets) {
  constexpr std::string_view kMask = "***";
  for (const std::string& secret : secrets) {
    for (std::size_t at = text.find(secret); at != std::string::npos;
         at = text.find(secret, at + kMask.size()))
      text.replace(at, secret.size(), kMask);
  }
  return text;
}

}  // namespace tailrace::jobs
