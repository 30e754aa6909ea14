#include "model/event.h"

namespace tailrace {

std::string_view label_name(Label label) {
  constexpr std::array kNames = {"identical", "changed", "new", "deleted", "reset"};
  return kNames.at(static_cast<std::size_t>(label));
}

void Origin::encode(std::string& out) const {
  put_fixed(out, time);
  put_string(out, position);
  put_string(out, tx);
  put_byte(out, scan ? 1 : 0);
}

Origin Origin::decode(ByteReader& in) {
  return {.time = in.fixed<Instant>(), .position = in.string(), .tx = in.string(), .scan = in.byte() != 0};
}

}  // namespace tailrace
