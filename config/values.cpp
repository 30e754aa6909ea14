#include "config/values.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <span>

#include "base/text.h"
#include "config/schedule.h"

namespace tailrace::config {
namespace {

struct Unit {
  std::string_view spellings;  // Each stands between spaces.
  double factor;
};

constexpr double kSecond = 1000;
constexpr double kHour = 3600 * kSecond;
constexpr std::array kTimeUnits = {Unit{" ms millisecond milliseconds ", 1},
                                   Unit{" s sec secs second seconds ", kSecond},
                                   Unit{" m min mins minute minutes ", 60 * kSecond},
                                   Unit{" h hr hrs hour hours ", kHour},
                                   Unit{" d day days ", 24 * kHour},
                                   Unit{" w week weeks ", 7 * 24 * kHour}};
constexpr std::array kSizeUnits = {Unit{" b ", 1},        Unit{" k kb ", 1e3},   Unit{" m mb ", 1e6},
                                   Unit{" g gb ", 1e9},   Unit{" t tb ", 1e12},  Unit{" kib ", 0x1p10},
                                   Unit{" mib ", 0x1p20}, Unit{" gib ", 0x1p30}, Unit{" tib ", 0x1p40}};
constexpr std::array kShareUnits = {Unit{" % ", 0.01}};

// Adds up pairs of a number and a unit, such as "1h 30m".
std::optional<double> parse_quantity(std::string_view written, std::span<const Unit> units) {
  constexpr std::string_view kDigits = "0123456789.";
  const std::string lower = lower_case(written);
  std::string_view rest = lower;
  const auto take = [&](std::size_t size) {
    const std::string_view taken = rest.substr(0, size);
    rest.remove_prefix(std::min(rest.find_first_not_of(' ', taken.size()), rest.size()));
    return taken;
  };
  take(0);
  double total = 0;
  do {
    const std::optional<double> number = parse_number<double>(take(rest.find_first_not_of(kDigits)));
    const std::string spelling = fmt::format(" {} ", take(rest.find_first_of(" 0123456789.")));
    const auto unit = std::ranges::find_if(
        units, [&](const Unit& each) { return each.spellings.find(spelling) != std::string_view::npos; });
    if (!number || unit == units.end()) return std::nullopt;
    total += *number * unit->factor;
  } while (!rest.empty());
  return total;
}

double parse_amount(const OptionSpec& spec, const std::string& text) {
  constexpr auto kLongest = static_cast<double>(kForever.count());
  const auto within = [&](std::span<const Unit> units, double most, const char* what, const char* hint) {
    const std::optional<double> amount = parse_quantity(text, units);
    if (amount && *amount <= most) return *amount;
    throw Error(Fault::kConfig, fmt::format("{} = \"{}\" is not {}", spec.name, text, what), hint);
  };
  if (spec.type == OptionType::kSize) {
    return within(kSizeUnits, 1e18, "a size", R"(write a number and a unit, such as "500MB" or "50GB")");
  }
  if (spec.type == OptionType::kShare) {
    return within(kShareUnits, 1, "a share from 0% to 100%", R"(write it like "50%")");
  }
  if (lower_case(text) == "never") return kLongest;
  return within(kTimeUnits, kLongest, "a duration",
                R"(write a number and a unit, such as "500ms", "30s", "5m", "1h" or "7d"; or "never")");
}

std::string percent_encode(std::string_view text) {
  std::string encoded;
  for (const char& each : text) encoded += "%" + to_hex({&each, 1});
  return encoded;
}

// Whether the two are what stands before and after a place in the user or password of a URL.
bool is_in_credentials(std::string_view before, std::string_view after) {
  const std::size_t slashes = before.find("://");
  const std::size_t end = after.find_first_of("@/ \n");
  return slashes != std::string_view::npos &&
         before.find_first_of("@/ \n", slashes + 3) == std::string_view::npos &&
         end != std::string_view::npos && after[end] == '@';
}

std::string variable_value(std::string_view reference, const Variables& known = {}) {
  const std::size_t split = reference.find(":-");
  const std::string name(reference.substr(0, split));
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no thread sets any.
  const char* const value = known.contains(name) ? known.at(name).c_str() : std::getenv(name.c_str());
  if (split != std::string_view::npos && (value == nullptr || *value == '\0')) {
    return std::string(reference.substr(split + 2));
  }
  if (value != nullptr) return value;
  throw Error(Fault::kConfig, fmt::format("the variable {} is not set", name),
              fmt::format("set it in the environment, or give a default: ${{{}:-value}}", name));
}

}  // namespace

Setting parse_setting(const OptionSpec& spec, std::string text) {
  if (text.empty())
    throw Error(Fault::kConfig, fmt::format("{} is empty", spec.name), "give it a value or remove it");
  if (text.find('\0') != std::string::npos) {
    throw Error(Fault::kConfig, fmt::format("{} holds a zero character", spec.name), "remove that character");
  }
  switch (spec.type) {
    case OptionType::kInteger:
      if (parse_number<std::int64_t>(text)) return {.text = std::move(text)};
      throw Error(Fault::kConfig, fmt::format("{} cannot be \"{}\"", spec.name, text),
                  "write a whole number");
    case OptionType::kText:
    case OptionType::kScalar:
      return {.text = std::move(text)};
    case OptionType::kNames:
      return {.names = {std::move(text)}};
    case OptionType::kChoice:
      if (std::ranges::count(spec.choices, lower_case(text)) > 0) return {.text = lower_case(text)};
      throw Error(Fault::kConfig, fmt::format("{} cannot be \"{}\"", spec.name, text),
                  suggest(text, {spec.choices.begin(), spec.choices.end()}));
    case OptionType::kSchedule:
      static_cast<void>(Schedule(text));
      return {.text = std::move(text)};
    case OptionType::kZone:
      check_zone(text);
      return {.text = std::move(text)};
    case OptionType::kFlag:
      if (lower_case(text) == "true" || lower_case(text) == "false")
        return {.number = lower_case(text) == "true" ? 1.0 : 0.0};
      throw Error(Fault::kConfig, fmt::format("{} cannot be \"{}\"", spec.name, text), "write true or false");
    case OptionType::kCount:
      if (const std::uint32_t count = parse_number<std::uint32_t>(text).value_or(0); count > 0)
        return {.number = static_cast<double>(count)};
      throw Error(Fault::kConfig, fmt::format("{} cannot be \"{}\"", spec.name, text),
                  "write a whole number from 1 to 4294967295, with no unit");
    default:
      return {.text = text, .number = parse_amount(spec, text)};
  }
}

Duration parse_duration(std::string_view option, const std::string& text) {
  return Duration(static_cast<Duration::rep>(parse_setting({option, OptionType::kDuration}, text).number));
}

bool is_variable_name(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](unsigned char each) {
    return std::isalnum(each) != 0 || each == '_' || each == '-' || each == '.';
  });
}

