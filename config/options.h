#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/system.h"
#include "config/problem.h"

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
  kRaw,       // Any value. The reader passes over it, and its owner takes it from the document.

  // These may also stand without quotes.
  kFlag,      // true or false.
  kCount,     // A whole number from 1.
  kInteger,   // Any whole number, which is kept as text.
  kScalar,    // Any text, number or flag, which is kept as text.
  kDuration,  // "90s", "1h30m" or "never".
  kSize,      // "50GB".
  kShare,     // "50%".
};

// What an option's value stands for, so that a form can offer the right things. For kPairs it is said of the
// values.
enum class OptionRole : std::uint8_t {
  kPlain,
  kField,       // A field of the input, or a column of the table.
  kNewField,    // The name of a field that a step adds.
  kType,        // A type of the expression language.
  kTableName,   // A table of a database.
  kPath,        // A file or a folder.
  kConnection,  // The name of a connection, a source or a sink.
  kSecret,      // It may hold a password, and is never shown.

  // These are code. A variable in them stands for a value, and is not pasted into the text.
  kExpression,
  kSql,
  kScript,
};

// How a component declares an option. The file's reader checks each value against it and supplies its
// default. `tailrace schema`, and through that the tables in docs/, are made from it.
struct OptionSpec {
  std::string_view name;
  OptionType type = OptionType::kText;
  std::vector<std::string_view> choices;
  const std::vector<OptionSpec>* fields = nullptr;
  bool required = false;
  OptionRole role = OptionRole::kPlain;
  std::string_view default_value;  // Spelt as in a file, without quotes. A flag without one is false.
  std::string_view default_help;   // Describes a default that the component works out itself.
  std::string_view help;           // Whole sentences, with `code` in backquotes.
  std::string_view see;            // A page of docs/, such as "targets.md#load-modes".

  [[nodiscard]] bool is_code() const { return role >= OptionRole::kExpression; }
};

using OptionSpecs = std::vector<OptionSpec>;

// `first`, followed by `second`.
[[nodiscard]] OptionSpecs concat(OptionSpecs first, const OptionSpecs& second);

struct Setting {
  std::string place;  // FILE:LINE
  std::string text;
  std::vector<std::string> names;
  double number = 0;  // Milliseconds, bytes, a share from 0 to 1, or how many parts there are.
  Spot start;         // Of its text.
  Origin origin;
};

// The checked options of one section of the file, and the defaults of their specs.
class Options {
 public:
  Options() = default;
  explicit Options(std::string place, Origin origin = {})
      : place_(std::move(place)), origin_(std::move(origin)) {}

  void add_defaults(const OptionSpecs& specs);
  void set(std::string_view name, Setting setting);
  // With its fields.
  void erase(std::string_view name);
  // Takes the fields of the option `name`.
  void nest(const std::string& name, const Options& fields);
  // Takes over the place and every option of `other`. Its `every` also replaces a `schedule`, and the
  // reverse.
  void override_with(const Options& other);

  // Null if the file does not set it, even if it has a default.
  [[nodiscard]] const Setting* find(std::string_view name) const;
  [[nodiscard]] bool has(std::string_view name) const { return find(name) != nullptr; }

  // The value that is set, else the spec's default, else an empty one or 0.
  [[nodiscard]] std::string text(std::string_view name) const { return value(name).text; }
  [[nodiscard]] std::vector<std::string> names(std::string_view name) const { return value(name).names; }
  [[nodiscard]] double number(std::string_view name) const { return value(name).number; }
  [[nodiscard]] bool flag(std::string_view name) const { return number(name) != 0; }
  [[nodiscard]] Duration duration(std::string_view name) const;
  [[nodiscard]] std::vector<Options> parts(std::string_view name) const;

  // For code that also meets sections whose kind does not declare the option.
  [[nodiscard]] std::string text(const OptionSpec& spec) const { return text(spec.name, spec.default_value); }

  // For a default that depends on something else, which the spec's `default_help` describes.
  [[nodiscard]] std::string text(std::string_view name, std::string_view fallback) const;
  [[nodiscard]] double number(std::string_view name, double fallback) const;
  [[nodiscard]] Duration duration(std::string_view name, Duration fallback) const;

  // The line of the option, or of the section if the option is not set.
  [[nodiscard]] const std::string& place(std::string_view name) const;
  // A configuration error at that line.
  [[nodiscard]] FileError error(std::string_view name, const std::string& message, std::string hint) const;
  // The same for an error that has no place yet. It keeps its kind of fault.
  [[nodiscard]] FileError error(std::string_view name, const Error& cause) const;
  // The same at one byte of the option's text, as FILE:LINE:COLUMN.
  [[nodiscard]] FileError error_at(std::string_view name, std::size_t offset, const Error& cause) const;

 private:
  using Settings = std::map<std::string, Setting, std::less<>>;

  [[nodiscard]] const Setting& value(std::string_view name) const;

  std::string place_;
  Origin origin_;
  Settings settings_;
  Settings defaults_;
};

// A hint for a name that is not among `known`: the nearest one, or else a list of them.
[[nodiscard]] std::string suggest(std::string_view name, const std::vector<std::string>& known);

}  // namespace tailrace::config
