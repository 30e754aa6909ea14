#include "kafka/formats/connect/spell.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"
#include "db/exact.h"
#include "db/spelt_values.h"
#include "kafka/formats/connect/numbers.h"
#include "kafka/formats/connect/postgres_text.h"
#include "model/calendar.h"
#include "model/json.h"
#include "model/value_text.h"

namespace tailrace::kafka::connect {
namespace {

constexpr std::size_t kSridBytes = 4;
constexpr std::size_t kPointBytes = 21;

class Speller {
 public:
  Speller(std::string& out, const Field& field) : out_(out), field_(field) {}

  void array(const Value& value) {
    out_ += '[';
    for (const std::optional<std::string>& item :
         need(array_items(value.bytes), "an array with several dimensions, or other bounds")) {
      if (out_.back() != '[') out_ += ',';
      if (item) {
        const std::string bytes = field_.source.kind == Kind::kBytes
                                      ? from_hex(std::string_view(*item).substr(2)).value_or("")
                                      : *item;
        scalar(item_value(bytes), true);
      } else {
        out_ += "null";
      }
    }
    out_ += ']';
  }

  void scalar(const Value& value, bool is_optional) {
    // MySQL's dates that no calendar has.
    if (value.kind == Kind::kOther && field_.source.kind >= Kind::kDate &&
        field_.source.kind <= Kind::kTimestampTz) {
      if (!is_optional) refuse("a date that no calendar has, as its key");
      out_ += "null";
      return;
    }
    switch (field_.form) {
      case Form::kBool:
        out_ += whole(db::as_boolean(value)) != 0 ? "true" : "false";
        break;
      case Form::kInteger:
        number(whole(value));
        break;
      case Form::kFloat:
      case Form::kDouble:
        real(value);
        break;
      case Form::kBytes:
        if (!holds_bytes(value.kind)) refuse("a number");
        put_base64(out_, value.bytes);
        break;
      case Form::kDecimal:
      case Form::kVariableDecimal:
        decimal(value);
        break;
      case Form::kBits:
        bits(value);
        break;
      case Form::kPoint:
      case Form::kGeometry:
        shape(value);
        break;
      case Form::kString:
      case Form::kJson:
      case Form::kUuid:
        text(value);
        break;
      default:
        temporal(value);
    }
  }

 private:
  [[noreturn]] void refuse(
      std::string_view what,
      std::string_view hint = R"(change the row or exclude the column, or use format = "tailrace")") const {
    throw Error(Fault::kRejected,
                fmt::format(R"(column "{}" cannot hold {} in Debezium's format)", field_.name, what),
                std::string(hint));
  }

  template <typename T>
  [[nodiscard]] T need(std::optional<T> result, std::string_view what) const {
    if (!result) refuse(what);
    return std::move(*result);
  }

  [[nodiscard]] Value item_value(std::string_view text) const {
    const Kind kind = field_.source.kind;
    if (kind == Kind::kBool) return Value::of(kind, text == "t" ? 1 : 0);
    if (kind == Kind::kFloat32) return Value::float32(need(parse_number<float>(text), "this item"));
    if (kind == Kind::kFloat64) return Value::float64(need(parse_number<double>(text), "this item"));
    if (kind >= Kind::kDate && kind <= Kind::kTimestampTz)
      return need(parse_temporal(kind, text), "this item");
    return Value::of(kind == Kind::kDecimal || kind == Kind::kBytes ? kind : Kind::kOther, text);
  }

  void number(std::int64_t value) { out_ += fmt::format_int(value).c_str(); }

  [[nodiscard]] std::int64_t whole(const Value& value) const {
    if (value.kind == Kind::kUnsigned && value.number < 0)
      refuse("a number that large", R"(give the sink unsigned_bigint = "precise")");
    return need(
        value.kind == Kind::kOther ? parse_number<std::int64_t>(value.bytes) : db::exact_integer(value),
        "a value that is no whole number");
  }

  // Money is printed as -$1,234.56.
  std::string_view digits(const Value& value) {
    if (!field_.source.is(TypeFamily::kMoney)) return db::decimal_digits(value, scratch_);
    scratch_ = value.bytes;
    std::erase_if(scratch_, [](char each) { return each == '$' || each == ','; });
    return scratch_;
  }

  void real(const Value& value) {
    const bool is_rounded = field_.source.kind == Kind::kDecimal || field_.source.is(TypeFamily::kMoney);
    const Value near = value.is_float() ? value
                                        : Value::float64(need(is_rounded ? parse_number<double>(digits(value))
                                                                         : db::exact_float(value, false),
                                                              "a value that is no number"));
    const bool is_bare = std::isfinite(near.real());
    if (!is_bare) out_ += '"';
    const std::size_t start = out_.size();
    put_text(out_, near);
    if (out_.find_first_not_of("-0123456789", start) == std::string::npos) out_ += ".0";
    if (!is_bare) out_ += '"';
  }

  void decimal(const Value& value) {
    const std::string_view text = digits(value);
    const std::size_t point = text.find('.');
    const int own_scale =
        point == std::string_view::npos ? 0 : static_cast<int>(text.find_last_not_of('0') - point);
    const int scale = field_.form == Form::kDecimal ? field_.number("scale", 0) : own_scale;
    const std::optional<std::string> bytes = unscaled_bytes(text, scale);
    if (!bytes) refuse("a value that is no finite number", R"(give the sink decimals = "string")");
    if (field_.form == Form::kVariableDecimal) out_ += fmt::format(R"({{"scale":{},"value":)", scale);
    put_base64(out_, bytes.value_or(""));
    if (field_.form == Form::kVariableDecimal) out_ += '}';
  }

