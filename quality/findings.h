#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

namespace tailrace::quality {

enum class Class : std::uint8_t { kSchema, kRows, kSchemas, kRowsOfSeveral };

struct Subject {
  Class of_class = Class::kSchema;
  std::string source;  // Empty for a target that several tables share.
  std::string table;
  std::string kind;
  std::string name;  // Of the column, rule or lookup.

  bool operator<(const Subject& other) const {
    return std::tie(of_class, source, table, kind, name) <
           std::tie(other.of_class, other.source, other.table, other.kind, other.name);
  }
};

struct Tally {
  static constexpr std::size_t kMostExamples = 5;

  std::uint64_t count = 0;
  std::vector<std::string> examples;

  // `describe` is called only while examples are wanted.
  template <typename Describe>
  void add(const Describe& describe, std::uint64_t times = 1) {
    count += times;
    if (examples.size() < kMostExamples) examples.push_back(describe());
  }
};

using Findings = std::map<Subject, Tally>;

}  // namespace tailrace::quality
