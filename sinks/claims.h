#pragma once

#include <map>
#include <mutex>
#include <string>

#include "sinks/sink.h"

namespace tailrace::sinks {

// Keeps two tables from loading one target, where each would overwrite and delete the other's rows.
// All loaders of a process share one. Any thread may call.
class Claims {
 public:
  // Throws if another table holds `target`.
  void claim(const Route& route, Sink& sink, const Schema& schema, const config::Options& table,
             const TableName& target);

 private:
  std::mutex mutex_;
  std::map<std::string, std::string> holders_;
};

}  // namespace tailrace::sinks
