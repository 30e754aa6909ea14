#pragma once

#include <simdjson.h>

#include "base/error.h"
#include "kafka/formats/connect/field.h"
#include "kafka/formats/decoder.h"

// The two halves of Decoder. Only their own files include this, as the library's header is large. A malformed
// record also throws simdjson_error.
namespace tailrace::kafka {

using Json = simdjson::dom::element;

[[nodiscard]] inline Error unreadable(const std::string& reason) { return {Fault::kRejected, reason}; }

// What a converter has wrapped with its schema, or else `json` itself.
[[nodiscard]] Json payload_of(Json json);

// A number, or the text of one that is not finite.
[[nodiscard]] Value read_float(Json json, Kind kind);

class OwnReader {
 public:
  Decoder::Content read(const Record& record, const Decoder::Wanted& wanted, Decoded& out);
  void read_key(Json key, const TopicTable& table, Decoded& out);

 private:
  SchemaPtr version_of(std::string_view header);
  void read_row(Json object, const Schema& version, bool only_key, std::string& row);

  simdjson::dom::parser parser_;
  std::map<std::string, SchemaPtr, std::less<>> versions_;
  std::string_view kinds_;  // Those of the values that are yet to be read.
};

class DebeziumReader {
 public:
  DebeziumReader(ConnectorModes modes, Decoder::DescribeTarget describe)
      : modes_(std::move(modes)), describe_(std::move(describe)) {}

  Decoder::Content read(const Record& record, const Decoder::Wanted& wanted, Decoded& out);
  // `key` may have its schema.
  void read_key(Json key, const TopicTable& table, Decoded& out);

  void forget_targets() { of_targets_.clear(); }

 private:
  struct Version {
    SchemaPtr schema;
    std::vector<connect::Field> fields;
    std::string key_fields;
  };
  struct Layout {
    std::vector<connect::Field> fields;
    bool is_of_rows = true;
    std::map<std::string, Version> versions;  // By table and key.
  };

  Json open(std::string_view value, Layout*& layout);
  Layout& layout_of_fields(std::string_view list);
  Layout& layout_of_target(const Decoded& out, std::string_view connector, Json row);
  const Version& version_of(Layout& layout, const Decoded& out,
                            const std::vector<std::string_view>& key_names, bool is_ours);
  std::vector<std::string_view> names_in_key(const Record& record);
  void refine_by_target(std::vector<connect::Field>& fields, const Decoded& out) const;
  void read_values(Json object, const Version& version, bool is_postgres, std::string& row) const;
  void fill_from_before(Json before, const Version& version, Decoded& out) const;
  void find_ambiguous_nulls(Json envelope, const Version& version, Decoded& out) const;
  void read_change(const Record& record, Json envelope, Layout* layout, Decoded& out);

  ConnectorModes modes_;
  Decoder::DescribeTarget describe_;
  simdjson::dom::parser parser_;
  simdjson::dom::parser other_parser_;
  std::map<std::string, Layout, std::less<>> layouts_;  // By the text that describes them.
  std::map<std::string, Layout*> of_targets_;           // By table and field names.
};

// Appends the value that `json` spells, or Kind::kUnchanged for Debezium's placeholder.
void read_field(std::string& row, const connect::Field& field, Json json, const ConnectorModes& modes,
                bool is_postgres);

}  // namespace tailrace::kafka
