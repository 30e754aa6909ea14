#pragma once

#include <string>

#include "sinks/naming/spelling.h"
#include "sinks/sink.h"

namespace tailrace::sinks {

// What the records of one topic call the columns. A field keeps its name as a SQL target's column does. The
// topic cannot be asked for its fields, so the sink's metadata lists them. It borrows the sink.
class FieldNames {
 public:
  FieldNames(Sink& sink, NameStyle style, const std::string& topic);

  // For a topic that is new, or is made anew.
  void start();
  // The version with the names of its fields. New names are stored with the sink's next flush. A topic that
  // `has_records` from before any style was chosen goes on with the source's names.
  [[nodiscard]] Schema apply(const Schema& version, bool has_records);

 private:
  Sink& sink_;
  NameStyle style_;
  std::string topic_;
  std::string key_;
};

}  // namespace tailrace::sinks
