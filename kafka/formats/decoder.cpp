// Tells the formats apart, and reads our own.

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "db/postgres/type_mapping.h"
#include "kafka/formats/encoder.h"
#include "kafka/formats/json_reading.h"
#include "model/row.h"
#include "upgrade/format_1.h"

namespace tailrace::kafka {
namespace {

// A type's name goes into SQL, and anyone who may write to the topic can choose it.
bool is_plain_postgres_type(std::string_view type) {
  static const std::vector<std::string_view> words = split(
      "bigint bit boolean box bpchar bytea character cidr circle date datemultirange daterange day double "
      "hour inet int4multirange int4range int8multirange int8range integer interval json jsonb jsonpath "
      "line lseg macaddr macaddr8 minute money month name nummultirange numeric numrange oid path pg_lsn "
      "point polygon precision real second smallint text time timestamp to tsmultirange tsquery tsrange "
      "tstzmultirange tstzrange tsvector uuid varying with without xml year zone",
      ' ');
  std::string name(type.substr(0, type.size() - (type.ends_with("[]") ? 2 : 0)));
  if (const std::size_t open = name.find('('); open != std::string::npos) {
    const std::size_t close = name.find_first_not_of("-0123456789,", open + 1);
    if (close == std::string::npos || name[close] != ')') return false;
    name.erase(open, close + 1 - open);
  }
  return std::ranges::all_of(split(name, ' '),
                             [](std::string_view word) { return std::ranges::count(words, word) > 0; });
}

Type harmless_postgres_type(const Type& type) {
  std::string name = is_plain_postgres_type(type.builtin) ? type.builtin : "text";
  // Its values are amounts, whatever decimals the spelling adds.
  if (type.builtin.starts_with("money ")) name = type.element ? "money[]" : "money";
  Type harmless = db::postgres::make_type(type.kind, name, name);
  if (type.element && type.builtin == "text") {
    const std::string array = db::postgres::stand_in(type);
    db::postgres::describe_elements(harmless, array.substr(0, array.find('[')));
  }
  harmless.is_computed = type.is_computed;
  return harmless;
}

// Other engines' types count only by their kinds and sizes.
void make_harmless(Schema& version) {
  if (version.engine != "postgresql" && version.engine != "sqlite") version.engine = "kafka";
  for (Column& column : version.columns) {
    for (Type* type : {&column.type, column.wider ? &*column.wider : nullptr}) {
      if (type == nullptr) continue;
      if (type->kind < Kind::kBool || type->kind > Kind::kOther) ByteReader::fail();
      if (version.engine == "postgresql" || type->is_computed) *type = harmless_postgres_type(*type);
    }
  }
  const auto is_outside = [&](std::size_t position) { return position >= version.columns.size(); };
  if (version.columns.empty() || std::ranges::any_of(version.key, is_outside)) ByteReader::fail();
}

// A time of MySQL's may be negative, or longer than a day.
std::optional<Value> read_time(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative ? 1 : 0);
  const std::size_t colon = std::min(text.find(':'), text.size());
  const std::optional<int> hours = parse_number<int>(text.substr(0, colon));
  const std::optional<Value> rest = parse_temporal(Kind::kTime, std::string("00").append(text.substr(colon)));
  if (!hours || !rest) return std::nullopt;
  return Value::of(Kind::kTime, (is_negative ? -1 : 1) * ((*hours * kMicrosPerHour) + rest->number));
}

void read_own_value(std::string& row, Kind kind, Json json) {
  std::optional<std::string> bytes;
  std::optional<Value> value;
  if (json.is_null()) {
    value = Value();
  } else if (kind == Kind::kBool) {
    value = Value::of(kind, json.get_bool().value() ? 1 : 0);
  } else if (kind == Kind::kInt) {
    value = Value::integer(json.get_int64());
  } else if (kind == Kind::kUnsigned) {
    value = Value::of(kind, static_cast<std::int64_t>(json.get_uint64().value()));
  } else if (kind == Kind::kFloat32 || kind == Kind::kFloat64) {
    value = read_float(json, kind);
  } else if (holds_number(kind)) {
    value = kind == Kind::kTime ? read_time(json.get_string()) : parse_temporal(kind, json.get_string());
  } else if (json.is_object()) {
    bytes = from_hex(json["hex"].get_string());
  } else if (const std::string_view text = json.get_string(); kind == Kind::kBytes || kind == Kind::kUuid) {
    bytes = from_hex(text.substr(text.starts_with("\\x") ? 2 : 0));
  } else if (holds_bytes(kind) && kind <= Kind::kOther) {
    value = Value::of(kind, text);
  }
  if (bytes && holds_bytes(kind) && kind <= Kind::kOther && (kind != Kind::kUuid || bytes->size() == 16))
    value = Value::of(kind, *bytes);
  if (!value) throw unreadable("a value is not of its column's type");
  put_value(row, *value);
}

}  // namespace

Value read_float(Json json, Kind kind) {
  const std::optional<double> real =
      json.is_string() ? parse_number<double>(json.get_string()) : json.get_double().value();
  if (!real) throw unreadable("a float is text");
  // Rounding twice could miss the float that the digits stand for.
  return kind == Kind::kFloat64
             ? Value::float64(*real)
             : Value::float32(
                   parse_number<float>(fmt::format("{}", *real)).value_or(static_cast<float>(*real)));
}