std::vector<Reference> variables_in(std::string_view text) {
  std::vector<Reference> found;
  for (std::size_t at = text.find("${"); at != std::string_view::npos; at = text.find("${", at + 2)) {
    if (at > 0 && text[at - 1] == '$') continue;
    const std::string_view within = text.substr(at + 2, text.find('}', at) - at - 2);
    const std::size_t split = within.find(":-");
    found.push_back({std::string(within.substr(0, split)), split != std::string_view::npos});
  }
  return found;
}

std::string expand_variables(std::string_view text, const Variables& known) {
  std::string expanded;
  for (std::size_t start = text.find("${"); start != std::string_view::npos; start = text.find("${")) {
    expanded += text.substr(0, start);
    if (start > 0 && text[start - 1] == '$') {
      expanded += '{';
      text.remove_prefix(start + 2);
      continue;
    }
    const std::size_t end = text.find('}', start);
    if (end == std::string_view::npos) {
      throw Error(Fault::kConfig, "a variable's ${ has no closing }",
                  "close it, or write $${ for the characters ${");
    }
    const std::string value = variable_value(text.substr(start + 2, end - start - 2), known);
    text.remove_prefix(end + 1);
    expanded += is_in_credentials(expanded, text) ? percent_encode(value) : value;
  }
  return expanded.append(text);
}

std::filesystem::path resolve_path(std::string_view text, const std::filesystem::path& folder) {
  if (text.starts_with("~/")) return std::filesystem::path(variable_value("HOME")) / text.substr(2);
  return folder / text;
}

bool matches(std::string_view pattern, std::string_view text) {
  if (!is_wildcard(pattern)) return pattern == text;
  std::string escaped;
  for (const char each : pattern) {
    if (each == '?' || each == '[' || each == '\\') escaped += '\\';
    escaped += each;
  }
  return fnmatch(escaped.c_str(), std::string(text).c_str(), 0) == 0;
}

bool is_wildcard(std::string_view pattern) { return pattern.find('*') != std::string_view::npos; }

}  // namespace tailrace::config
