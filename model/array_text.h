#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace tailrace {

// Spells an array, such as {a,NULL,"b c"}, again with `change` applied to each element that is not NULL.
[[nodiscard]] std::string map_elements(std::string_view array,
                                       const std::function<std::string(std::string_view)>& change);

}  // namespace tailrace
