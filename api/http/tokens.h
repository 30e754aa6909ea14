#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "model/calendar.h"

namespace tailrace::api {

struct Token {
  std::string name;
  bool is_operator = false;
  Instant made_at = 0;
  std::string hash;

  [[nodiscard]] std::string_view role() const { return is_operator ? "operator" : "viewer"; }
};

// Those of a state folder. Each call reads the file, so a change counts at once.
//
// A copy of the file cannot know which tokens were removed after it was made. So a token counts only in the
// very file to which it was written, and none counts in a folder that was restored.
class Tokens {
 public:
  explicit Tokens(const std::filesystem::path& state_dir) : file_(state_dir / "tokens") {}

  [[nodiscard]] std::vector<Token> list() const;
  // How many came with a copy, and so do not count. The next change drops them.
  [[nodiscard]] std::size_t copied() const;
  [[nodiscard]] std::optional<Token> find(std::string_view secret) const;
  // Returns the secret, of which only a hash is kept.
  [[nodiscard]] std::string add(const std::string& name, bool is_operator) const;
  void remove(const std::string& name) const;

 private:
  struct Contents {
    std::vector<Token> valid;
    std::size_t copied = 0;
  };

  [[nodiscard]] Contents read() const;
  void save(const std::vector<Token>& all) const;

  std::filesystem::path file_;
};

}  // namespace tailrace::api
