#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "capture/scan/chunk.h"
#include "capture/table.h"
#include "capture/wal/lsn.h"
#include "capture/wal/relation.h"
#include "db/postgres/snapshot.h"

namespace tailrace::capture::wal {

struct Commit {
  db::postgres::Xid xid = 0;
  Lsn end;
  Instant time = 0;
};

// Turns the messages of pgoutput, protocol version 1, into reports. That version sends only committed
// transactions, each in one piece and in commit order.
//
// A row that cannot be bound to a version of its table makes that table lose track. A message that is
// unknown, damaged or out of place throws.
class Decoder {
 public:
  // Hears of each key that leaves a table with heirs.
  using OnRemoved = std::function<void(const Table&, std::string_view key)>;

  Decoder(BatchBuilder& builder, PendingChunk& pending, OnRemoved on_removed = nullptr)
      : builder_(builder), pending_(pending), on_removed_(std::move(on_removed)) {}

  // The rows of other tables are passed over. `holders` are the known partitions of these.
  void watch(const std::vector<Table*>& tables, std::set<std::uint32_t> holders, CatalogLookup lookup = {});

  // Returns whether `message` ends a transaction.
  bool decode(std::string_view message);

  // Of the transaction that is being decoded, or was last. Its `end` is known only at its end.
  [[nodiscard]] const Commit& commit() const { return commit_; }
  [[nodiscard]] bool in_transaction() const { return in_transaction_; }

 private:
  struct Described {
    Relation relation;
    Table* table = nullptr;
    SchemaPtr bound_for;  // The table's version when it was bound.
    std::optional<Binding> binding;
  };

  struct Cell {
    char form = 'n';  // n: NULL, u: unchanged, t: text, b: binary.
    std::string_view data;
  };
  using Tuple = std::vector<Cell>;

  bool on_message(ByteReader in);
  void expect_transaction(bool is_open) const;
  void on_begin(ByteReader& in);
  void on_relation(ByteReader& in);
  void on_row(char operation, ByteReader& in);
  void on_truncate(ByteReader& in);
  [[nodiscard]] Table* table_of(const Relation& relation) const;
  Described* live_relation(std::uint32_t id);
  void bind(Described& described);
  bool report_row(char operation, const Table& table, const Binding& binding);
  static bool encode_key(const Binding& binding, const Tuple& tuple, std::string& key);
  ReportBatch& batch();

  BatchBuilder& builder_;
  PendingChunk& pending_;
  OnRemoved on_removed_;
  CatalogLookup lookup_;
  std::multimap<std::uint32_t, Table*> tables_;
  std::set<std::uint32_t> holders_;
  std::map<std::uint32_t, Described> relations_;
  Table* just_described_ = nullptr;  // By the message before this one.

  bool in_transaction_ = false;
  bool origin_sent_ = false;
  Commit commit_;
  Lsn commit_position_;

  Tuple old_tuple_;  // Empty if the message has none.
  Tuple new_tuple_;
  std::string key_;
  std::string old_key_;
  std::string row_;
};

}  // namespace tailrace::capture::wal
