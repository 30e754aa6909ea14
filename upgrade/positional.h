#pragma once

#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/tagged.h"

namespace tailrace::upgrade {

// Copies the next values of a positional record into the fields from `first_tag` on. `layout` has a letter
// for each: `v` for a varint, `b` for a byte, `s` for a string and `t` for a signed number of 8 bytes.
void copy_fields(ByteReader& in, std::string_view layout, unsigned first_tag, TaggedWriter& out);

// The same, as a record that stands inside another.
[[nodiscard]] std::string nested(ByteReader& in, std::string_view layout);

// Adds `value` to a field even if it is zero, as an optional or a repeated field needs it.
template <typename T>
void add(TaggedWriter& out, unsigned tag, T value) {
  out(tag, std::optional(std::move(value)));
}

// The fields of a schema version.
[[nodiscard]] TaggedWriter convert_schema(ByteReader& in);

}  // namespace tailrace::upgrade
