#pragma once

#include <map>
#include <memory>
#include <optional>

#include "flows/sql/probe.h"

namespace tailrace::flows {

enum class WriteOp : std::uint8_t { kNone, kInsert, kUpdate, kUpsert, kInsertIfNew, kDelete, kClear };

// A table that a step writes to. Its rows have the key first, and then the other written fields.
class Destination {
 public:
  struct Order {
    WriteOp op = WriteOp::kNone;
    std::string_view row;
    bool is_missing = false;  // Set for an update that has found no row.
  };

  // Throws if the table is there and does not fit the fields.
  Destination(const Setup& setup, Fields fields, std::size_t key_size, bool needs_unique_key);

  // If it is missing, and the option says so.
  void create(db::Database& database);
  void open(db::Database& database);
  // As if one after another, but set-wise. A row that is as wanted is not written. Throws Fault::kRejected.
  void carry_out(db::Database& database, std::span<Order> orders);
  // Deletes all rows. Throws Fault::kRejected.
  void clear(db::Database& database);

  // These are known once it is open. They tell tables apart whatever their spelling.
  [[nodiscard]] const std::string& identity() const { return identity_; }
  // The tables that it refers to, also through others.
  [[nodiscard]] const std::set<std::string>& ancestors() const { return ancestors_; }
  [[nodiscard]] bool refers_to_itself() const { return ancestors_.contains(identity_); }
  // The same for all keys of rows that the table may take for one, and for some others.
  [[nodiscard]] std::string folded_key(std::string_view row) const;

  // The statement that inserts these columns of `relation`, or nothing if it might store other values.
  [[nodiscard]] std::optional<std::string> insertion(const Relation& relation,
                                                     const Positions& positions) const;
  [[nodiscard]] const TableName& name() const { return name_; }
  [[nodiscard]] bool holds_other_tables() const { return table_ && table_->kind != db::TableKind::kTable; }

 private:
  // What becomes of one key in a batch.
  struct WriteResult {
    Order* order = nullptr;   // The one that counts.
    bool is_removed = false;  // By that one, or before it.
    bool exists = false;
    bool is_as_wanted = false;
    std::string respelt;  // The row with the key as the table has it, if that differs.
  };
  using WriteResults = std::map<std::string, WriteResult>;

  void look_up(db::Database& database, WriteResults& results);
  void fit(db::TableInfo table);
  void find_ancestors(db::Database& database, const TableName& table);
  [[nodiscard]] std::size_t independent_count(std::span<const Order> orders) const;
  void carry_out_by_key(db::Database& database, std::span<Order> orders);
  [[nodiscard]] std::string_view key_of(std::string_view row) const;

  const config::Options& options_;
  Session& session_;
  TableName name_;
  Fields fields_;
  std::size_t key_size_;
  bool needs_unique_key_;
  Schema schema_;
  std::optional<db::TableInfo> table_;
  std::string identity_;
  std::set<std::string> ancestors_;
  std::vector<db::ForeignKey> own_keys_;  // From the table to itself.
  std::unique_ptr<db::TableWriter> writer_;
  std::unique_ptr<Probe> probe_;
};

}  // namespace tailrace::flows
