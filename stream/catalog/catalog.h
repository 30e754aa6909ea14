#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "model/event.h"
#include "model/schema.h"
#include "stream/delete_guard.h"
#include "stream/rocksdb/store.h"

namespace tailrace::stream {

// The numbers are stored.
enum class Scan : std::uint8_t {
  kNone = 0,
  kFirst = 1,  // Began with no rows in the index, so every entry is current.
  kAgain = 2,  // Entries may be out of date, and those that go unseen are deleted at the end.
};

// What the merge stage knows of a table, beside its rows.
struct TableState {
  LabelCounts counts;
  Seq first_seq = 0;  // Of the table's first event; 0 before that.
  Seq last_seq = 0;
  Scan scan = Scan::kNone;
  std::uint64_t scans_begun = 0;
  std::uint64_t rows_before_scan = 0;  // What max_deletes is a share of.
  std::uint64_t held_deletes = 0;      // Rows that the last scan missed, but was not allowed to delete.
  bool missed_rows = false;            // A partial row could not be completed. Only a new scan mends that.
  std::uint64_t reset_rows = 0;        // Rows that left by a reset.

  SchemaId scanned_as = 0;   // The version of the last scan, whose key the index has.
  bool is_complete = false;  // Whether a scan has ended since the index was empty or in doubt.

  std::uint64_t held_rows = 0;                      // By its transform.
  std::map<std::string, std::uint64_t> violations;  // How many rows have broken each rule.

  [[nodiscard]] std::uint64_t rows() const {
    return counts[Label::kNew] - counts[Label::kDeleted] - reset_rows;
  }

  static void fields(auto& self, auto& field) {
    field(1, self.counts);
    field(2, self.first_seq);
    field(3, self.last_seq);
    field(4, self.scan);
    field(5, self.scans_begun);
    field(6, self.rows_before_scan);
    field(7, self.held_deletes);
    field(8, self.missed_rows);
    field(9, self.reset_rows);
    field(10, self.scanned_as);
    field(11, self.is_complete);
    field(12, self.held_rows);
    field(13, self.violations);
  }
};

// Every schema version and table of one source. Any thread may call.
class Catalog {
 public:
  explicit Catalog(Store& store);

  // Stores `schema` under a new id, durably. A `table_id` of 0 starts a new table. An interim
  // version is stored only once.
  SchemaPtr add(Schema schema);

  // Lasts as long as the catalog.
  [[nodiscard]] const Schema& schema(SchemaId id) const;
  // Null if there is no such version.
  [[nodiscard]] SchemaPtr find(SchemaId id) const;
  // Grows with every newest version and every change by set_retired().
  [[nodiscard]] std::uint64_t version() const;
  // The last version under this name, or null.
  [[nodiscard]] SchemaPtr newest(const TableName& name) const;
  // The last version under each name.
  [[nodiscard]] std::vector<SchemaPtr> newest() const;

  [[nodiscard]] TableState table(TableId id) const;
  [[nodiscard]] DeleteGuard& delete_guard() { return delete_guard_; }
  [[nodiscard]] const DeleteGuard& delete_guard() const { return delete_guard_; }

  // A retired table has left the configuration or the source. Its rows stay, in case it comes back.
  void set_retired(TableId id, bool retired);
  [[nodiscard]] bool is_retired(TableId id) const;

 private:
  friend class Checkpoint;
  static void stage(Store::Batch& batch, TableId id, const TableState& state);
  void publish(const std::map<TableId, TableState>& states);
  SchemaPtr remember(Schema schema);

  Store& store_;
  mutable std::mutex mutex_;
  std::vector<SchemaPtr> schemas_;  // Ids count from 1.
  std::map<TableName, SchemaPtr> newest_;
  std::map<TableId, TableState> tables_;
  std::uint64_t version_ = 0;
  DeleteGuard delete_guard_;
};

}  // namespace tailrace::stream
