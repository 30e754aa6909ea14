#pragma once

#include <set>
#include <string>
#include <string_view>

namespace tailrace::flows {

// What a script may set, as far as its words tell. In doubt, a member counts as set.
struct ScriptOutline {
  explicit ScriptOutline(std::string_view script);

  std::set<std::string> members;    // As in `x.a = 1`, `x["a"]++` and `{ a: 1 }`.
  std::set<std::string> variables;  // As in `var a` and `a = 1`.
  bool computes_names = false;      // As in `row[name] = 1` and `emit(parsed)`.
};

}  // namespace tailrace::flows
