#include "db/script.h"

#include <algorithm>

namespace tailrace::db {

void Script::add(const std::string& statement) {
  if (!statement.empty() && std::ranges::count(lines_, statement) == 0) lines_.push_back(statement);
}

void Script::comment(std::string_view text) {
  std::string& line = lines_.emplace_back("-- ").append(text);
  std::ranges::replace_if(line, [](unsigned char each) { return each < ' '; }, ' ');
}

std::string Script::text(std::string_view end) const {
  std::string all;
  for (const std::string& line : lines_)
    all.append(line).append(line.starts_with("--") ? "" : end).append("\n");
  return all;
}

Error needs_administrator(const std::string& message) {
  return {Fault::kOperatorAction, message + ", and create_objects is false",
          "have an administrator run what `tailrace check --sql` prints"};
}

}  // namespace tailrace::db
