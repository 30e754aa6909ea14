#pragma once

#include <map>
#include <mutex>
#include <string>

#include "sinks/sink.h"

namespace tailrace::sinks {

// Keeps two tables from loading one target, where each would overwrite and delete the other's rows.
// Shards may share one.
// All loaders of a process share one. Any thread may call.
class TargetClaims {
 public:
  // Throws if another table holds `target`.
  void claim(const Route& route, Sink& sink, const Schema& schema, const config::Options& table,
             const TableName& target);
  // The table is no longer loaded.
  void release(const Route& route, const Schema& schema);

 private:
  struct Claim {
    std::string column;  // That of the shards, if they are such.
    std::vector<std::string> key;
    std::map<std::string, std::string> holders;  // By shard.
  };

  std::mutex mutex_;
  std::map<std::string, Claim> claims_;
  std::map<std::string, std::map<std::string, std::string>> held_;  // By holder, its shard in each place.
};

}  // namespace tailrace::sinks
