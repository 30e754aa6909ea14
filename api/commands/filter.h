#pragma once

#include <map>
#include <string>
#include <vector>

#include "api/request.h"

namespace tailrace::api {

// The rows that --table and --key name.
class Filter {
 public:
  // `key` is JSON, or empty for all rows.
  Filter(const Selection& selection, const std::string& key);

  // Throws if it can match nothing, which is most likely a slip. Rows that rules hold are named by the
  // source's key, so with `takes_held_rows` that key may match too.
  void check(const std::vector<SchemaPtr>& schemas, bool takes_held_rows = false) const;

  [[nodiscard]] bool takes(const Schema& schema) const;
  [[nodiscard]] bool takes_key(const Schema& schema, std::string_view key) const;
  // By the key of its report.
  [[nodiscard]] bool takes_held(const Schema& schema, std::string_view key) const;

 private:
  [[nodiscard]] bool is_named(const Schema& schema) const {
    return selection_.names(schema.name, schema.in_default_space);
  }

  const Selection& selection_;
  std::map<std::string, std::string> key_;
};

}  // namespace tailrace::api
