// The tags are those of docs/formats.md.

#include "upgrade/format_1.h"
#include "upgrade/positional.h"

namespace tailrace::upgrade {
namespace {

void convert_target_state(ByteReader& in, TaggedWriter& out) {
  copy_fields(in, "sbvssbvvvvsb", 1, out);
  if (!in.done()) add(out, 13, in.varint());
}

std::string convert_shape(std::string_view bytes) {
  ByteReader in(bytes);
  TaggedWriter shape;
  shape(1, in.string());
  while (!in.done()) add(shape, 2, nested(in, "vssb"));
  return shape.fields();
}

// The second shape is there only during an alteration.
void convert_shapes(ByteReader& in, TaggedWriter& out) {
  out(1, convert_shape(in.string()));
  if (in.done()) return;
  out(2, in.string());
  out(3, convert_shape(in.string()));
}

void convert_loaded_version(ByteReader& in, TaggedWriter& out) {
  out(1, in.string());
  ByteReader version(in.string());
  out(2, convert_schema(version).fields());
}

}  // namespace

std::string sink_record(std::string_view name, std::string_view value) {
  if (value.empty() || is_tagged_record(value)) return std::string(value);
  ByteReader in(value);
  TaggedWriter out;
  if (name.starts_with("target/")) {
    convert_target_state(in, out);
  } else if (name.starts_with("shape/")) {
    convert_shapes(in, out);
  } else if (name.starts_with("schema/")) {
    convert_loaded_version(in, out);
  } else if (name.starts_with("key/")) {
    out = convert_schema(in);
  } else {
    return std::string(value);
  }
  if (!in.done()) ByteReader::fail();
  return out.record();
}

}  // namespace tailrace::upgrade