  // The lowest byte comes first.
  void bits(const Value& value) {
    std::string bytes;
    if (holds_number(value.kind)) {
      for (int shift = 0; shift < field_.number("length", 64); shift += 8)
        bytes += static_cast<char>(static_cast<std::uint64_t>(value.number) >> shift);
    } else {
      bytes.resize((value.bytes.size() + 7) / 8);
      for (std::size_t at = 0; at < value.bytes.size(); ++at) {
        if (value.bytes[value.bytes.size() - 1 - at] == '1')
          bytes[at / 8] = static_cast<char>(bytes[at / 8] | (1 << (at % 8)));
      }
      bytes.resize(bytes.find_last_not_of('\0') + 1);
    }
    put_base64(out_, bytes);
  }

  // MySQL has the SRID and then well-known binary, both with the lowest byte first. PostgreSQL prints (x,y).
  void shape(const Value& value) {
    std::string stored(value.bytes);
    if (value.kind == Kind::kOther) {
      stored.assign("\0\0\0\0\1\1\0\0\0", kSridBytes + 5);
      for (const std::string_view part : split(value.bytes.substr(1, value.bytes.size() - 2), ',')) {
        const auto bytes = std::bit_cast<std::array<char, 8>>(need(parse_number<double>(part), "this point"));
        stored.append(bytes.data(), bytes.size());
      }
    }
    if (stored.size() < kSridBytes + (field_.form == Form::kPoint ? kPointBytes : 0)) refuse("this shape");
    out_ += '{';
    for (const auto& [name, at] : {std::pair{R"("x":)", kSridBytes + 5}, {R"("y":)", kSridBytes + 13}}) {
      if (field_.form != Form::kPoint) break;
      std::array<char, 8> bytes{};
      stored.copy(bytes.data(), bytes.size(), at);
      out_ += name;
      real(Value::float64(std::bit_cast<double>(bytes)));
      out_ += ',';
    }
    put_base64(out_ += R"("wkb":)", std::string_view(stored).substr(kSridBytes));
    const std::uint64_t srid = ByteReader(stored).little(kSridBytes);
    out_ += fmt::format(R"(,"srid":{}{}}})", srid == 0 ? "null" : std::to_string(srid),
                        field_.form == Form::kGeometry ? R"(,"extensions":null)" : "");
  }

  void text(const Value& value) {
    if (field_.source.is(TypeFamily::kMap)) {
      const Items items = hstore_items(value.bytes);
      std::vector<std::string> members;
      for (std::size_t at = 0; at + 1 < items.size(); at += 2)
        members.push_back(json_string(items[at].value_or("")) + ":" +
                          (items[at + 1] ? json_string(items[at + 1].value_or("")) : "null"));
      put_json_string(out_, "{" + join(members, ",") + "}");
    } else if (value.kind == Kind::kText || value.kind == Kind::kJson ||
               (value.kind == Kind::kOther && !field_.source.is(TypeFamily::kMoney))) {
      if (!is_utf8(value.bytes)) refuse("text that is not UTF-8");
      put_json_string(out_, value.bytes);
    } else {
      put_json_string(out_, value.kind == Kind::kOther ? std::string(digits(value)) : to_text(value));
    }
  }

  void temporal(const Value& value) {
    const bool is_infinite = value.number == kInfinity || value.number == kMinusInfinity;
    switch (field_.form) {
      case Form::kDate:
        // What Debezium's overflow makes of them.
        number(is_infinite ? std::clamp<std::int64_t>(value.number, -2'147'472'691, 2'146'033'979)
                           : value.number - (kUnixEpoch / kMicrosPerDay));
        break;
      case Form::kMilliTime:
      case Form::kMicroTime:
        number(value.number / (field_.form == Form::kMilliTime ? 1000 : 1));
        break;
      case Form::kDuration:
        number(need(interval_micros(value.bytes), "an interval that long"));
        break;
      case Form::kZonedTime: {
        std::string time = to_text(Value::of(Kind::kTime, need(utc_micros(value.bytes), "this time")));
        if (time.find('.') != std::string::npos) time.resize(time.find_last_not_of('0') + 1);
        put_json_string(out_, time + "Z");
        break;
      }
      case Form::kZonedTimestamp:
        zoned(value, is_infinite);
        break;
      default:
        if (!is_infinite && value.number > kInfinity + kUnixEpoch) refuse("a time that late");
        number(is_infinite ? value.number
                           : (value.number - kUnixEpoch) / (field_.form == Form::kMilliTimestamp ? 1000 : 1));
    }
  }

  // The fraction has as many digits as the column.
  void zoned(const Value& value, bool is_infinite) {
    out_ += '"';
    const std::size_t start = out_.size();
    put_temporal(out_, value, 'T');
    if (const std::size_t zone = out_.find('Z', start); !is_infinite && zone != std::string::npos) {
      const std::size_t point = std::min(out_.find('.', start), zone);
      std::string fraction = point == zone ? "." : out_.substr(point, zone - point);
      fraction.resize(field_.fraction_digits == 0 ? 0 : static_cast<std::size_t>(field_.fraction_digits) + 1,
                      '0');
      out_.replace(point, zone - point, fraction);
    }
    out_ += '"';
  }

  std::string& out_;
  const Field& field_;
  std::string scratch_;
};

}  // namespace

void spell(std::string& out, const Field& field, const Value& value, bool is_optional) {
  if (value.is_null()) {
    out += "null";
  } else if (field.is_array) {
    Speller(out, field).array(value);
  } else {
    Speller(out, field).scalar(value, is_optional);
  }
}

}  // namespace tailrace::kafka::connect
