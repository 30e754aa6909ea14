#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json_string.h"
#include "model/event.h"
#include "model/schema.h"

// The JSON that users see. docs/events.md describes it.
namespace tailrace {

// For the events of one version of a table.
class EventJson {
 public:
  EventJson(std::string_view source, const Schema& schema);

  // Appends the event as one line.
  void put(std::string& out, const Event& event);
  // Appends the object of the key's columns.
  void put_key(std::string& out, std::string_view key) const;

 private:
  void describe(const Origin& origin);

  std::string names_;                     // What stands between the number and the label.
  std::vector<std::string> row_members_;  // What stands before each value.
  std::vector<std::string> key_members_;
  std::string origin_;  // That of the last event, encoded.
  std::string ending_;  // For that origin.
  std::string scratch_;
};

void put_json_value(std::string& out, const Value& value);
// An object with these members.
[[nodiscard]] std::string json_row(const std::vector<std::string>& names, std::string_view row);

}  // namespace tailrace
