#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/value.h"

namespace tailrace {

// What a column's type is, in the same terms for every engine. The numbers are stored.
enum class TypeFamily : std::uint8_t {
  kOther = 0,
  kBoolean = 1,
  kInteger = 2,
  kYear = 3,
  kBits = 4,
  kVaryingBits = 5,
  kDecimal = 6,
  kFloat = 7,
  kMoney = 8,
  kPaddedText = 9,
  kText = 10,
  kEnum = 11,
  kSet = 12,
  kPaddedBytes = 13,
  kBytes = 14,
  kDate = 15,
  kTime = 16,
  kTimeTz = 17,
  kTimestamp = 18,
  kTimestampTz = 19,
  kInterval = 20,
  kJson = 21,        // Kept as it was written.
  kBinaryJson = 22,  // Its spacing and the order of its members are lost.
  kUuid = 23,
  kXml = 24,
  kMap = 25,
  kPoint = 26,
  kGeometry = 27,
};

// A column's type. Its engine fills in the structure, and generic code reads only that. The spelling is for
// messages, and for copies within the engine. An engine that enforces no types gives only `kind` and
// `declared`.
struct Type {
  Kind kind = Kind::kOther;      // Of its values. An array's are kOther.
  std::string declared;          // As the source's engine spells it.
  std::string builtin;           // What stands in for a user-defined type on a server that lacks it.
  bool is_computed = false;      // By a transform. It is then spelt as standard_type() does.
  bool is_user_defined = false;  // It may refuse values that the rest of this allows.

  // Set for an array, whose elements the members below then describe.
  std::optional<Kind> element;
  TypeFamily family = TypeFamily::kOther;
  int width = 0;  // The bits of an integer, a float or a timestamp.
  bool is_unsigned = false;
  std::optional<int> precision;  // The digits of a number, or the decimals of a second.
  int scale = 0;
  std::optional<int> length;     // The declared characters, bytes or bits.
  std::optional<int> max_bytes;  // The limit of a type that declares no length.
  std::vector<std::string> labels;
  std::string collation;  // Where it is a part of the type.

  // Whether this is of the family, and no array of it.
  [[nodiscard]] bool is(TypeFamily wanted) const { return family == wanted && !element; }
  [[nodiscard]] bool has_labels() const { return is(TypeFamily::kEnum) || is(TypeFamily::kSet); }
  // Whether values come with the spaces that fill them up. A type with a collation of its own drops them.
  [[nodiscard]] bool pads_on_reading() const { return is(TypeFamily::kPaddedText) && collation.empty(); }
  // Empty unless the collation is a part of the type.
  [[nodiscard]] std::string charset() const { return collation.substr(0, collation.find('_')); }

  // The structure follows from the spelling. So a release that learns more of a type sees no change in it.
  bool operator==(const Type& other) const {
    return kind == other.kind && declared == other.declared && builtin == other.builtin &&
           is_computed == other.is_computed;
  }

  static void fields(auto& self, auto& field) {
    field(1, self.kind);
    field(2, self.declared);
    field(3, self.builtin);
    field(4, self.is_computed);
    field(5, self.is_user_defined);
    field(6, self.element);
    field(7, self.family);
    field(8, self.width);
    field(9, self.is_unsigned);
    field(10, self.precision);
    field(11, self.scale);
    field(12, self.length);
    field(13, self.max_bytes);
    field(14, self.labels);
    field(15, self.collation);
  }
};

// The type of a computed value, and of our own columns. `size` is the bits of an integer, the digits of a
// decimal or the characters of a text; 0 gives the widest.
[[nodiscard]] Type standard_type(Kind kind, int size = 0, int scale = 0);

}  // namespace tailrace
