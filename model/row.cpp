#include "model/row.h"

#include <algorithm>

namespace tailrace {
namespace {

// A number's first byte holds its kind, sign and length: each kind has 18 heads, from "negative, eight
// bytes" up to "positive, eight bytes". Leading bytes that only repeat the sign are left out.
constexpr unsigned kFirstNumberHead = 32;
constexpr unsigned kHeadsPerKind = 18;
constexpr unsigned kFirstPositive = 9;
constexpr auto kFirstNumberKind = static_cast<unsigned>(Kind::kBool);

void put_number(std::string& row, Kind kind, std::int64_t number) {
  const auto magnitude = static_cast<std::uint64_t>(number < 0 ? ~number : number);
  const auto length = static_cast<unsigned>(std::bit_width(magnitude) + 7) / 8;
  const unsigned base = kFirstNumberHead + ((static_cast<unsigned>(kind) - kFirstNumberKind) * kHeadsPerKind);
  std::array<char, 9> bytes{};
  store_fixed(&bytes[1], number);
  char* const head = bytes.data() + (8 - length);
  *head = static_cast<char>(base + (number < 0 ? 8 - length : kFirstPositive + length));
  row.append(head, length + 1);
}

// By a value's first byte: the size of a number, or 0 for any other value.
constexpr auto kNumberSizes = [] {
  constexpr unsigned kNumberKinds = static_cast<unsigned>(Kind::kDecimal) - kFirstNumberKind;
  std::array<std::uint8_t, 256> sizes{};
  for (unsigned head = 0; head < kNumberKinds * kHeadsPerKind; ++head) {
    const unsigned form = head % kHeadsPerKind;
    sizes.at(kFirstNumberHead + head) =
        static_cast<std::uint8_t>(1 + (form < kFirstPositive ? 8 - form : form - kFirstPositive));
  }
  return sizes;
}();

}  // namespace

void put_value(std::string& row, const Value& value) {
  if (holds_number(value.kind)) {
    put_number(row, value.kind, value.number);
    return;
  }
  put_byte(row, static_cast<unsigned>(value.kind));
  if (holds_bytes(value.kind)) put_string(row, value.bytes);
}

Value RowReader::next() {
  const unsigned head = bytes_.byte();
  if (head < kFirstNumberHead) {
    const auto kind = static_cast<Kind>(head);
    if (kind > Kind::kOther || holds_number(kind)) ByteReader::fail();
    return Value::of(kind, holds_bytes(kind) ? bytes_.string() : std::string_view());
  }
  const auto kind = static_cast<Kind>(kFirstNumberKind + ((head - kFirstNumberHead) / kHeadsPerKind));
  if (!holds_number(kind)) ByteReader::fail();
  const unsigned form = (head - kFirstNumberHead) % kHeadsPerKind;
  const bool negative = form < kFirstPositive;
  const unsigned length = negative ? 8 - form : form - kFirstPositive;
  std::uint64_t number = negative && length < 8 ? ~std::uint64_t{0} << (8 * length) : 0;
  if (length > 0) {
    number |= sort_prefix(bytes_.rest()) >> (64 - (8 * length));
    bytes_.take(length);
  }
  return Value::of(kind, static_cast<std::int64_t>(number));
}

std::string_view RowReader::next_encoded() { return bytes_.take(first_value_size(bytes_.rest())); }

std::size_t first_value_size(std::string_view row) {
  ByteReader in(row);
  const std::uint8_t head = in.byte();
  if (const std::size_t size = kNumberSizes.at(head); size > 0) {
    in.take(size - 1);
    return size;
  }
  const auto kind = static_cast<Kind>(head);
  if (kind > Kind::kOther || holds_number(kind)) ByteReader::fail();
  if (holds_bytes(kind)) in.string();
  return row.size() - in.rest().size();
}

void split_row(std::string_view row, std::vector<std::string_view>& cells) {
  cells.clear();
  for (RowReader reader(row); !reader.done();) cells.push_back(reader.next_encoded());
}

void project_row(std::string_view row, std::span<const std::size_t> positions, std::string& out) {
  RowReader reader(row);
  std::size_t at = 0;
  for (const std::size_t position : positions) {
    if (position < at) {
      reader = RowReader(row);
      at = 0;
    }
    for (; at < position; ++at) reader.next_encoded();
    out += reader.next_encoded();
    ++at;
  }
}

bool row_has(std::string_view row, Kind kind) {
  for (RowReader reader(row); !reader.done();) {
    if (reader.next().kind == kind) return true;
  }
  return false;
}

}  // namespace tailrace
