#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "db/database.h"
#include "model/event.h"

namespace tailrace::capture {

// Reads single rows for the merge stage, over a connection of its own that it opens when first needed.
class Rereader {
 public:
  Rereader(const config::Endpoint& source, std::stop_token stop) : source_(source), stop_(std::move(stop)) {}

  // The row as of the transaction in `origin` or later; nothing if it is gone.
  std::optional<std::string> read(const Schema& schema, std::string_view key, const Origin& origin);

 private:
  const config::Endpoint& source_;
  std::stop_token stop_;
  std::unique_ptr<db::Database> database_;
  std::map<SchemaId, std::unique_ptr<db::TableReader>> readers_;
  std::string visible_tx_;
};

}  // namespace tailrace::capture
