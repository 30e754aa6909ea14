#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tailrace::kafka {

// The names of our headers. docs/kafka.md describes them.
constexpr std::string_view kIdHeader = "tailrace.id";
constexpr std::string_view kSchemaHeader = "tailrace.schema";
constexpr std::string_view kKindsHeader = "tailrace.kinds";
constexpr std::string_view kFieldsHeader = "tailrace.fields";
constexpr std::string_view kBarrierHeader = "tailrace.barrier";

// It borrows its bytes.
struct Record {
  std::optional<std::string_view> key;
  std::optional<std::string_view> value;
  std::vector<std::pair<std::string_view, std::string_view>> headers;

  // Empty if it has none.
  [[nodiscard]] std::string_view header(std::string_view name) const {
    for (const auto& [each, text] : headers) {
      if (each == name) return text;
    }
    return {};
  }

  [[nodiscard]] std::size_t bytes() const {
    std::size_t sum = key.value_or("").size() + value.value_or("").size();
    for (const auto& [name, text] : headers) sum += name.size() + text.size();
    return sum;
  }
};

}  // namespace tailrace::kafka
