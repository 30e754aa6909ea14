#pragma once

#include <string_view>

#include "base/log.h"
#include "stream/stream.h"

namespace tailrace::daemon {

// Sets a metadata entry of the stream while it lasts.
class ScopedMetadata {
 public:
  ScopedMetadata(stream::Stream& stream, std::string_view key, bool is_set) : stream_(stream), key_(key) {
    stream_.save_metadata(key_, is_set ? "1" : "");
  }
  ScopedMetadata(const ScopedMetadata&) = delete;
  ScopedMetadata& operator=(const ScopedMetadata&) = delete;
  ~ScopedMetadata() {
    try {
      stream_.save_metadata(key_, "");
    } catch (const Error& error) {
      log::error(error.describe());
    }
  }

 private:
  stream::Stream& stream_;
  std::string_view key_;
};

}  // namespace tailrace::daemon
