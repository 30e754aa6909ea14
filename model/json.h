#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json_string.h"
#include "model/event.h"
#include "model/schema.h"
#include "model/value.h"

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
  class Line;

  struct Member {
    std::string name;  // What stands before its value.
    // The last date or time that it had, which is often the next one too.
    Value time;
    std::string time_text;
  };

  static void put_row(Line& line, std::vector<Member>& members, std::string_view row);
  void describe(const Origin& origin);

  std::string names_;  // What stands between the number and the label.
  std::vector<Member> row_members_;
  std::vector<Member> key_members_;
  // Of the last event.
  Instant time_ = 0;
  std::string position_;
  std::string tx_;
  bool scan_ = false;
  std::string ending_;
};

void put_json_value(std::string& out, const Value& value);
// An object with these members.
[[nodiscard]] std::string json_row(const std::vector<std::string>& names, std::string_view row);

}  // namespace tailrace
