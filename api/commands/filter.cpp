#include "api/commands/filter.h"

#include <fmt/core.h>
#include <rapidjson/reader.h>

#include <algorithm>

#include "base/text.h"
#include "model/row.h"
#include "model/value_text.h"

namespace tailrace::api {
namespace {

// Takes one object of plain values. RapidJSON fixes the names.
// NOLINTBEGIN(readability-identifier-naming,readability-convert-member-functions-to-static)
struct KeyHandler : rapidjson::BaseReaderHandler<rapidjson::UTF8<>, KeyHandler> {
  bool Default() { return false; }
  bool StartObject() { return !std::exchange(is_open, true); }
  bool EndObject(rapidjson::SizeType /*members*/) { return true; }
  bool Key(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    name.assign(text, size);
    return true;
  }
  bool String(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    key[name].assign(text, size);
    return is_open;
  }
  bool Bool(bool value) {
    key[name] = value ? "true" : "false";
    return is_open;
  }

  bool is_open = false;
  std::string name;
  std::map<std::string, std::string> key;
};
// NOLINTEND(readability-identifier-naming,readability-convert-member-functions-to-static)

// Values are compared as text, so 7 and "7" find the same row.
std::map<std::string, std::string> parse_key(const std::string& json) {
  KeyHandler handler;
  rapidjson::StringStream text(json.c_str());
  if (json.empty() ||
      (!rapidjson::Reader().Parse<rapidjson::kParseNumbersAsStringsFlag>(text, handler).IsError() &&
       !handler.key.empty()))
    return handler.key;
  throw Error(Fault::kConfig, "--key is not a JSON object of plain values",
              R"(write it like --key '{"id": 7}')");
}

}  // namespace

Filter::Filter(const Selection& selection, const std::string& key)
    : selection_(selection), key_(parse_key(key)) {}

void Filter::check(const std::vector<SchemaPtr>& schemas, bool takes_held_rows) const {
  const auto may_match = [&](const SchemaPtr& schema) {
    const auto is_in_source_key = [&](const auto& part) {
      return std::ranges::count(schema->source_key, part.first) > 0;
    };
    return takes(*schema) ||
           (is_named(*schema) && takes_held_rows && std::ranges::all_of(key_, is_in_source_key));
  };
  if (schemas.empty() || std::ranges::any_of(schemas, may_match)) return;
  selection_.check_tables(schemas);
  for (const SchemaPtr& schema : schemas) {
    if (is_named(*schema)) {
      throw Error(Fault::kConfig, "--key names a column that is in no key",
                  fmt::format("the key of {} is ({})", schema->name.text(), join(schema->key_names())));
    }
  }
}

bool Filter::takes(const Schema& schema) const {
  const std::vector<std::string> names = schema.key_names();
  return is_named(schema) && std::ranges::all_of(key_, [&](const auto& part) {
           return std::ranges::count(names, part.first) > 0;
         });
}

bool Filter::takes_held(const Schema& schema, std::string_view key) const {
  if (schema.source_key.empty()) return takes(schema) && takes_key(schema, key);
  std::map<std::string, std::string> values;
  RowReader reader(key);
  for (const std::string& name : schema.source_key) values[name] = to_text(reader.next());
  return is_named(schema) && std::ranges::includes(values, key_);
}

bool Filter::takes_key(const Schema& schema, std::string_view key) const {
  RowReader reader(key);
  return key_.empty() || key.empty() || std::ranges::all_of(schema.key, [&](std::size_t position) {
           const Value value = reader.next();
           const auto wanted = key_.find(schema.columns[position].name);
           return wanted == key_.end() || wanted->second == to_text(value);
         });
}

}  // namespace tailrace::api
