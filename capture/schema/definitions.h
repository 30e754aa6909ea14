#pragma once

#include <optional>

#include "capture/batch_builder.h"
#include "db/table_info.h"
#include "stream/stream.h"

namespace tailrace::capture {

// A table of the source as the catalog once showed it, and the version that was emitted of it.
struct Definition {
  db::TableInfo info;
  SchemaPtr version;
};

// Stands for the table's id, columns and keys.
[[nodiscard]] std::string digest_of(const db::TableInfo& definition);
[[nodiscard]] inline bool is_same_definition(const db::TableInfo& one, const db::TableInfo& other) {
  return digest_of(one) == digest_of(other);
}

// What a table's rows may look like in the part of the log that is still unread. The catalog shows only the
// present, so this is stored with the log's position.
struct Definitions {
  std::optional<Definition> latest;
  // Set from the moment a migration is seen until the log has been read past it.
  std::optional<Definition> former;

  static Definitions load(const stream::Stream& stream, TableId table);
  // These two save what they change.
  void advance(Definition present, BatchBuilder& builder);
  void forget_former(BatchBuilder& builder);

 private:
  void save(BatchBuilder& builder) const;
};

}  // namespace tailrace::capture
