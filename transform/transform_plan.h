#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "config/config.h"
#include "db/database.h"
#include "transform/expression/expression.h"

namespace tailrace::transform {

// From the mildest to the gravest.
enum class OnFail : std::uint8_t { kWarn, kQuarantine, kStop };

// An expression, and what it is called when it fails.
struct Step {
  std::string name;
  Expression expression;
  std::size_t slot = 0;            // Where a column's result goes.
  OnFail on_fail = OnFail::kStop;  // Of a rule.
};

// An outer join with a table of the same source.
struct Lookup {
  std::string name;
  db::TableInfo table;
  Schema read;                     // The columns that are used.
  std::vector<std::size_t> slots;  // One for each of them.
  std::vector<Expression> ours;    // What must be equal: of our row, and of the reference row.
  std::vector<Expression> theirs;
  Duration every{};
};

// How the rows of one table are filtered, reshaped and checked. It never changes, and any thread may use it.
struct TransformPlan {
  Schema input;   // What is read of the source, under the source's key.
  Schema output;  // What is emitted. Neither has ids of its own.

  std::size_t slots = 0;
  std::vector<std::size_t> input_slots;
  std::vector<std::size_t> output_slots;
  std::vector<bool> is_used;  // For each column of the input: whether an expression reads it.

  std::vector<std::set<std::size_t>> output_reads;  // For each output: the slots that it is made of.
  std::set<std::size_t> checked_slots;              // Those that the filter, the rules and the lookups read.
  std::vector<Lookup> lookups;
  std::optional<Expression> filter;
  bool filter_looks_up = false;
  std::vector<Step> columns;  // In the order in which they are computed.
  std::vector<Step> rules;
  OnFail on_bad_value = OnFail::kStop;

  std::vector<std::string> notes;  // What `check` should tell.

  [[nodiscard]] bool computes_key() const { return !output.source_key.empty(); }
  // The key under which a row is reported, and back. It is the source's, unless a shard's name goes in front.
  void put_reported_key(std::string& out, std::string_view source_key) const;
  [[nodiscard]] std::string_view source_key(std::string_view reported_key) const;
};

using TransformPlanPtr = std::shared_ptr<const TransformPlan>;

// Null for a table that is not transformed and needs no row ids. It reads the catalog for lookups, and throws
// on any mistake.
[[nodiscard]] TransformPlanPtr plan_transform(const config::Endpoint& source, db::Database& database,
                                              const config::Options& options, const db::TableInfo& info);

}  // namespace tailrace::transform
