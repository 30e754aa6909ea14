#pragma once

#include <string_view>

#include "base/log.h"
#include "stream/stream.h"

namespace tailrace::daemon {

// Sets a note of the stream while it lasts.
class Permit {
 public:
  Permit(stream::Stream& stream, std::string_view note, bool is_given) : stream_(stream), note_(note) {
    stream_.save_note(note_, is_given ? "1" : "");
  }
  Permit(const Permit&) = delete;
  Permit& operator=(const Permit&) = delete;
  ~Permit() {
    try {
      stream_.save_note(note_, "");
    } catch (const Error& error) {
      log::error(error.describe());
    }
  }

 private:
  stream::Stream& stream_;
  std::string_view note_;
};

}  // namespace tailrace::daemon
