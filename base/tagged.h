#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

// Stored metadata: records of numbered fields. docs/formats.md has the layout.
//
// A struct lists its fields once, for both directions:
//
//   static void fields(auto& self, auto& field) { field(1, self.name); field(2, self.rows); }
//
// A field that is zero or empty is left out, and one that is absent reads so, whatever the member's default.
// Unknown fields are skipped. So a field can be added if zero means "as before". A tag is never used again.
namespace tailrace {

namespace tagged {

template <typename T>
concept Text = std::same_as<T, std::string> || std::same_as<T, std::string_view>;
template <typename T>
concept Optional = std::same_as<T, std::optional<typename T::value_type>>;
template <typename T>
concept Pair = std::same_as<T, std::pair<typename T::first_type, typename T::second_type>>;
template <typename T>
concept Repeated = !Text<T> && requires(T& each) { each.begin(); };

template <typename T>
struct Element {
  using Type = T;
};
template <typename Key, typename Value>
struct Element<std::pair<const Key, Value>> {
  using Type = std::pair<Key, Value>;
};

template <typename T>
void visit(T& value, auto& field) {
  if constexpr (Pair<std::remove_const_t<T>>) {
    field(1, value.first);
    field(2, value.second);
  } else {
    std::remove_const_t<T>::fields(value, field);
  }
}

}  // namespace tagged

class TaggedWriter {
 public:
  template <typename T>
  void operator()(unsigned tag, const T& value) {
    if constexpr (tagged::Optional<T>) {
      if (value) put(tag, *value, true);
    } else if constexpr (tagged::Repeated<T>) {
      for (const auto& each : value) put(tag, each, true);
    } else {
      put(tag, value, false);
    }
  }

  // As they stand inside another record.
  [[nodiscard]] const std::string& fields() const { return fields_; }
  [[nodiscard]] std::string record() const;

 private:
  template <typename T>
  void put(unsigned tag, const T& value, bool even_if_zero) {
    if constexpr (tagged::Text<T>) {
      put_bytes(tag, value, even_if_zero);
    } else if constexpr (std::signed_integral<T>) {
      const auto doubled = static_cast<std::uint64_t>(value) << 1U;
      put_number(tag, value < 0 ? ~doubled : doubled, even_if_zero);
    } else if constexpr (std::is_scalar_v<T>) {
      put_number(tag, static_cast<std::uint64_t>(value), even_if_zero);
    } else {
      TaggedWriter inner;
      tagged::visit(value, inner);
      put_bytes(tag, inner.fields_, even_if_zero);
    }
  }

  void put_number(unsigned tag, std::uint64_t number, bool even_if_zero);
  void put_bytes(unsigned tag, std::string_view bytes, bool even_if_zero);

  std::string fields_;
};

// It borrows its bytes, and so does a std::string_view that it reads.
class TaggedReader {
 public:
  // An empty text is a record without fields. Throws if `record` is no whole record.
  static TaggedReader of_record(std::string_view record);

  template <typename T>
  void operator()(unsigned tag, T& value) const {
    value = T{};
    Field last;
    for (const Field& field : fields_) {
      if (field.tag != tag) continue;
      if constexpr (tagged::Optional<T>) {
        value = get<typename T::value_type>(field);
      } else if constexpr (tagged::Repeated<T>) {
        value.insert(value.end(), get<typename tagged::Element<typename T::value_type>::Type>(field));
      }
      last = field;
    }
    if constexpr (!tagged::Optional<T> && !tagged::Repeated<T>) value = get<T>(last);
  }

 private:
  struct Field {
    std::uint64_t tag = 0;
    std::uint64_t number = 0;
    std::string_view bytes;
  };

  explicit TaggedReader(std::string_view fields);

  template <typename T>
  static T get(const Field& field) {
    if constexpr (tagged::Text<T>) {
      return T(field.bytes);
    } else if constexpr (std::signed_integral<T>) {
      return static_cast<T>((field.number & 1U) != 0 ? ~(field.number >> 1U) : field.number >> 1U);
    } else if constexpr (std::is_scalar_v<T>) {
      return static_cast<T>(field.number);
    } else {
      T value{};
      const TaggedReader inner(field.bytes);
      tagged::visit(value, inner);
      return value;
    }
  }

  std::vector<Field> fields_;
};

[[nodiscard]] bool is_tagged_record(std::string_view bytes);

// Empty if every field is zero, so that saving it removes the entry.
template <typename T>
[[nodiscard]] std::string encode_record(const T& value) {
  TaggedWriter writer;
  tagged::visit(value, writer);
  return writer.record();
}

template <typename T>
[[nodiscard]] T decode_record(std::string_view record) {
  T value{};
  const TaggedReader reader = TaggedReader::of_record(record);
  tagged::visit(value, reader);
  return value;
}

// These two are for a record whose only field, number 1, is repeated.
template <typename T>
[[nodiscard]] std::string encode_list(const T& items) {
  TaggedWriter writer;  // NOLINT(misc-const-correctness): the check misses the dependent call.
  writer(1, items);
  return writer.record();
}

template <typename T>
[[nodiscard]] T decode_list(std::string_view record) {
  T items;
  TaggedReader::of_record(record)(1, items);
  return items;
}

}  // namespace tailrace
