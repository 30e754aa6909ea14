#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/system.h"

namespace tailrace::config {

enum class OptionType : std::uint8_t {
  kText,
  kNames,     // A list of names; a single name may stand without brackets.
  kChoice,    // One of OptionSpec::choices, in any letter case.
  kSchedule,  // A cron expression.
  kZone,      // "Europe/Berlin".
  kSettings,  // { ... } with any names, which are then known as NAME=VALUE among its names.
  kTable,     // { ... } with OptionSpec::fields, which are then known as OPTION.FIELD.
  kTables,    // A list of such, which are then its parts.
  kPairs,     // { NAME = "text", ... }. Its names are in the file's order, and each is known as OPTION.NAME.

  // These may also stand without quotes.
  kFlag,      // true or false.
  kCount,     // A whole number from 1.
  kInteger,   // Any whole number, which is kept as text.
  kScalar,    // Any text, number or flag, which is kept as text.
  kDuration,  // "90s", "1h30m" or "never".
  kSize,      // "50GB".
  kShare,     // "50%".
};

// How a component declares an option. The file's reader checks each value against it.
struct OptionSpec {
  std::string_view name;
  OptionType type = OptionType::kText;
  std::vector<std::string_view> choices;
  const std::vector<OptionSpec>* fields = nullptr;
  bool required = false;
};

// In a file, from 1.
struct Spot {
  std::size_t line = 0;
  std::size_t column = 0;
};

struct Setting {
  std::string place;  // FILE:LINE
  std::string text;
  std::vector<std::string> names;
  double number = 0;  // Milliseconds, bytes, a share from 0 to 1, or how many parts there are.
  Spot start;         // Of its text.
};

// The checked options of one section of the file.
class Options {
 public:
  Options() = default;
  explicit Options(std::string place) : place_(std::move(place)) {}

  void set(std::string_view name, Setting setting);
  // With its fields.
  void erase(std::string_view name);
  // Takes the fields of the option `name`.
  void nest(const std::string& name, const Options& fields);
  // Takes over the place and every option of `other`. Its `every` also replaces a `schedule`, and the
  // reverse.
  void override_with(const Options& other);

  // Null if it is not set.
  [[nodiscard]] const Setting* find(std::string_view name) const;
  [[nodiscard]] bool has(std::string_view name) const { return find(name) != nullptr; }
  [[nodiscard]] std::string text(std::string_view name, std::string_view fallback = {}) const;
  [[nodiscard]] std::vector<std::string> names(std::string_view name) const;
  [[nodiscard]] double number(std::string_view name, double fallback) const;
  [[nodiscard]] bool flag(std::string_view name) const { return number(name, 0) != 0; }
  [[nodiscard]] Duration duration(std::string_view name, Duration fallback) const;
  [[nodiscard]] std::vector<Options> parts(std::string_view name) const;

  // The line of the option, or of the section if the option is not set.
  [[nodiscard]] const std::string& place(std::string_view name) const;
  // FILE:LINE:COLUMN of a byte in the option's text.
  [[nodiscard]] std::string place_within(std::string_view name, std::size_t offset) const;
  // A configuration error at that line.
  [[nodiscard]] Error error(std::string_view name, const std::string& message, std::string hint) const;

 private:
  std::string place_;
  std::map<std::string, Setting, std::less<>> settings_;
};

// A hint for a name that is not among `known`: the nearest one, or else a list of them.
[[nodiscard]] std::string suggest(std::string_view name, const std::vector<std::string>& known);

}  // namespace tailrace::config
