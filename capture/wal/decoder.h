#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "capture/scan/chunk.h"
#include "capture/table.h"
#include "capture/wal/deferred_keys.h"
#include "capture/wal/lsn.h"
#include "capture/wal/relation.h"
#include "capture/wal/tuple.h"
#include "db/postgres/snapshot.h"

namespace tailrace::capture::wal {

class GeneratedValues;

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

  // `generated` is needed if watch() gets a lookup.
  Decoder(BatchBuilder& builder, PendingChunks& pending, OnRemoved on_removed = nullptr,
          GeneratedValues* generated = nullptr)
      : builder_(builder), pending_(pending), on_removed_(std::move(on_removed)), generated_(generated) {}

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
    SchemaPtr bound_for;      // The table's version when it was bound.
    bool had_former = false;  // Whether the table had a former definition then.
    std::optional<Binding> binding;
    bool has_deferrable_key = false;
  };

  bool on_message(ByteReader in);
  void expect_transaction(bool is_open) const;
  void on_begin(ByteReader& in);
  void on_relation(ByteReader& in);
  void on_row(char operation, ByteReader& in);
  void on_truncate(ByteReader& in);
  [[nodiscard]] Table* table_of(const Relation& relation) const;
  Described* live_relation(std::uint32_t id);
  void bind(Described& described);
  [[nodiscard]] bool is_bound(const Described& described) const;
  bool report_change(char operation, ByteReader in, Described& described);
  bool report_row(const Table& table, const Binding& binding);
  bool report_without_key(char operation, const Binding& binding);
  bool defer_row(Table& table, const Binding& binding);
  void report_deferred(Table& table);
  void record_removal(const Table& table, const Schema& schema, std::string_view key);
  ReportBatch& batch();

  BatchBuilder& builder_;
  PendingChunks& pending_;
  OnRemoved on_removed_;
  GeneratedValues* generated_;
  CatalogLookup lookup_;
  std::multimap<std::uint32_t, Table*> tables_;
  std::set<std::uint32_t> holders_;
  std::map<std::uint32_t, Described> relations_;
  Table* just_described_ = nullptr;  // By the message before this one.

  bool in_transaction_ = false;
  bool origin_sent_ = false;
  Commit commit_;
  Lsn commit_position_;

  // Of this transaction, by their table's id. Nothing for one whose changes were too many to hold.
  std::map<TableId, std::pair<Table*, std::optional<DeferredKeys>>> deferred_;

  std::string message_;  // A copy, where the stream is read ahead.
  RowChange change_;
  std::string key_;
  std::string old_key_;
  std::string row_;
};

}  // namespace tailrace::capture::wal