SchemaPtr OwnReader::version_of(std::string_view header) {
  if (const auto found = versions_.find(header); found != versions_.end()) return found->second;
  if (header[0] < 1 || header[0] > kSchemaFormat)
    throw Error(Fault::kRejected, "a later Tailrace has written it", "upgrade this one");
  try {
    Schema version = Schema::decode(upgrade::schema_record(header.substr(1)));
    make_harmless(version);
    return versions_[std::string(header)] = std::make_shared<const Schema>(std::move(version));
  } catch (const Error&) {
    throw unreadable(fmt::format("its header {} is damaged", kSchemaHeader));
  }
}

void OwnReader::read_row(Json object, const Schema& version, bool only_key, std::string& row) {
  row.clear();
  if (object.is_null()) return;
  const std::size_t count = only_key ? version.key.size() : version.columns.size();
  std::size_t at = 0;
  for (const auto [name, json] : object.get_object()) {
    const Column* const column = at < count ? &version.columns[only_key ? version.key[at] : at] : nullptr;
    if (column == nullptr || name != column->name) break;
    read_own_value(row, kinds_.empty() ? column->type.kind : static_cast<Kind>(kinds_[0] - 'a'), json);
    kinds_.remove_prefix(kinds_.empty() ? 0 : 1);
    ++at;
  }
  if (at != count || object.get_object().size() != count)
    throw unreadable("its columns are not those of its header");
}

void OwnReader::read_key(Json key, const TopicTable& table, Decoded& out) {
  out.version = table.version;
  kinds_ = {};
  read_row(key, *table.version, true, out.key);
}

Decoder::Content OwnReader::read(const Record& record, const Decoder::Wanted& wanted, Decoded& out) {
  out.version = version_of(record.header(kSchemaHeader));
  const Schema& version = *out.version;
  out.table = version.name;
  out.in_default_space = version.in_default_space;
  out.is_of_postgres = version.engine == "postgresql";
  if (!wanted(out.table, out.in_default_space)) return Decoder::Content::kNothing;
  const std::string_view id = record.header(kIdHeader);
  out.lineage = id.substr(0, id.find(':'));
  const std::string_view text = record.value.value_or("");
  const Json event = parser_.parse(text.data(), text.size());
  const std::string_view label = event["label"];
  const auto* const known = std::ranges::find(kLabels, label, label_name);
  if (known == kLabels.end() && label != label_name(Label::kReset)) throw unreadable("its label is unknown");
  out.label = known == kLabels.end() ? Label::kReset : *known;
  kinds_ = record.header(kKindsHeader);
  read_row(event["key"], version, true, out.key);
  read_row(event["before"], version, false, out.before);
  read_row(event["after"], version, false, out.after);
  out.time = parse_temporal(Kind::kTimestampTz, event["time"].get_string()).value_or(Value()).number;
  return out.label == Label::kIdentical ? Decoder::Content::kNothing : Decoder::Content::kEvent;
}

struct Decoder::Formats {
  Formats(Wanted tables, DebeziumReader reader) : wanted(std::move(tables)), debezium(std::move(reader)) {}

  Wanted wanted;
  DebeziumReader debezium;
  OwnReader own;
  simdjson::dom::parser key_parser;
};

Decoder::Decoder(ConnectorModes modes, Wanted wanted, DescribeTarget describe)
    : formats_(std::make_unique<Formats>(std::move(wanted),
                                         DebeziumReader(std::move(modes), std::move(describe)))) {}

Decoder::~Decoder() = default;

void Decoder::forget_targets() { formats_->debezium.forget_targets(); }

Decoder::Content Decoder::decode(const Record& record, Decoded& out) {
  if (!record.value) return Content::kTombstone;
  out.key_fields = {};
  out.ambiguous_nulls.clear();
  out.has_before_image = out.is_tombstone = false;
  try {
    const Content content = record.header(kSchemaHeader).empty()
                                ? formats_->debezium.read(record, formats_->wanted, out)
                                : formats_->own.read(record, formats_->wanted, out);
    if (content != Content::kEvent) return content;
  } catch (const simdjson::simdjson_error& error) {
    throw unreadable(fmt::format("it is no event of Tailrace or Debezium in JSON: {}", error.what()));
  }
  if (out.label == Label::kReset) return Content::kEvent;
  if ((out.label == Label::kDeleted) != out.after.empty())
    throw unreadable("it lacks its row, or is a delete that has one");
  if (out.key.empty() != out.version->key.empty() || row_has(out.key, Kind::kNull) ||
      row_has(out.key, Kind::kUnchanged))
    throw unreadable("it lacks a value of its key");
  return Content::kEvent;
}

bool Decoder::decode_tombstone(const Record& record, const TopicTable& table, Decoded& out) {
  if (!record.key) return false;
  out = {.table = table.table,
         .in_default_space = table.in_default_space,
         .is_of_postgres = table.is_of_postgres,
         .lineage = table.lineage,
         .label = Label::kDeleted,
         .is_tombstone = true};
  try {
    const Json key = formats_->key_parser.parse(record.key->data(), record.key->size());
    if (payload_of(key).is_null()) return false;
    if (table.version) {
      formats_->own.read_key(payload_of(key), table, out);
    } else {
      formats_->debezium.read_key(key, table, out);
    }
  } catch (const simdjson::simdjson_error& error) {
    throw unreadable(fmt::format("it is a tombstone whose key is not one of its table: {}", error.what()));
  }
  if (out.key.empty() || row_has(out.key, Kind::kNull) || row_has(out.key, Kind::kUnchanged))
    throw unreadable("it lacks a value of its key");
  return true;
}

}  // namespace tailrace::kafka
