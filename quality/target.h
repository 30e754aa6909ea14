#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "model/schema.h"
#include "quality/findings.h"
#include "sinks/backfill/partitioned_hash_file.h"

namespace tailrace::quality {

// The tables that share one target, or a single one. It finds what no table or row shows by itself.
class Target {
 public:
  Target(std::string name, const std::filesystem::path& scratch)
      : name_(std::move(name)), entities_(scratch) {}

  // `entity` holds the positions of the columns that tell one real thing from another. Its rows follow.
  void add_table(const std::string& source, const Schema& schema, std::vector<std::size_t> entity);
  void add_row(std::span<const Value> values, const std::string& described);

  void report(Findings& findings);

 private:
  struct Member {
    std::string source;
    Schema schema;
    std::vector<std::size_t> entity;
    std::map<std::size_t, std::size_t>
        facts;  // The positions that may contradict, and their places in `names_`.

    [[nodiscard]] std::string text() const { return source + "." + schema.name.text(); }
  };

  void compare_schemas(const Member& one, const Member& other, Findings& findings) const;
  void compare_records(const std::vector<std::string>& records, Findings& findings) const;

  std::string name_;
  std::vector<Member> members_;
  std::vector<std::string> names_;
  sinks::PartitionedHashFile entities_;
};

// The same for equal values of any type: 1, 1.0 and 1.00.
[[nodiscard]] std::string plain_text(const Value& value);

}  // namespace tailrace::quality
