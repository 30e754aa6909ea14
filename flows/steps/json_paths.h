#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "transform/expression/json_path.h"

// The paths of a json step's fields, which may reach out of the row into the document around it.
namespace tailrace::flows {

// The objects and arrays around the rows of one document. Each is read once while the rows are within it.
class JsonAncestors {
 public:
  explicit JsonAncestors(std::string_view document) : document_(document) {}

  [[nodiscard]] std::string_view document() const { return document_; }
  // The object that is so many objects above `row`, a part of the document. Empty if there is none.
  std::string_view object_above(std::string_view row, std::size_t count);

 private:
  struct Level {
    std::string_view whole;
    std::vector<std::string_view> parts;
  };

  std::string_view document_;
  std::vector<Level> levels_;
};

// `@.id` and `id` start at the row, `^.id` at the object around it, `^^.id` at the one around that, and
// `$$.id` at the root. `$.id` starts at the row or the root, whichever has it.
class FieldPath {
 public:
  // Throws Mistake. Unless `has_rows`, each row counts as a document.
  FieldPath(std::string_view text, bool has_rows);

  // Comes before a document's rows. False if the path could start at them as well as at the root.
  [[nodiscard]] bool begin_document(std::string_view document, const transform::JsonPath& rows);
  // Empty if there is nothing. Throws BadValue.
  std::string_view find(std::string_view row, JsonAncestors& ancestors);
  // How to say where it starts.
  [[nodiscard]] std::string advice() const;

 private:
  enum class Start : std::uint8_t { kRow, kAbove, kRoot, kRowOrRoot };

  [[nodiscard]] bool is_in(std::string_view part) const;

  Start start_ = Start::kRow;
  std::size_t levels_up_ = 0;
  std::string steps_;
  transform::JsonPath path_;
  // These two hold for all documents, so that a path means one thing throughout.
  bool was_in_row_ = false;
  bool was_in_root_ = false;
  std::string_view holder_;  // In this document, the last part outside a row that was searched.
  std::string_view found_;
};

}  // namespace tailrace::flows
