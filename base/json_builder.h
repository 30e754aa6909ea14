#pragma once

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Builds the JSON of reports and answers. Events have a faster writer of their own, in model/json.h.
//
//   JsonObject{{"table", name}, {"rows", 7}, {"error", Json::text_or_null(error)}}.line()
//
// A `gap` is the white space after each comma. Without one, no blank follows a colon either.
namespace tailrace {

class JsonObject;

// One value. Its constructors are implicit, so that a member is written as {"name", value}.
class Json {
 public:
  Json() = default;  // null
  // NOLINTBEGIN(google-explicit-constructor)
  Json(std::string_view text);
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}
  Json(const std::vector<std::string>& texts);
  Json(const JsonObject& object);
  template <std::same_as<bool> T>
  Json(T flag) : text_(flag ? "true" : "false") {}
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Json(T number) : text_(std::to_string(number)) {}
  template <typename T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}
  // NOLINTEND(google-explicit-constructor)

  [[nodiscard]] static Json text_or_null(std::string_view text) { return text.empty() ? Json() : Json(text); }
  // `number` must be finite.
  [[nodiscard]] static Json fixed(double number, int decimals);
  // `json` must be one valid value.
  [[nodiscard]] static Json verbatim(std::string json);
  // `lead` is the white space before the first item.
  [[nodiscard]] static Json array(const std::vector<Json>& items, std::string_view gap = " ",
                                  std::string_view lead = {});
  [[nodiscard]] static Json array_of(const auto& items, const auto& to_json, std::string_view gap = " ") {
    std::vector<Json> values;
    values.reserve(items.size());
    for (const auto& item : items) values.emplace_back(to_json(item));
    return array(values, gap);
  }

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] std::string line() const { return text_ + '\n'; }

 private:
  std::string text_ = "null";
};

// Its members stay in the order in which they were added.
class JsonObject {
 public:
  struct Member {
    std::string name;
    Json value;
  };

  JsonObject() = default;
  JsonObject(std::initializer_list<Member> members) : members_(members) {}

  JsonObject& add(std::string_view name, Json value);
  JsonObject& add(const JsonObject& more);

  [[nodiscard]] Json spaced(std::string_view gap) const;
  [[nodiscard]] std::string line() const { return Json(*this).line(); }
  // The members of `object`, which is JSON and has some, and then these, without gaps.
  [[nodiscard]] Json appended_to(std::string_view object) const;

 private:
  std::vector<Member> members_;
};

// An array that may be too large to hold, with one item on each line.
class StreamedJsonArray {
 public:
  void add(const Json& item);
  [[nodiscard]] std::size_t pending_bytes() const { return pending_.size(); }
  // Each gives the text that has not been taken yet. The second ends the array.
  [[nodiscard]] std::string take() { return std::exchange(pending_, {}); }
  [[nodiscard]] std::string finish() { return take() + "]\n"; }

 private:
  std::string pending_ = "[";
  bool is_empty_ = true;
};

}  // namespace tailrace
