#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "model/schema.h"

namespace tailrace::stream {

// What is remembered of the last row emitted under a key.
struct Entry {
  // The numbers are stored.
  enum class Form : std::uint8_t {
    kAbsent = 0,
    kRow = 1,
    kFingerprint = 2,
    kUnsureRow = 3,  // As emitted, but some values may not be those that the source's log had at that point.
  };

  Form form = Form::kAbsent;
  SchemaId schema = 0;
  std::string_view bytes;
  // Not stored. A sink may have got NULL for one of its values, so the row's next report is a change.
  bool is_withheld = false;

  [[nodiscard]] bool exists() const { return form != Form::kAbsent; }
  // The row, or nothing if only its fingerprint is known.
  [[nodiscard]] std::string_view row() const {
    return form == Form::kFingerprint ? std::string_view() : bytes;
  }

  // An absent entry takes no bytes.
  void encode(std::string& out) const {
    if (!exists()) return;
    put_byte(out, static_cast<unsigned>(form));
    put_varint(out, schema);
    out += bytes;
  }

  static Entry decode(std::string_view stored) {
    if (stored.empty()) return {};
    ByteReader in(stored);
    return {.form = static_cast<Form>(in.byte()), .schema = in.varint<SchemaId>(), .bytes = in.rest()};
  }
};

}  // namespace tailrace::stream
