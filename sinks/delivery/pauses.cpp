#include "sinks/delivery/pauses.h"

#include "base/tagged.h"

namespace tailrace::sinks {
namespace {

constexpr std::string_view kPausedKey = "paused";

}  // namespace

Pauses Pauses::load(const stream::Stream& stream) {
  return {decode_list<decltype(held)>(stream.metadata(kPausedKey).value_or(""))};
}

void Pauses::save(stream::Stream& stream) const { stream.save_metadata(kPausedKey, encode_list(held)); }

}  // namespace tailrace::sinks
