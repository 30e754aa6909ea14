#pragma once

#include <set>
#include <string>
#include <utility>

#include "stream/stream.h"

namespace tailrace::sinks {

// What `tailrace pause` holds of one source. It changes only while no pipeline runs.
struct Pauses {
  // A sink and a table's name. An empty sink stands for all of them and for capture; an empty table for the
  // whole sink.
  std::set<std::pair<std::string, std::string>> held;

  static Pauses load(const stream::Stream& stream);
  void save(stream::Stream& stream) const;

  [[nodiscard]] bool has_sink(const std::string& sink) const { return held.contains({sink, ""}); }
  [[nodiscard]] bool has_table(const TableName& table) const { return held.contains({"", table.text()}); }
  [[nodiscard]] bool has_table(const TableName& table, const std::string& sink) const {
    return has_table(table) || held.contains({sink, table.text()});
  }
};

}  // namespace tailrace::sinks
