// Reads the values that Debezium spells.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/text.h"
#include "kafka/formats/connect/numbers.h"
#include "kafka/formats/json_reading.h"
#include "model/json.h"
#include "model/row.h"
#include "model/value_text.h"

namespace tailrace::kafka {
namespace {

using connect::Form;

// Before 3.x, Debezium had the driver's numbers for infinity.
constexpr std::int64_t kOldInfinity = 9'223'372'036'825'200'000;

// PostgreSQL has no later date. Debezium's infinite ones lie beyond it.
constexpr std::int64_t kLastDay = 2'145'042'905;

// In an array of numbers, the placeholder is the list of its bytes.
bool is_placeholder_list(simdjson::dom::array items, std::string_view placeholder) {
  if (items.size() != placeholder.size()) return false;
  std::size_t at = 0;
  for (const Json item : items) {
    if (!item.is_int64() || item.get_int64().value() != static_cast<signed char>(placeholder[at++]))
      return false;
  }
  return true;
}

void put_quoted(std::string& out, std::string_view text) {
  out += '"';
  for (const char each : text) out.append(each == '"' || each == '\\' ? "\\" : "") += each;
  out += '"';
}

std::string hstore_text(simdjson::dom::object pairs) {
  std::string text;
  for (const auto [key, value] : pairs) {
    put_quoted(text.append(text.empty() ? "" : ", "), key);
    text += value.is_null() ? "=>NULL" : "=>";
    if (!value.is_null()) put_quoted(text, value.get_string());
  }
  return text;
}

// Java counts the year before 1 as 0, and gives years that it cannot write in four digits a sign.
std::optional<Value> parse_iso(Kind kind, std::string_view text) {
  constexpr int kLastYear = 5'874'897;
  constexpr int kFirstYear = -4713;
  if (kind != Kind::kTimestampTz && text.ends_with('Z')) text.remove_suffix(1);
  text.remove_prefix(text.starts_with('+') ? 1 : 0);
  const std::size_t dash = text.find('-', 1);
  const int year = dash == std::string_view::npos ? 1 : parse_number<int>(text.substr(0, dash)).value_or(1);
  if (year > kLastYear || year < kFirstYear) return Value::of(kind, year > 0 ? kInfinity : kMinusInfinity);
  if (year > 0) return parse_temporal(kind, text);
  return parse_temporal(kind, fmt::format("{:04}{} BC", 1 - year, text.substr(dash)));
}

std::optional<std::string> plain_decimal(std::string_view text) {
  if (text == "NAN" || text == "NaN") return "NaN";
  if (text == "POSITIVE_INFINITY" || text == "Infinity") return "Infinity";
  if (text == "NEGATIVE_INFINITY" || text == "-Infinity") return "-Infinity";
  const std::string_view digits = text.substr(text.starts_with('-') ? 1 : 0);
  if (digits.find_first_not_of("0123456789.") != std::string_view::npos ||
      std::ranges::count(digits, '.') > 1 || digits.find_first_not_of('.') == std::string_view::npos)
    return std::nullopt;
  return std::string(text);
}

std::string digits_of_number(Json json) {
  if (json.is_int64()) return std::to_string(json.get_int64().value());
  std::array<char, 400> digits{};
  return {
      digits.data(),
      std::to_chars(digits.begin(), digits.end(), json.get_double().value(), std::chars_format::fixed).ptr};
}

class FieldReader {
 public:
  FieldReader(const connect::Field& field, const ConnectorModes& modes, bool is_postgres)
      : field_(field), modes_(modes), is_postgres_(is_postgres) {}

  // The results last until the next call.
  Value array(simdjson::dom::array items) {
    if (is_placeholder_list(items, modes_.placeholder)) return {Kind::kUnchanged};
    std::string text = "{";
    for (const Json item : items) {
      const Value value = scalar(item);
      if (value.kind == Kind::kUnchanged) return value;
      if (text.size() > 1) text += ',';
      if (value.is_null()) {
        text += "NULL";
      } else {
        put_quoted(text, to_text(value));
      }
    }
    return keep(Kind::kOther, text + "}");
  }

