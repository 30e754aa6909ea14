#include "sinks/delivery/pauses.h"

namespace tailrace::sinks {
namespace {

constexpr std::string_view kPausedKey = "paused";

}  // namespace

Pauses Pauses::load(const stream::Stream& stream) {
  const std::string note = stream.metadata(kPausedKey).value_or("");
  Pauses pauses;
  for (ByteReader in(note); !in.done();) {
    const std::string sink(in.string());
    pauses.held.emplace(sink, in.string());
  }
  return pauses;
}

void Pauses::save(stream::Stream& stream) const {
  std::string note;
  for (const auto& [sink, table] : held) {
    put_string(note, sink);
    put_string(note, table);
  }
  stream.save_metadata(kPausedKey, note);
}

}  // namespace tailrace::sinks
