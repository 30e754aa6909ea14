#include "daemon/findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "base/text.h"

namespace tailrace::daemon {
namespace {

using FindingGroup = std::vector<const Finding*>;

std::string without_word(std::string text, const std::string& word) {
  const auto is_in_word = [&](std::size_t at) {
    return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0;
  };
  if (word.empty()) return text;
  for (std::size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
    if ((at == 0 || !is_in_word(at - 1)) && !is_in_word(at + word.size())) text.replace(at, word.size(), "*");
  }
  return text;
}

// The text without the names of what it is about, which may also be quoted, shortened or part of a target's
// name.
std::string gist_of(const Finding& finding) {
  std::string text = finding.text;
  if (!finding.subject.column.empty())
    text = without_word(std::move(text), '"' + finding.subject.column + '"');
  const std::size_t dot = finding.subject.table.find('.');
  if (dot == std::string::npos) return without_word(std::move(text), finding.subject.table);
  text = without_word(std::move(text), finding.subject.table);
  text = without_word(std::move(text), finding.subject.table.substr(dot + 1));
  return without_word(std::move(text), finding.subject.table.substr(0, dot));
}

// Many notes that begin alike differ only in details, such as the parent of each table that a cascade
// reaches. A few of them are given in full, and so is every problem.
std::vector<std::string> kinds_of(const std::vector<Finding>& findings) {
  constexpr std::size_t kOpeningLength = 80;
  constexpr std::size_t kMostVariants = 3;
  std::vector<std::string> kinds;
  std::map<std::string, std::set<std::string>> variants;
  for (const Finding& finding : findings) {
    const std::string& gist = kinds.emplace_back((finding.is_note ? "note: " : "") + gist_of(finding));
    if (finding.is_note && !finding.subject.table.empty())
      variants[gist.substr(0, kOpeningLength)].insert(gist);
  }
  for (std::string& kind : kinds) {
    const auto similar = variants.find(kind.substr(0, kOpeningLength));
    if (similar != variants.end() && similar->second.size() > kMostVariants) kind = similar->first;
  }
  return kinds;
}

std::vector<FindingGroup> group_findings(const std::vector<Finding>& findings) {
  const std::vector<std::string> kinds = kinds_of(findings);
  std::vector<FindingGroup> groups;
  // A table may be named like a word of the text, so equal texts can have different gists.
  std::map<std::string, std::size_t> by_text;
  std::map<std::string, std::size_t> by_kind;
  for (std::size_t at = 0; at < findings.size(); ++at) {
    const Finding& finding = findings[at];
    const std::size_t of_kind = by_kind.contains(kinds[at]) ? by_kind.at(kinds[at]) : groups.size();
    const std::size_t group = by_text.try_emplace(finding.text, of_kind).first->second;
    by_kind.try_emplace(kinds[at], group);
    if (group == groups.size()) groups.emplace_back();
    groups[group].push_back(&finding);
  }
  return groups;
}

std::string name_in_list(const Finding& finding) {
  return finding.subject.column.empty() ? finding.subject.table
                                        : finding.subject.table + "." + finding.subject.column;
}

std::string describe_others(const Finding& first, const std::string& endpoint,
                            const std::vector<std::string>& subjects) {
  if (std::ranges::all_of(subjects, &std::string::empty)) return "\n  likewise for " + endpoint;
  const bool is_elsewhere = endpoint != first.subject.endpoint;
  return fmt::format("\n  likewise{} for {} {}{}{}: {}", is_elsewhere ? " in " + endpoint : "",
                     subjects.size(), is_elsewhere ? "" : "more ",
                     first.subject.column.empty() ? "table" : "column", subjects.size() == 1 ? "" : "s",
                     list_briefly(subjects));
}

std::string describe_group(const FindingGroup& group) {
  const Finding& first = *group.front();
  std::set<std::pair<std::string, std::string>> seen = {{first.subject.endpoint, name_in_list(first)}};
  std::map<std::string, std::vector<std::string>> others;
  for (const Finding* finding : group) {
    if (seen.emplace(finding->subject.endpoint, name_in_list(*finding)).second)
      others[finding->subject.endpoint].push_back(name_in_list(*finding));
  }
  std::string message = first.describe();
  if (const auto here = others.extract(first.subject.endpoint))
    message += describe_others(first, first.subject.endpoint, here.mapped());
  for (const auto& [endpoint, subjects] : others) message += describe_others(first, endpoint, subjects);
  return message;
}

}  // namespace

std::string Subject::text() const {
  return table.empty() ? endpoint : fmt::format("{}: table {}", endpoint, table);
}

std::string Finding::describe() const {
  return fmt::format("{}: {}{}", subject.text(), is_note ? "note: " : "", text);
}

std::vector<std::string> summarize(const std::vector<Finding>& findings) {
  std::vector<std::string> messages;
  for (const FindingGroup& group : group_findings(findings)) messages.push_back(describe_group(group));
  return messages;
}

std::string list_briefly(const std::vector<std::string>& names) {
  constexpr std::ptrdiff_t kMostNamed = 5;
  if (std::ssize(names) <= kMostNamed + 1) return join(names);
  return fmt::format("{} and {} more", join({names.begin(), names.begin() + kMostNamed}),
                     std::ssize(names) - kMostNamed);
}

}  // namespace tailrace::daemon