  Value scalar(Json json) {
    if (json.is_null()) return {};
    if (is_placeholder(json)) return {Kind::kUnchanged};
    switch (field_.form) {
      case Form::kBool:
        return Value::of(Kind::kBool, json.get_bool().value() ? 1 : 0);
      case Form::kInteger:
        return integer(json);
      case Form::kFloat:
        return read_float(json, Kind::kFloat32);
      case Form::kDouble:
        return read_float(json, Kind::kFloat64);
      case Form::kString:
        return Value::text(json.get_string());
      case Form::kJson:
        return document(json);
      case Form::kBytes:
        return binary(json);
      case Form::kUuid:
        return uuid(json.get_string());
      case Form::kDecimal:
      case Form::kVariableDecimal:
        return keep(Kind::kDecimal, decimal(json));
      case Form::kBits:
        return bits(bytes_of(json));
      case Form::kPoint:
      case Form::kGeometry:
        return shape(json);
      case Form::kZonedTimestamp:
        return need(parse_iso(Kind::kTimestampTz, json.get_string()));
      case Form::kZonedTime:
        return Value::of(Kind::kOther, json.get_string().value());
      default:
        return json.is_string() ? iso_temporal(json.get_string()) : temporal(json.get_int64());
    }
  }

 private:
  template <typename T>
  [[nodiscard]] T need(std::optional<T> result) const {
    if (!result)
      throw unreadable(fmt::format(
          R"(the value of field "{}" is not of its type, or is too fine for a column)", field_.name));
    return std::move(*result);
  }

  Value keep(Kind kind, std::string bytes) { return Value::of(kind, kept_ = std::move(bytes)); }

  // Throws unless the option has named the mode.
  [[nodiscard]] std::string_view named(std::string_view mode, std::string_view option,
                                       std::string_view usual) const {
    if (!mode.empty()) return mode;
    std::string setting(option);
    std::ranges::replace(setting, '_', '.');
    throw Error(
        Fault::kOperatorAction,
        fmt::format(R"(the value of field "{}" depends on Debezium's {}, which the record does not tell)",
                    field_.name, setting),
        fmt::format("give the source the option {} with the connector's value, which is {} unless the "
                    "connector sets it",
                    option, usual));
  }

  [[nodiscard]] bool is_placeholder(Json json) const {
    return json.is_string() && json.get_string().value() == modes_.placeholder;
  }

  [[nodiscard]] std::string bytes_of(Json json) const {
    return need(connect::from_base64(json.get_string()));
  }

  // bigint.unsigned.handling.mode shows in the value: "precise" gives bytes, and "long" the same 64 bits.
  [[nodiscard]] Value integer(Json json) const {
    if (!field_.is_inferred || field_.source.kind != Kind::kUnsigned) return Value::integer(json.get_int64());
    if (json.is_int64()) return Value::of(Kind::kUnsigned, json.get_int64().value());
    const std::uint64_t number =
        json.is_string() ? need(parse_number<std::uint64_t>(need(connect::scaled_digits(bytes_of(json), 0))))
                         : json.get_uint64().value();
    return Value::of(Kind::kUnsigned, static_cast<std::int64_t>(number));
  }

  // An hstore is an object or the text of one, by hstore.handling.mode.
  Value document(Json json) {
    const bool is_map = json.is_object() && (field_.type == "map" || field_.is_hstore());
    if (is_map) kept_ = simdjson::minify(json);
    const std::string_view text = is_map ? std::string_view(kept_) : json.get_string().value();
    if (text.size() >= 2 * modes_.placeholder.size() && text.starts_with("{\"") &&
        text.substr(2).starts_with(modes_.placeholder) &&
        text == fmt::format("{{{0}:{0}}}", json_string(modes_.placeholder)))
      return {Kind::kUnchanged};
    if (!field_.is_hstore()) return Value::of(Kind::kJson, text);
    simdjson::dom::parser parser;
    return keep(field_.source.kind, hstore_text(parser.parse(text.data(), text.size()).get_object()));
  }

