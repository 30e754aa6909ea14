// format = "debezium": the records of Debezium 3 with Kafka Connect's JsonConverter.

#include <fmt/format.h>
#include <utf8.h>

#include "base/text.h"
#include "kafka/formats/connect/spell.h"
#include "kafka/formats/encoder.h"
#include "model/json.h"
#include "model/row.h"

namespace tailrace::kafka {
namespace {

using connect::Field;

constexpr std::string_view kSnapshotField =
    R"({"type":"string","optional":true,"name":"io.debezium.data.Enum","version":1,"parameters":{"allowed":"true,first,first_in_data_collection,)"
    R"(last_in_data_collection,last,false,incremental"},"default":"false","field":"snapshot"})";

// Each is "TYPE NAME", with a ? for one that is optional.
std::string plain_fields(std::initializer_list<std::string_view> fields) {
  std::vector<std::string> all;
  for (std::string_view field : fields) {
    const bool is_optional = field.ends_with('?');
    field.remove_suffix(is_optional ? 1 : 0);
    const std::vector<std::string_view> words = split(field, ' ');
    all.push_back(
        fmt::format(R"({{"type":"{}","optional":{},"field":"{}"}})", words[0], is_optional, words[1]));
  }
  return join(all, ",");
}

std::string source_schema(const std::string& engine) {
  const std::string own =
      engine == "mysql" ? plain_fields({"string table?", "int64 server_id", "string gtid?", "string file",
                                        "int64 pos", "int32 row", "int64 thread?", "string query?"})
                        : plain_fields({"string schema", "string table", "int64 txId?", "int64 lsn?",
                                        "int64 xmin?", "string origin?", "int64 origin_lsn?"});
  return fmt::format(
      R"({{"type":"struct","fields":[{},{},{},{}],"optional":false,"name":"io.debezium.connector.{}.Source","version":1,"field":"source"}})",
      plain_fields({"string version", "string connector", "string name", "int64 ts_ms"}), kSnapshotField,
      plain_fields({"string db", "string sequence?", "int64 ts_us?", "int64 ts_ns?"}), own, engine);
}

// Java's JSON writer escapes what UTF-16 needs two units for. A key must have the same bytes to share its
// partition.
void escape_as_java(std::string& json, std::size_t from) {
  constexpr unsigned char kFirstOfFour = 0xf0;
  for (std::size_t at = from; at < json.size(); ++at) {
    if (static_cast<unsigned char>(json[at]) < kFirstOfFour) continue;
    const std::u16string units = utf8::utf8to16(json.substr(at, 4));
    json.replace(at, 4, fmt::format("\\u{:04X}\\u{:04X}", unsigned{units[0]}, unsigned{units[1]}));
  }
}

class DebeziumEncoder final : public Encoder {
 public:
  DebeziumEncoder(const Schema& version, const Provenance& provenance, const config::Options& sink)
      : version_(version),
        provenance_(provenance),
        has_schemas_(sink.flag("schemas")),
        has_tombstones_(sink.flag("tombstones")) {
    const connect::Modes modes{sink.text("decimals"), sink.text("unsigned_bigint") == "precise"};
    std::vector<std::string> row_fields;
    for (const Column& column : version.columns) {
      row_fields.push_back(
          connect::schema_json(fields_.emplace_back(connect::field_for(column, version.engine, modes)),
                               !version.is_key(labels_.size())));
      labels_.push_back(json_string(column.name) + ":");
    }
    row_fields_ = "[" + join(row_fields, ",") + "]";
    if (!has_schemas_) return;
    std::vector<std::string> key_fields;
    key_fields.reserve(version.key.size());
    for (const std::size_t position : version.key) key_fields.push_back(row_fields[position]);
    key_start_ = fmt::format(
        R"({{"schema":{{"type":"struct","fields":[{}],"optional":false,"name":"{}.Key"}},"payload":)",
        join(key_fields, ","), provenance.topic);
    const auto row = [&](std::string_view name) {
      return fmt::format(R"({{"type":"struct","fields":{},"optional":true,"name":"{}.Value","field":"{}"}})",
                         row_fields_, provenance.topic, name);
    };
    value_start_ = fmt::format(
        R"({{"schema":{{"type":"struct","fields":[{},{},{},{{"type":"struct","fields":[{}],"optional":true,"name":"event.block","version":1,"field":"transaction"}},{}],)"
        R"("optional":false,"name":"{}.Envelope","version":2}},"payload":)",
        row("before"), row("after"), source_schema(version.engine),
        plain_fields({"string id", "int64 total_order", "int64 data_collection_order"}),
        plain_fields({"string op", "int64 ts_ms?", "int64 ts_us?", "int64 ts_ns?"}), provenance.topic);
    value_ = value_start_;
  }

  void encode(const Event& event, const Emit& emit) override {
    const bool is_delete = event.label == Label::kDeleted;
    record_.headers.clear();
    record_.key = event.key.empty() ? std::nullopt : std::optional(spell_key(event.key));
    if (!event.other_key.empty()) {
      other_key_.clear();
      put_key(other_key_, event.other_key);
      record_.headers.emplace_back(is_delete ? "__debezium.newkey" : "__debezium.oldkey", other_key_);
    }
    value_.resize(value_start_.size());

    put_envelope(event);
    if (has_schemas_) value_ += '}';
    record_.value = value_;
    const std::size_t shared_headers = record_.headers.size();
    if (!has_schemas_) record_.headers.emplace_back(kFieldsHeader, row_fields_);
    emit(record_);
    if (!is_delete || !has_tombstones_) return;
    record_.value.reset();
    record_.headers.resize(shared_headers);
    emit(record_);
  }

