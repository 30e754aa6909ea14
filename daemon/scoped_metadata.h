#pragma once

#include <string_view>

#include "base/log.h"
#include "stream/stream.h"

namespace tailrace::daemon {

// Sets a metadata entry of the stream while it lasts.
class ScopedMetadata {
 public:
  ScopedMetadata(stream::Stream& stream, std::string_view note, bool is_given)
      : stream_(stream), note_(note) {
    stream_.save_metadata(note_, is_given ? "1" : "");
  }
  ScopedMetadata(const ScopedMetadata&) = delete;
  ScopedMetadata& operator=(const ScopedMetadata&) = delete;
  ~ScopedMetadata() {
    try {
      stream_.save_metadata(note_, "");
    } catch (const Error& error) {
      log::error(error.describe());
    }
  }

 private:
  stream::Stream& stream_;
  std::string_view note_;
};

}  // namespace tailrace::daemon