  Value binary(Json json) {
    std::string_view mode = "bytes";
    if (field_.is_inferred) mode = named(modes_.binaries, "binary_handling_mode", R"("bytes")");
    if (mode == "hex") {
      kept_ = need(from_hex(json.get_string()));
    } else if (mode == "base64-url-safe") {
      std::string text(json.get_string().value());
      std::ranges::replace(text, '-', '+');
      std::ranges::replace(text, '_', '/');
      kept_ = need(connect::from_base64(text));
    } else {
      kept_ = bytes_of(json);
    }
    return kept_ == modes_.placeholder ? Value{Kind::kUnchanged} : Value::of(Kind::kBytes, kept_);
  }

  [[nodiscard]] std::string decimal(Json json) const {
    if (json.is_object()) {
      const auto scale = std::clamp<std::int64_t>(json["scale"].get_int64(), INT32_MIN, INT32_MAX);
      const Json unscaled = json["value"];
      return need(connect::scaled_digits(bytes_of(unscaled), static_cast<int>(scale)));
    }
    if (field_.has_digits) return need(plain_decimal(json.get_string()));
    std::string_view mode = "precise";
    if (field_.is_inferred) mode = named(modes_.decimals, "decimal_handling_mode", R"("precise")");
    if (json.is_number()) return decimal_number(json, mode == "double");
    if (mode != "precise") return need(plain_decimal(json.get_string()));
    if (field_.form == Form::kVariableDecimal) return need<std::string>(std::nullopt);
    const int scale = field_.is_inferred && field_.source.is(TypeFamily::kMoney)
                          ? need(parse_number<int>(named(modes_.money_digits, "money_fraction_digits", "2")))
                          : field_.number("scale", 0);
    return need(connect::scaled_digits(bytes_of(json), scale));
  }

  // The converter's decimal.format = NUMERIC writes every digit, but the parser keeps only those of a double.
  [[nodiscard]] std::string decimal_number(Json json, bool is_double) const {
    constexpr int kDigitsOfDouble = 15;
    if (is_double || json.is_int64() ||
        field_.number("connect.decimal.precision", INT32_MAX) <= kDigitsOfDouble)
      return digits_of_number(json);
    throw Error(Fault::kRejected,
                fmt::format(R"(field "{}" is a JSON number that may have more than 15 digits)", field_.name),
                "leave the converter's decimal.format at BASE64");
  }

  Value uuid(std::string_view text) {
    const std::optional<std::string> bytes = from_hex(text);
    if (field_.is_array && bytes == modes_.placeholder_uuid) return {Kind::kUnchanged};
    return keep(Kind::kUuid, need(bytes && bytes->size() == 16 ? bytes : std::nullopt));
  }

  Value bits(const std::string& bytes) {
    constexpr int kLongestPadded = 1 << 20;
    const int length = field_.number("length", 64);
    if (!is_postgres_) {
      const std::uint64_t number =
          ByteReader(bytes).little(need(bytes.size() <= 8 ? std::optional(bytes.size()) : std::nullopt));
      return Value::of(length < 64 ? Kind::kInt : Kind::kUnsigned, static_cast<std::int64_t>(number));
    }
    std::string digits;
    for (std::size_t at = bytes.size() * 8; at-- > 0;)
      digits += ((static_cast<unsigned char>(bytes[at / 8]) >> (at % 8)) & 1) != 0 ? '1' : '0';
    digits.erase(0, digits.find('1'));
    if (length <= kLongestPadded && length > std::ssize(digits))
      digits.insert(0, static_cast<std::size_t>(length) - digits.size(), '0');
    return keep(Kind::kOther, digits);
  }

