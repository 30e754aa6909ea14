#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace tailrace::db {

// A column that stays in its place, with all that users have built on it, and gets another type or other
// values. The rows are chosen by SQL conditions.
struct Replacement {
  std::string name;
  std::string type;                     // As the target spells it.
  std::string converted_rows = "true";  // These keep their value, if the type holds it exactly.
  bool must_convert = false;            // Throws Fault::kRejected where a value would become NULL.
  std::string twin;                     // If set, this column's values go before the converted ones.
  bool prefers_old = false;             // They go after them instead.
  std::string copy;                     // If set, a new column for the old values.
  std::string copied_rows = "true";

  // SQL for the new value, from that for the twin's and the converted one.
  [[nodiscard]] std::string value(const std::string& of_twin, const std::string& converted) const;
};

// The views, indexes and constraints of one column go to another.
struct Move {
  std::string from;    // Its name before the change.
  std::string parked;  // Its name during the change, which occurs in no definition by chance.
  std::string to;
  bool drops = true;  // If not, the column gets its name back.
};

// A change to a target's columns. The renames happen at once, and the other parts use the new names.
struct Alteration {
  std::map<std::string, std::string> renamed;
  std::vector<std::string> added;
  std::vector<std::string> widened;  // Left alone if the column is wide enough, or its values might not fit.
  std::vector<std::string> relaxed;  // To accept NULL.
  bool has_new_key = false;          // It replaces the primary key.
  std::vector<Replacement> replaced;
  std::vector<Move> moved;
  bool has_leftovers = false;  // The table has staging columns from an alteration that was cut short.

  // Adds a move, and returns the column's name during the change.
  std::string move(const std::string& from, const std::string& to, bool drops = true);

  [[nodiscard]] bool empty() const;
  [[nodiscard]] const std::string& new_name(const std::string& name) const {
    return renamed.contains(name) ? renamed.at(name) : name;
  }
  // The new name of the column on which everything will stand that stands on this one now.
  [[nodiscard]] const std::string& successor(const std::string& name) const;
  // These two take a new name, and give null if there is none.
  [[nodiscard]] const Replacement* replacement(const std::string& name) const;
  [[nodiscard]] const Move* move_of(const std::string& name) const;
};

// An engine that cannot alter a table in one step prepares new values in columns whose names start so.
constexpr std::string_view kStagingPrefix = "_tailrace_staged_";

}  // namespace tailrace::db
