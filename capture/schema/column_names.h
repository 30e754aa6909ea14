#pragma once

#include <string>

#include "model/schema.h"

// What the source calls a column of an emitted version. Without a transform, all four give the column's own
// name. With one, each is empty where there is no such column in the source.
namespace tailrace::capture {

// The source's column whose values it holds as they are.
[[nodiscard]] inline const std::string& copied_name(const Schema& version, const Column& column) {
  return version.transform.empty() ? column.name : column.copy_of;
}

// The source's column whose place it has, as a copy or as a mask.
[[nodiscard]] inline const std::string& replaced_name(const Schema& version, const Column& column) {
  return version.transform.empty() ? column.name : column.replaces;
}

// These two differ for a column that copies one of the source's in the place of another.
[[nodiscard]] inline const std::string& copied_or_replaced_name(const Schema& version, const Column& column) {
  return column.copy_of.empty() ? replaced_name(version, column) : column.copy_of;
}
[[nodiscard]] inline const std::string& replaced_or_copied_name(const Schema& version, const Column& column) {
  return column.replaces.empty() ? copied_name(version, column) : column.replaces;
}

}  // namespace tailrace::capture