  std::string_view spell_key(std::string_view key) override {
    if (key.empty()) return has_schemas_ ? R"({"schema":null,"payload":null})" : "null";
    put_key(key_ = key_start_, key);
    if (has_schemas_) key_ += '}';
    return key_;
  }

 private:
  void put_key(std::string& out, std::string_view key) const {
    RowReader values(key);
    const std::size_t start = out.size();
    char separator = '{';
    for (const std::size_t position : version_.key) {
      (out += std::exchange(separator, ',')) += labels_[position];
      connect::spell(out, fields_[position], values.next(), false);
    }
    out += '}';
    escape_as_java(out, start);
  }

  void put_row(std::string_view row) {
    if (row.empty()) {
      value_ += "null";
      return;
    }
    RowReader values(row);
    for (std::size_t at = 0; at < fields_.size(); ++at) {
      (value_ += at == 0 ? '{' : ',') += labels_[at];
      connect::spell(value_, fields_[at], values.next(), true);
    }
    value_ += '}';
  }

  // Without the row as it was, a delete has its key and NULLs.
  [[nodiscard]] std::string row_of_key(std::string_view key) const {
    std::vector<Value> values(fields_.size());
    RowReader reader(key);
    for (const std::size_t position : version_.key) values[position] = reader.next();
    std::string row;
    for (const Value& value : values) put_value(row, value);
    return row;
  }

  static char operation(const Event& event) {
    if (event.label == Label::kReset) return 't';
    if (event.label == Label::kDeleted) return 'd';
    if (event.label != Label::kNew) return 'u';
    return event.origin.scan ? 'r' : 'c';
  }

  void put_envelope(const Event& event) {
    value_ += R"({"before":)";
    if (event.label == Label::kDeleted && event.before.empty()) {
      put_row(row_of_key(event.key));
    } else {
      put_row(event.before);
    }
    value_ += R"(,"after":)";
    put_row(event.after);
    if (source_.empty() || event.origin.time != origin_time_ || event.origin.position != origin_position_ ||
        event.origin.scan != origin_scan_)
      describe_origin(event.origin);
    const std::int64_t now = wall_clock() - kUnixEpoch;
    const fmt::format_int micros(now);
    const std::string_view digits(micros.data(), micros.size());
    (value_.append(source_) += operation(event))
        .append(R"(","ts_ms":)")
        .append(digits.substr(0, digits.size() - 3));
    value_.append(R"(,"ts_us":)").append(digits).append(R"(,"ts_ns":)").append(digits).append("000}");
  }

  void describe_origin(const Origin& origin) {
    origin_time_ = origin.time;
    origin_position_ = origin.position;
    origin_scan_ = origin.scan;
    const std::int64_t micros = origin.time - kUnixEpoch;
    const bool is_mysql = version_.engine == "mysql";
    std::string sequence = "null";
    std::string own;
    if (is_mysql) {
      const std::size_t colon = origin.position.rfind(':');
      own = fmt::format(
          R"("table":{},"server_id":0,"gtid":{},"file":{},"pos":{},"row":0,"thread":null,"query":null)",
          json_string(version_.name.table), origin.tx == origin.position ? "null" : json_string(origin.tx),
          json_string(origin.position.substr(0, colon)),
          colon == std::string_view::npos ? "0" : origin.position.substr(colon + 1));
    } else {
      const std::string lsn = origin.position.empty() ? "null" : std::to_string(lsn_of(origin.position));
      if (!origin.position.empty()) sequence = fmt::format(R"("[null,\"{}\"]")", lsn);
      own = fmt::format(
          R"("schema":{},"table":{},"txId":{},"lsn":{},"xmin":null,"origin":null,"origin_lsn":null)",
          json_string(version_.name.space.empty() ? "main" : version_.name.space),
          json_string(version_.name.table), origin.tx.empty() ? "null" : origin.tx, lsn);
    }
    source_ = fmt::format(
        R"(,"source":{{"version":"tailrace","connector":"{}","name":{},"ts_ms":{},"snapshot":"{}","db":{},"sequence":{},"ts_us":{},"ts_ns":{}000,{}}},"transaction":null,"op":")",
        version_.engine, json_string(provenance_.prefix), micros / 1000, origin.scan,
        json_string(is_mysql ? version_.name.space : provenance_.database), sequence, micros, micros, own);
  }

  static std::uint64_t lsn_of(std::string_view position) {
    std::uint64_t lsn = 0;
    for (const std::string_view half : split(position, '/')) {
      std::uint32_t number = 0;
      std::from_chars(half.begin(), half.end(), number, 16);
      lsn = (lsn << 32U) | number;
    }
    return lsn;
  }

  const Schema& version_;
  Provenance provenance_;
  bool has_schemas_;
  bool has_tombstones_;
  std::vector<Field> fields_;
  std::vector<std::string> labels_;
  std::string row_fields_;
  std::string key_start_;
  std::string value_start_;

  Instant origin_time_ = 0;
  std::string origin_position_;
  bool origin_scan_ = false;
  std::string source_;  // For that origin, and up to the operation.

  std::string key_;
  std::string other_key_;

  std::string value_;  // It keeps its start.
  Record record_;
};

}  // namespace

std::unique_ptr<Encoder> debezium_encoder(const Schema& version, const Provenance& provenance,
                                          const config::Options& sink) {
  return std::make_unique<DebeziumEncoder>(version, provenance, sink);
}

}  // namespace tailrace::kafka
