#include "upgrade/positional.h"

namespace tailrace::upgrade {

void copy_fields(ByteReader& in, std::string_view layout, unsigned first_tag, TaggedWriter& out) {
  unsigned tag = first_tag;
  for (const char letter : layout) {
    if (letter == 's') {
      out(tag, in.string());
    } else if (letter == 't') {
      out(tag, in.fixed<std::int64_t>());
    } else {
      out(tag, letter == 'b' ? std::uint64_t{in.byte()} : in.varint());
    }
    ++tag;
  }
}

std::string nested(ByteReader& in, std::string_view layout) {
  TaggedWriter out;
  copy_fields(in, layout, 1, out);
  return out.fields();
}

}  // namespace tailrace::upgrade
