#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/type.h"

namespace tailrace::db {

struct EnumType {
  std::string name;                 // As SQL spells it.
  std::vector<std::string> labels;  // In their order.
};

// For an engine whose enums are types of their own, which gain labels while no column changes.
class EnumTypes {
 public:
  virtual ~EnumTypes() = default;

  // The enum under the type's domains and arrays, if the database has one.
  virtual std::optional<EnumType> enum_under(const Type& type) = 0;
  // Outside a transaction: adds those of `labels` that the enum lacks, each after the one before it.
  virtual void add_labels(const EnumType& type, const std::vector<std::string>& labels) = 0;
};

// Whether two user-defined types have one name, in whichever schemas. So it is after a schema dump.
[[nodiscard]] inline bool are_namesakes(const Type& one, const Type& other) {
  const auto bare = [](const Type& type) { return type.declared.substr(type.declared.rfind('.') + 1); };
  return one.is_user_defined && other.is_user_defined && bare(one) == bare(other);
}

}  // namespace tailrace::db
