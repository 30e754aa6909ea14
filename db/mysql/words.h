#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace tailrace::db::mysql {

// Takes one of MySQL's statements apart into words, quoted texts and single marks. It passes over comments,
// except those that the server runs.
class Words {
 public:
  explicit Words(std::string_view sql) : rest_(sql) { advance(); }

  [[nodiscard]] bool done() const { return word_.empty() && !is_quoted_; }
  [[nodiscard]] bool is_quoted() const { return is_quoted_; }
  // Without its quotes.
  std::string next();
  // Takes the next word if it is unquoted and one of `choices`, which are in lower case.
  bool take(std::initializer_list<std::string_view> choices);

 private:
  void advance();
  bool skip_filler();
  void read_quoted();

  std::string_view rest_;
  std::string word_;
  bool is_quoted_ = false;
};

}  // namespace tailrace::db::mysql
