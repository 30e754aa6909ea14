#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "model/schema.h"

// Kafka Connect's types, as Debezium uses them.
namespace tailrace::kafka::connect {

// How a value is spelt.
enum class Form : std::uint8_t {
  kBool,
  kInteger,
  kFloat,
  kDouble,
  kString,
  kBytes,
  kDecimal,
  kVariableDecimal,
  kDate,
  kMilliTime,
  kMicroTime,
  kNanoTime,
  kMilliTimestamp,
  kMicroTimestamp,
  kNanoTimestamp,
  kZonedTimestamp,
  kZonedTime,
  kDuration,
  kJson,
  kUuid,
  kBits,
  kPoint,
  kGeometry,
};

struct Field {
  std::string name;
  Form form = Form::kString;
  std::string type = "string";  // Connect's own.
  std::string logical;          // The name that refines it, or empty.
  std::map<std::string, std::string> parameters;
  bool is_array = false;  // Then the rest speaks of its items.
  // It was made from a target's column. The connector's modes then decide how its values are spelt.
  bool is_inferred = false;
  bool has_digits = false;   // Its schema says that its decimals are strings.
  bool has_default = false;  // The converter may write that in place of a null.

  // Only when it was made from a column.
  Type source;  // Of the column, or of its items.
  int fraction_digits = 0;

  [[nodiscard]] bool is_hstore() const { return is_inferred && source.is(TypeFamily::kMap); }
  [[nodiscard]] int number(const std::string& parameter, int fallback) const;
};

// Debezium's decimal.handling.mode and bigint.unsigned.handling.mode.
struct Modes {
  std::string decimals = "precise";
  bool has_precise_unsigned = false;
};

// What Debezium makes of a column of that engine.
[[nodiscard]] Field field_for(const Column& column, std::string_view engine, const Modes& modes);
// Sets the form of a field that a message has described. Throws if it has none that we know.
void recognise(Field& field);
// The column that holds the field's values: a type of PostgreSQL's, or else one that has only a kind and
// sizes.
[[nodiscard]] Type type_of(const Field& field, bool is_postgres);

// As JsonConverter writes it.
[[nodiscard]] std::string schema_json(const Field& field, bool is_optional);

}  // namespace tailrace::kafka::connect