  Value shape(Json json) {
    if (is_postgres_ && field_.form == Form::kPoint)
      return keep(Kind::kOther, fmt::format("({},{})", to_text(read_float(json["x"], Kind::kFloat64)),
                                            to_text(read_float(json["y"], Kind::kFloat64))));
    const auto srid =
        static_cast<std::uint32_t>(json["srid"].is_int64() ? json["srid"].get_int64().value() : 0);
    const auto first = std::bit_cast<std::array<char, 4>>(srid);
    return keep(Kind::kBytes, std::string(first.begin(), first.end()) + bytes_of(json["wkb"]));
  }

  [[nodiscard]] bool is_time() const {
    return field_.form >= Form::kMilliTime && field_.form <= Form::kNanoTime;
  }

  // The form that tells the unit of a time or a timestamp.
  [[nodiscard]] Form unit() const {
    if (!field_.is_inferred) return field_.form;
    const std::string_view mode = named(modes_.times, "time_precision_mode",
                                        is_postgres_ ? R"("adaptive")" : R"("adaptive_time_microseconds")");
    if (mode == "connect") return Form::kMilliTime;
    if (mode == "nanoseconds") return Form::kNanoTime;
    if (mode == "microseconds" || (mode == "adaptive_time_microseconds" && is_time()))
      return Form::kMicroTime;
    return need(mode == "isostring" ? std::nullopt : std::optional(field_.form));
  }

  [[nodiscard]] Value iso_temporal(std::string_view text) const {
    if (field_.form == Form::kDuration)
      return Value::of(Kind::kOther, need(text.starts_with('P') ? std::optional(text) : std::nullopt));
    if (field_.form == Form::kDate) return need(parse_iso(Kind::kDate, text));
    return need(parse_iso(is_time() ? Kind::kTime : Kind::kTimestamp, text));
  }

  [[nodiscard]] std::int64_t micros(std::int64_t count) const {
    const Form form = unit();
    if (form == Form::kNanoTime || form == Form::kNanoTimestamp)
      return need(count % 1000 == 0 ? std::optional(count / 1000) : std::nullopt);
    const bool is_coarse = form == Form::kMilliTime || form == Form::kMilliTimestamp;
    return need(__builtin_mul_overflow(count, is_coarse ? 1000 : 1, &count) ? std::nullopt
                                                                            : std::optional(count));
  }

  Value temporal(std::int64_t count) {
    switch (field_.form) {
      case Form::kDate:
        if (count > kLastDay || count < -kLastDay)
          return Value::of(Kind::kDate, count > 0 ? kInfinity : kMinusInfinity);
        return Value::of(Kind::kDate, count + (kUnixEpoch / kMicrosPerDay));
      case Form::kDuration:
        return keep(Kind::kOther, to_text(Value::of(Kind::kTime, std::max(count, -INT64_MAX))));
      case Form::kMilliTime:
      case Form::kMicroTime:
      case Form::kNanoTime:
        return Value::of(Kind::kTime, micros(count));
      default:
        if (count >= kOldInfinity || count <= -kOldInfinity)
          return Value::of(Kind::kTimestamp, count > 0 ? kInfinity : kMinusInfinity);
        return Value::of(Kind::kTimestamp, std::max(micros(count), kMinusInfinity - kUnixEpoch) + kUnixEpoch);
    }
  }

  const connect::Field& field_;
  const ConnectorModes& modes_;
  bool is_postgres_;
  std::string kept_;
};

}  // namespace

void read_field(std::string& row, const connect::Field& field, Json json, const ConnectorModes& modes,
                bool is_postgres) {
  FieldReader reader(field, modes, is_postgres);
  try {
    put_value(row, field.is_array && !json.is_null() ? reader.array(json.get_array()) : reader.scalar(json));
  } catch (const simdjson::simdjson_error&) {
    throw Error(Fault::kRejected, fmt::format(R"(the value of field "{}" is not of its type)", field.name),
                field.is_inferred
                    ? "compare the target's type with the source's, and the source's options with "
                      "the connector's modes"
                    : "");
  }
}

}  // namespace tailrace::kafka
