#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "db/database.h"

namespace tailrace::sinks {

// Which column of a target holds which column of its source table, now or formerly.
struct Shape {
  struct Place {
    std::uint32_t id = 0;
    std::string name;
    std::string room;  // Stands for the source's type that the column was last fitted to.
    bool is_key = false;
  };

  std::string lineage;
  std::vector<Place> places;  // Empty for a table that we have never loaded.

  [[nodiscard]] const Place* find(std::uint32_t id) const;
  [[nodiscard]] bool owns(std::string_view name) const;

  [[nodiscard]] std::string encode() const;
  static Shape decode(std::string_view bytes);
};

struct Reshaping {
  db::Alteration change;
  Shape shape;
  bool lacks_values = false;  // A column that was loaded has to be added again.
  bool holds_more = false;    // The table has columns whose values the source cannot give again.
};

// How to make `table` hold `wanted`. No column is dropped: one whose name is needed is set aside under
// another. Throws if that takes a person.
[[nodiscard]] Reshaping reshape(const db::TableInfo& table, Shape shape, const Schema& wanted,
                                const std::string& lineage);

// A shape as it is stored. An alteration cannot always share a transaction with a note, so the note first
// holds the shapes before and after it, and the table itself tells which is true.
[[nodiscard]] std::string shape_note(const Shape& now);
[[nodiscard]] std::string shape_note(const Shape& now, const db::TableInfo& table, const Shape& next);
[[nodiscard]] Shape noted_shape(std::string_view note, const db::TableInfo& table);

}  // namespace tailrace::sinks
