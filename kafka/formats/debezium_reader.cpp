// Reads Debezium's envelope, with or without its schema.

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "kafka/formats/json_reading.h"
#include "model/row.h"

namespace tailrace::kafka {
namespace {

using connect::Field;
using connect::Form;

constexpr std::string_view kSchemaStart = R"({"schema":)";
constexpr std::string_view kPayloadStart = R"(,"payload":)";

std::string text_in(Json object, std::string_view name) {
  std::string_view text;
  return object[name].get(text) == simdjson::SUCCESS ? std::string(text) : "";
}

bool is_wrapped(Json json) {
  return json.is_object() && json.get_object().size() == 2 && json["schema"].is_object() &&
         json["payload"].error() == simdjson::SUCCESS;
}

std::vector<Field> read_fields(Json list) {
  std::vector<Field> fields;
  for (Json json : list.get_array()) {
    Field& field = fields.emplace_back(Field{.name = std::string(json["field"].get_string().value())});
    field.has_default = json["default"].error() == simdjson::SUCCESS;
    field.is_array = text_in(json, "type") == "array";
    if (field.is_array) json = json["items"];
    field.type = text_in(json, "type");
    field.logical = text_in(json, "name");
    for (const char* parameter : {"scale", "connect.decimal.precision", "length"}) {
      if (json["parameters"].is_object() && !text_in(json["parameters"], parameter).empty())
        field.parameters[parameter] = text_in(json["parameters"], parameter);
    }
    connect::recognise(field);
  }
  if (fields.empty()) throw unreadable("its rows have no fields");
  return fields;
}

bool is_plain_text(const Field& field) { return field.form == Form::kString && field.logical.empty(); }

std::vector<std::string_view> member_names(Json object) {
  std::vector<std::string_view> names;
  for (const auto member : object.get_object()) names.push_back(member.key);
  return names;
}

// An image that lacks a value has null, the column's default or an empty value in its place.
bool is_real_value(Json json, const Field& field) {
  constexpr std::size_t kLongestDefault = 2000;
  if (json.is_null()) return false;
  const std::string text = simdjson::minify(json);
  return field.has_default ? text.size() > kLongestDefault : text.size() > 2 && text != R"("{}")";
}

Label label_of(std::string_view operation) {
  if (operation == "c" || operation == "r") return Label::kNew;
  if (operation == "u") return Label::kChanged;
  if (operation == "d") return Label::kDeleted;
  if (operation != "t") throw unreadable("its op is unknown");
  return Label::kReset;
}

}  // namespace

Json payload_of(Json json) {
  const bool is_wrapped_null = json.is_object() && json.get_object().size() == 2 &&
                               json["schema"].error() == simdjson::SUCCESS && json["schema"].is_null() &&
                               json["payload"].error() == simdjson::SUCCESS;
  return is_wrapped(json) || is_wrapped_null ? json["payload"].value() : json;
}

// Most of a record is its schema, which is read only once.
Json DebeziumReader::open(std::string_view value, Layout*& layout) {
  if (auto known = layouts_.upper_bound(value); known != layouts_.begin() && value.ends_with('}')) {
    if (--known; known->first.starts_with(kSchemaStart) && value.starts_with(known->first) &&
                 value.size() > known->first.size()) {
      layout = &known->second;
      return parser_.parse(value.data() + known->first.size(), value.size() - known->first.size() - 1)
          .value();
    }
  }
  const Json whole = parser_.parse(value.data(), value.size());
  if (!is_wrapped(whole)) return payload_of(whole);
  const Json schema = whole["schema"];
  const std::string start = fmt::format("{}{}{}", kSchemaStart, simdjson::minify(schema), kPayloadStart);
  if (!layouts_.contains(start)) {
    // Heartbeats, transaction boundaries and schema changes.
    Layout made{.is_of_rows = !text_in(schema, "name").starts_with("io.debezium.connector.")};
    for (const Json field : schema["fields"].get_array()) {
      if (made.is_of_rows && text_in(field, "field") == "after") made.fields = read_fields(field["fields"]);
    }
    layouts_[start] = std::move(made);
  }
  layout = &layouts_.at(start);
  return whole["payload"].value();
}

// Units and scales are not in the values, so only a target with the source's types can tell them.
DebeziumReader::Layout& DebeziumReader::layout_of_target(const Decoded& out, std::string_view connector,
                                                         Json row) {
  std::string name = "target " + out.table.text();
  for (const auto member : row.get_object()) put_string(name, member.key);
  if (const auto found = of_targets_.find(name); found != of_targets_.end()) return *found->second;
  const std::vector<std::string_view> fields = member_names(row);
  const Schema target =
      describe_(out.table, out.in_default_space, out.engine(), {fields.begin(), fields.end()});
  const std::string hint =
      "create the target as the source has the table, on the same kind of server; or publish with schemas";
  if (target.engine != (connector == "mariadb" ? "mysql" : connector))
    throw Error(Fault::kRejected, "it has no schema, and its target is on another kind of server", hint);
  Layout made;
  std::string types;
  for (const auto member : row.get_object()) {
    const auto column = std::ranges::find(target.columns, member.key, &Column::name);
    if (column == target.columns.end())
      throw Error(Fault::kRejected,
                  fmt::format(R"(it has no schema, and there is no target with a column "{}")", member.key),
                  hint);
    Field& field = made.fields.emplace_back(connect::field_for(*column, target.engine, {}));
    field.is_inferred = field.has_default = true;
    put_string(types, column->type.builtin + column->type.declared);
  }
  return *(of_targets_[name] = &layouts_.try_emplace(name + types, std::move(made)).first->second);
}

DebeziumReader::Layout& DebeziumReader::layout_of_fields(std::string_view list) {
  if (const auto found = layouts_.find(list); found != layouts_.end()) return found->second;
  return layouts_.emplace(list, Layout{read_fields(other_parser_.parse(list.data(), list.size()))})
      .first->second;
}

std::vector<std::string_view> DebeziumReader::names_in_key(const Record& record) {
  if (!record.key) return {};
  const Json key = payload_of(other_parser_.parse(record.key->data(), record.key->size()));
  return key.is_null() ? std::vector<std::string_view>() : member_names(key);
}

// A schema may call bytes and decimals strings, and calls jsonb and hstore JSON. A target that has the
// source's type must get the values, and not that text.
void DebeziumReader::refine_by_target(std::vector<Field>& fields, const Decoded& out) const {
  std::vector<std::string> names;
  std::ranges::transform(fields, std::back_inserter(names), &Field::name);
  const Schema target = describe_(out.table, out.in_default_space, out.engine(), names);
  for (Field& field : fields) {
    const auto column = std::ranges::find(target.columns, field.name, &Column::name);
    if (field.is_inferred || column == target.columns.end()) continue;
    Field held = connect::field_for(*column, target.engine, {});
    held.is_inferred = true;
    held.has_default = field.has_default;
    held.has_digits = held.form == Form::kDecimal || held.form == Form::kVariableDecimal;
    held.parameters.clear();  // The source's scale is unknown, so the target must check each value.
    const bool is_encoded = held.has_digits || (held.form == Form::kBytes && modes_.binaries != "bytes");
    const bool is_retyped = held.form == field.form && (field.is_array || held.is_hstore()) &&
                            (field.form == Form::kJson || field.form == Form::kString);
    if (held.is_array == field.is_array &&
        ((is_plain_text(field) && is_encoded) || (out.is_of_postgres && is_retyped)))
      field = std::move(held);
  }
}

const DebeziumReader::Version& DebeziumReader::version_of(Layout& layout, const Decoded& out,
                                                          const std::vector<std::string_view>& key_names,
                                                          bool is_ours) {
  const bool is_postgres = out.is_of_postgres;
  std::string name = out.table.text();
  for (const std::string_view column : key_names) put_string(name, column);
  if (const auto found = layout.versions.find(name); found != layout.versions.end()) return found->second;
  Schema version{.engine = is_postgres ? "postgresql" : "kafka",
                 .name = out.table,
                 .in_default_space = out.in_default_space};
  std::vector<Field> fields = layout.fields;
  if (!is_ours) refine_by_target(fields, out);
  for (const Field& field : fields)
    version.columns.push_back({.name = field.name, .type = connect::type_of(field, is_postgres)});
  for (const std::string_view column : key_names) {
    version.key.push_back(static_cast<std::size_t>(std::ranges::find(version.columns, column, &Column::name) -
                                                   version.columns.begin()));
    if (version.key.back() == version.columns.size())
      throw unreadable(fmt::format(R"(the field "{}" of its key is not in its rows)", column));
  }
  std::vector<std::string> key_fields;
  for (const std::size_t at : version.key) {
    if (!layout.fields[at].is_inferred) key_fields.push_back(connect::schema_json(layout.fields[at], false));
  }
  return layout.versions[name] = {std::make_shared<const Schema>(std::move(version)), std::move(fields),
                                  key_fields.empty() ? "" : "[" + join(key_fields, ",") + "]"};
}

// The members mostly come in the order of the fields.
void DebeziumReader::read_values(Json object, const Version& version, bool is_postgres,
                                 std::string& row) const {
  row.clear();
  if (object.is_null()) return;
  const simdjson::dom::object members = object.get_object();
  auto member = members.begin();
  for (const Field& field : version.fields) {
    const bool is_next = member != members.end() && member.key() == field.name;
    read_field(row, field, is_next ? member.value() : members[field.name].value(), modes_, is_postgres);
    if (is_next) ++member;
  }
}

void DebeziumReader::fill_from_before(Json before, const Version& version, Decoded& out) const {
  std::string filled;
  RowReader values(out.after);
  for (const Field& field : version.fields) {
    const std::string_view cell = values.next_encoded();
    Json old;
    if (RowReader(cell).next().kind == Kind::kUnchanged && before[field.name].get(old) == simdjson::SUCCESS &&
        is_real_value(old, field)) {
      read_field(filled, field, old, modes_, out.is_of_postgres);
    } else {
      filled += cell;
    }
  }
  out.after = std::move(filled);
}

// If the before image has the value, Debezium would have repeated it, so the null is a real one.
void DebeziumReader::find_ambiguous_nulls(Json envelope, const Version& version, Decoded& out) const {
  const bool may_be_base64 = modes_.binaries != "bytes" && modes_.binaries != "hex";
  RowReader values(out.after.empty() ? out.before : out.after);
  for (std::size_t at = 0; !values.done(); ++at) {
    if (!values.next().is_null()) continue;
    const Field& field = version.fields[at];
    if (Json old; envelope["before"][field.name].get(old) == simdjson::SUCCESS && !old.is_null()) continue;
    const bool is_large_number = field.form == Form::kVariableDecimal && modes_.decimals != "string";
    if (field.is_array || is_large_number || field.form == Form::kBits || field.form == Form::kGeometry ||
        (may_be_base64 && field.is_inferred && field.form == Form::kBytes)) {
      out.ambiguous_nulls.push_back({at});
    } else if (may_be_base64 && !field.is_inferred && is_plain_text(field)) {
      out.ambiguous_nulls.push_back({at, true});
    }
  }
}

void DebeziumReader::read_change(const Record& record, Json envelope, Layout* layout, Decoded& out) {
  const bool is_delete = out.label == Label::kDeleted;
  const bool is_ours = !record.header(kIdHeader).empty();  // We publish whole rows, and bytes as bytes.
  const Json row = envelope[is_delete ? "before" : "after"];
  if (const std::string_view header = record.header(kFieldsHeader); layout == nullptr && !header.empty())
    layout = &layout_of_fields(header);
  if (layout == nullptr) layout = &layout_of_target(out, text_in(envelope["source"], "connector"), row);
  if (layout->fields.empty()) throw unreadable("its schema has no rows");
  const Version& version = version_of(*layout, out, names_in_key(record), is_ours);
  out.version = version.schema;
  out.key_fields = version.key_fields;
  std::string& values = is_delete ? out.before : out.after;
  read_values(row, version, out.is_of_postgres, values);
  if (values.empty()) throw unreadable("it lacks its row");

  // A new key comes as a delete and an insert. Only at the delete does the target still have the old values.
  const bool is_update =
      out.label == Label::kChanged || (is_delete && !record.header("__debezium.newkey").empty());
  if (is_update && !is_ours) {
    out.has_before_image = envelope["before"].is_object();
    if (out.has_before_image && row_has(out.after, Kind::kUnchanged))
      fill_from_before(envelope["before"], version, out);
    if (out.is_of_postgres) find_ambiguous_nulls(envelope, version, out);
  }
  project_row(values, out.version->key, out.key);
  if (row_has(out.before, Kind::kUnchanged)) out.before.clear();
}

void DebeziumReader::read_key(Json key, const TopicTable& table, Decoded& out) {
  const Json row = payload_of(key);
  Layout* layout = nullptr;
  if (is_wrapped(key)) {
    layout = &layout_of_fields(simdjson::minify(key["schema"]["fields"].value()));
  } else if (!table.key_fields.empty()) {
    layout = &layout_of_fields(table.key_fields);
  } else {
    layout = &layout_of_target(out, table.is_of_postgres ? "postgresql" : "mysql", row);
  }
  const Version& version = version_of(*layout, out, member_names(row), false);
  out.version = version.schema;
  std::string values;
  read_values(row, version, out.is_of_postgres, values);
  project_row(values, out.version->key, out.key);
}

Decoder::Content DebeziumReader::read(const Record& record, const Decoder::Wanted& wanted, Decoded& out) {
  using Content = Decoder::Content;
  Layout* layout = nullptr;
  const Json envelope = open(record.value.value_or(""), layout);
  if (envelope.is_null()) return Content::kTombstone;
  if (layout != nullptr && !layout->is_of_rows) return Content::kNothing;
  const std::string_view operation = envelope["op"];
  if (operation == "m") return Content::kNothing;
  const Json source = envelope["source"];
  const std::string connector = text_in(source, "connector");
  const std::string space = text_in(source, "schema");
  out.table = {space.empty() ? text_in(source, "db") : space,
               std::string(source["table"].get_string().value())};
  if (connector == "sqlite") out.table.space.clear();
  out.is_of_postgres = connector == "postgresql";
  out.in_default_space = !out.is_of_postgres || space == "public";
  if (!wanted(out.table, out.in_default_space))
    return operation == "d" ? Content::kUnwantedDelete : Content::kNothing;
  out.label = label_of(operation);
  out.lineage.clear();
  out.time = kUnixEpoch + (source["ts_us"].is_int64() ? source["ts_us"].get_int64().value()
                                                      : source["ts_ms"].get_int64().value() * 1000);
  out.key.clear();
  out.before.clear();
  out.after.clear();
  out.version.reset();
  if (out.label != Label::kReset) read_change(record, envelope, layout, out);
  return Content::kEvent;
}

}  // namespace tailrace::kafka
