#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sinks/backfill/partitioned_hash_file.h"
#include "sinks/capabilities.h"

namespace tailrace::sinks {

// Spells the rows of a source and of its target so that they are equal where the target holds the source's
// values, in whatever types. Each thread needs a copy of its own.
class RowNormalizer {
 public:
  // `positions` are those of the columns to compare, ascending.
  RowNormalizer(const Schema& schema, const Contents& target, std::vector<std::size_t> positions);

  // The results last until the next call.
  PartitionedHashFile::Line line(std::string_view row);
  std::string_view key(std::string_view spelling);

 private:
  enum class Form : std::uint8_t {
    kAsIs,
    kText,
    kPadded,
    kNumber,
    kTemporal,
    kUuid,
    kBytes,
    kJson,
    kMoney,
    kGeometry
  };

  struct Rule {
    Form form = Form::kAsIs;
    Kind kind = Kind::kNull;  // What text is read as.
  };

  static Rule choose(const Type& source, const Type& target);
  void put(std::string& out, const Rule& rule, const Value& value);
  void put_money(std::string& out, const Value& value);
  void put_number(std::string& out, Kind kind, Value value);

  const Schema& schema_;
  std::vector<std::size_t> positions_;
  std::vector<Rule> rules_;
  bool is_as_is_ = false;  // Whether whole rows can be compared as they are.
  std::vector<std::string_view> cells_;
  std::string spelling_;
  std::string key_;
  std::string row_;
  std::string scratch_;
};

}  // namespace tailrace::sinks
