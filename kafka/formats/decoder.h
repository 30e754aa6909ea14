#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kafka/client/record.h"
#include "kafka/formats/connector_modes.h"
#include "model/event.h"

namespace tailrace::kafka {

// A null in Debezium's update that may also stand for a large value which has not changed. It has no
// placeholder for most arrays and for some other types.
struct AmbiguousNull {
  std::size_t position = 0;
  bool only_if_base64 = false;  // The field is text, which has a placeholder unless it holds encoded bytes.
};

// What a tombstone does not tell, and the earlier records of its topic have.
struct TopicTable {
  TableName table;
  bool in_default_space = true;
  bool is_of_postgres = false;
  std::string key_fields;  // As Connect describes them. Empty if the records had no such schema.
  std::string lineage;
  SchemaPtr version;  // Only with a lineage.

  // Without its key's fields and its version.
  static TopicTable of(const Schema& version, const std::string& lineage) {
    return {version.name, version.in_default_space, version.engine == "postgresql", {}, lineage};
  }

  // They are stored among those of a sinks::TopicOrigin.
  static void fields(auto& self, auto& field) {
    field(2, self.table);
    field(3, self.in_default_space);
    field(4, self.is_of_postgres);
    field(5, self.key_fields);
    field(6, self.lineage);
  }
};

// Debezium's records do not tell it, and follow this rule.
[[nodiscard]] inline bool is_in_default_space(const Schema& version) {
  return version.engine != "postgresql" || version.name.space == "public";
}

// The event in a record of either format.
struct Decoded {
  // The same object for the same version. Its ids mean something only with a lineage. Null for a reset in
  // Debezium's format, which does not tell the key.
  SchemaPtr version;
  TableName table;
  bool in_default_space = true;
  bool is_of_postgres = false;
  std::string lineage;

  Label label = Label::kNew;
  std::string key;
  std::string before;
  std::string after;  // Has Kind::kUnchanged for Debezium's placeholder.
  Instant time = 0;

  std::string_view key_fields;  // See TopicTable. It lasts as long as the decoder.
  std::vector<AmbiguousNull> ambiguous_nulls;
  bool has_before_image = false;
  bool is_tombstone = false;  // Then its version may have only the key.

  // The engine by whose custom its table is named.
  [[nodiscard]] std::string engine() const { return is_of_postgres ? "postgresql" : "kafka"; }
  [[nodiscard]] TopicTable topic_table() const {
    return {table, in_default_space, is_of_postgres, std::string(key_fields), lineage};
  }
};

class Decoder {
 public:
  // For a record that tells no types: those of its fields that its table's target has a column for, with that
  // engine's types. It may throw.
  using DescribeTarget =
      std::function<Schema(const TableName&, bool in_default_space, const std::string& engine,
                           const std::vector<std::string>& fields)>;
  using Wanted = std::function<bool(const TableName&, bool in_default_space)>;

  enum class Content : std::uint8_t { kNothing, kEvent, kUnwantedDelete, kTombstone };

  Decoder(ConnectorModes modes, Wanted wanted, DescribeTarget describe);
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder();

  // Throws Fault::kRejected for a record that cannot be read, and Fault::kOperatorAction if that takes an
  // option.
  Content decode(const Record& record, Decoded& out);
  // The delete that a tombstone stands for, without its time. Returns false if it has no key. It throws as
  // decode() does.
  bool decode_tombstone(const Record& record, const TopicTable& table, Decoded& out);
  // Has each target described again before it is used next.
  void forget_targets();

 private:
  struct Formats;
  std::unique_ptr<Formats> formats_;
};

}  // namespace tailrace::kafka
