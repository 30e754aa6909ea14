#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

// Reads the text that SHOW CREATE gives, in which every name stands between backticks.
namespace tailrace::db::mysql {

// Names that are joined by dots, such as `shop`.`orders`.`id`.
struct NamePath {
  std::size_t begin = 0;
  std::size_t last = 0;  // Where the last name begins.
  std::size_t end = 0;
  std::vector<std::string> names;
};

// Those outside of strings, in their order.
[[nodiscard]] std::vector<NamePath> name_paths(std::string_view sql);

// `sql` with the last name of each path replaced by what `rename` gives for the path.
[[nodiscard]] std::string with_names(std::string_view sql,
                                     const std::function<std::string(const NamePath&)>& rename);

}  // namespace tailrace::db::mysql
