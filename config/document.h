#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "config/options.h"

namespace tailrace::config {

// A TOML value with the line where it stands. No other file needs the TOML library.
// NOLINTNEXTLINE(misc-no-recursion): a document's depth is bounded.
struct Node {
  enum class Shape : std::uint8_t { kText, kScalar, kList, kTable };

  Shape shape = Shape::kTable;
  std::string key;
  std::string place;  // FILE:LINE
  std::string text;   // Of a text or another scalar.
  Spot start;         // Past the quotes of a text.
  std::vector<Node> children;
  Origin origin;

  [[nodiscard]] const Node* child(std::string_view name) const;
  // A setting that has only this node's place.
  [[nodiscard]] Setting placed() const { return {.place = place, .origin = origin}; }
};

[[nodiscard]] std::string read_document(const std::filesystem::path& file);
// Throws on bad syntax.
[[nodiscard]] Node parse_document(const std::string& text, const std::filesystem::path& file);

// Collects the problems of a file, so that one pass reports them all.
class Problems {
 public:
  // Unless it is a FileError, its problem has no path and no span.
  void add(const Error& placed);
  void add(const Node& node, const Error& cause);
  void add(const Node& node, const std::string& message, std::string hint);
  // Throws them as one FileError, in the order of their lines.
  void throw_if_any();

 private:
  std::vector<std::pair<std::string, std::vector<Problem>>> found_;  // Each with its text.
};

// The options in the table `node`, checked against `specs`, with variables expanded. Children that are
// named in `others` are left to the caller. `owner` says what the table is, for messages.
[[nodiscard]] Options read_options(const Node& node, const std::vector<OptionSpec>& specs,
                                   const std::vector<std::string>& others, std::string_view owner,
                                   Problems& problems);

}  // namespace tailrace::config
