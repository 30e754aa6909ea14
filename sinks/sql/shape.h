#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "db/database.h"
#include "sinks/capabilities.h"

namespace tailrace::sinks {

// Which column of a target holds which column of its source table, now or formerly.
struct Shape {
  struct Place {
    std::uint32_t id = 0;
    std::string name;
    std::string room;  // Stands for the source's type that the column was last fitted to.
    bool is_key = false;
    bool is_dropped = false;    // The source no longer has it. A copy of old values is such a place too.
    bool is_masked = false;     // It was written with a transform's values, in place of the source's.
    bool was_replaced = false;  // It has held another column of the same name.
    std::uint32_t number = 0;   // The source's own, where it has one.
    std::string source;         // The source's name for it, if that is another.
    Type type;                  // The source's. It is not stored, so only a shape from reshape() has it.

    [[nodiscard]] bool is_fitted_to(const Type& source_type) const;

    static void fields(auto& self, auto& field) {
      field(1, self.id);
      field(2, self.name);
      field(3, self.room);
      field(4, self.is_key);
      field(5, self.is_dropped);
      field(6, self.is_masked);
      field(7, self.was_replaced);
      field(8, self.number);
      field(9, self.source);
    }
  };

  std::string lineage;
  std::vector<Place> places;  // Empty for a table that we have never loaded.

  [[nodiscard]] const Place* find(std::uint32_t id) const;
  [[nodiscard]] bool owns(std::string_view name) const;

  static void fields(auto& self, auto& field) {
    field(1, self.lineage);
    field(2, self.places);
  }
};

// A column of the target whose name has passed to another column of the source.
struct Handover {
  Shape::Place old;
  std::size_t position = 0;  // Of the column that has the name now.
  std::string twin;          // The target's column that has held that one under another name, if any has.
  bool is_retype = false;    // The source changed the column's type, as against dropping it.
};

// A column that is gone, and may have taken the place of a key column in the source.
struct KeyTwin {
  std::string name;
  std::string key;
  bool is_certain = false;
};

struct Reshaping {
  db::Alteration change;
  Shape shape;
  std::vector<Handover> handovers;  // plan_replacements() turns these two into parts of the change.
  std::vector<KeyTwin> key_twins;
  bool lacks_values = false;  // A column that was loaded has to be added again.
  bool holds_more = false;    // The table has columns whose values the source cannot give again.
};

// How to make `table` hold `wanted`. A name stays with its column in the target, whichever column of the
// source has it. Throws if that takes a person.
[[nodiscard]] Reshaping reshape(const db::TableInfo& table, Shape shape, const Schema& wanted,
                                const TargetSpec& spec);

// That of a table which is created for `wanted`.
[[nodiscard]] Shape first_shape(const Schema& wanted, const std::string& lineage);

// NAME_dropped_N.
[[nodiscard]] std::string copy_name(const std::string& name, int number);
// A free name of that form.
[[nodiscard]] std::string name_aside(const db::TableInfo& table, const Shape& next, const std::string& name);

// A shape as it is stored. An alteration cannot always share a transaction with a metadata entry, so the
// metadata entry first holds the shapes before and after it, and the table itself tells which is true.
[[nodiscard]] std::string encode_shape(const Shape& now);
[[nodiscard]] std::string encode_shape(const Shape& now, const db::TableInfo& table, const Shape& next,
                                       const std::vector<std::string>& view_updates = {});
[[nodiscard]] Shape stored_shape(std::string_view record, const db::TableInfo& table);
// The statements that were to follow an alteration which has happened.
[[nodiscard]] std::vector<std::string> stored_view_updates(std::string_view record,
                                                           const db::TableInfo& table);

}  // namespace tailrace::sinks
