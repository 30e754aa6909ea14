#include "db/mysql/words.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "base/text.h"

namespace tailrace::db::mysql {
namespace {

bool is_blank(char each) { return static_cast<unsigned char>(each) <= ' '; }

bool is_letter(char each) {
  const auto byte = static_cast<unsigned char>(each);
  return std::isalnum(byte) != 0 || byte >= 0x80 || each == '_' || each == '$';
}

}  // namespace

std::string Words::next() {
  std::string word = std::exchange(word_, {});
  advance();
  return word;
}

bool Words::take(std::initializer_list<std::string_view> choices) {
  if (is_quoted_ || std::ranges::count(choices, lower_case(word_)) == 0) return false;
  advance();
  return true;
}

void Words::advance() {
  while (!rest_.empty() && skip_filler()) {
  }
  word_.clear();
  is_quoted_ = rest_.starts_with('`') || rest_.starts_with('"') || rest_.starts_with('\'');
  if (is_quoted_) {
    read_quoted();
    return;
  }
  const auto letters = static_cast<std::size_t>(std::ranges::find_if_not(rest_, is_letter) - rest_.begin());
  word_ = rest_.substr(0, std::max<std::size_t>(letters, 1));
  rest_.remove_prefix(word_.size());
}

// Returns whether there was any.
bool Words::skip_filler() {
  const auto skip = [&](std::size_t count) { rest_.remove_prefix(std::min(count, rest_.size())); };
  if (is_blank(rest_[0])) {
    skip(1);
  } else if (rest_.starts_with("/*!") || rest_.starts_with("/*M!")) {
    // The server blanks the mark in a comment that it did not run.
    skip(rest_.find_first_not_of("0123456789", rest_.find('!') + 1));
  } else if (rest_.starts_with("/*")) {
    skip(rest_.find("*/", 2));
  } else if (rest_.starts_with("*/")) {
    skip(2);
  } else if (rest_[0] == '#' || (rest_.starts_with("--") && (rest_.size() == 2 || is_blank(rest_[2])))) {
    skip(rest_.find('\n'));
  } else {
    return false;
  }
  return true;
}

void Words::read_quoted() {
  const char quote = rest_[0];
  std::size_t at = 1;
  for (; at < rest_.size(); ++at) {
    const bool has_next = at + 1 < rest_.size();
    if (has_next && (rest_[at] == quote ? rest_[at + 1] == quote : rest_[at] == '\\' && quote == '\'')) {
      ++at;
    } else if (rest_[at] == quote) {
      break;
    }
    word_ += rest_[at];
  }
  rest_.remove_prefix(std::min(at + 1, rest_.size()));
}

}  // namespace tailrace::db::mysql
