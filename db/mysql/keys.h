#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "db/mysql/client/connection.h"
#include "db/mysql/write/literals.h"

namespace tailrace::db::mysql {

enum class Match : std::uint8_t {
  kCollated,  // As the table compares: 'a' may find 'A'.
  kExact,
};

// Spells conditions on the table `t` that find rows by their keys. It borrows the connection.
class KeyMatcher {
 public:
  KeyMatcher(Connection& connection, const std::vector<Literals>& columns);

  [[nodiscard]] bool has_columns() const { return !columns_.empty(); }

  // Calls `use`, until it returns false, with conditions that together hold for the rows under `keys`. Each
  // has at most `most_bytes`, unless one key needs more. A key that the columns cannot hold has no row, and
  // is left out.
  void match(std::span<const std::string_view> keys, Match match, std::size_t most_bytes,
             const std::function<bool(const std::string& condition)>& use);

 private:
  struct KeyColumn {
    Literals literals;
    std::string charset;                                     // Empty unless it may lack a character.
    std::map<std::string, bool, std::less<>> has_character;  // Those beyond ASCII that were met.
  };

  void learn_characters(std::span<const std::string_view> keys);
  void ask_for(KeyColumn& column, const std::vector<std::string_view>& characters);
  [[nodiscard]] std::optional<std::string> term_for(std::string_view key, Match match) const;

  Connection& connection_;
  std::vector<KeyColumn> columns_;
};

}  // namespace tailrace::db::mysql
