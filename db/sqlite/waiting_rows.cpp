#include "db/waiting_rows.h"

#include "db/sqlite/database.h"
#include "model/row.h"

namespace tailrace::db {
namespace {

using sqlite::Statement;

constexpr std::size_t kWaitingBatchRows = 2000;
constexpr std::size_t kWaitingBatchBytes = std::size_t{4} << 20U;

Value blob(std::string_view bytes) { return Value::of(Kind::kBytes, bytes); }

}  // namespace

struct WaitingRows::Store {
  explicit Store(const std::stop_token& stop) : database("", Purpose::kTarget, stop) {}

  sqlite::Sqlite database;
};

WaitingRows::WaitingRows(std::stop_token stop) : stop_(std::move(stop)) {}

WaitingRows::~WaitingRows() = default;

bool WaitingRows::empty() const {
  return !store_ || store_->database.query("SELECT 1 FROM waiting LIMIT 1").empty();
}

void WaitingRows::add(SchemaId version, std::span<const Change> changes) {
  if (!store_) {
    store_ = std::make_unique<Store>(stop_);
    store_->database.execute(
        "PRAGMA journal_mode = OFF; BEGIN; CREATE TABLE waiting (k PRIMARY KEY, version, r, own)");
  }
  Statement insert(store_->database, "INSERT INTO waiting VALUES (?1, ?2, ?3, NULL)");
  insert.bind(2, Value::integer(version));
  for (const Change& change : changes) {
    insert.bind(1, blob(change.key));
    insert.bind(3, blob(change.row));
    insert.run();
  }
}

void WaitingRows::remove(std::span<const Change> changes) {
  if (empty()) return;
  Statement erase(store_->database, "DELETE FROM waiting WHERE k = ?1");
  for (const Change& change : changes) {
    erase.bind(1, blob(change.key));
    erase.run();
  }
}

void WaitingRows::clear() { store_.reset(); }

void WaitingRows::stamp(std::span<const Change> changes) {
  if (empty()) return;
  Statement find(store_->database, "SELECT k, r FROM waiting WHERE k >= ?1 ORDER BY k");
  Statement update(store_->database, "UPDATE waiting SET r = ?2 WHERE k = ?1");
  std::vector<std::string_view> cells;
  for (const Change& change : changes) {
    find.bind(1, blob(change.key));
    find.run([&] {
      if (!find.value(0).bytes.starts_with(change.key)) return false;
      const std::string_view row = find.value(1).bytes;
      split_row(row, cells);
      if (!RowReader(cells.back()).next().is_null()) return true;
      std::string stamped(row.substr(0, row.size() - cells.back().size()));
      stamped += change.row.substr(change.key.size());
      update.bind(1, find.value(0));
      update.bind(2, blob(stamped));
      update.run();
      return true;
    });
  }
}

void WaitingRows::save_own(std::span<const Row> rows) {
  Statement update(store_->database, "UPDATE waiting SET own = ?2 WHERE k = ?1");
  for (const Row& row : rows) {
    update.bind(1, blob(row.key));
    update.bind(2, row.own ? blob(*row.own) : Value());
    update.run();
  }
}

void WaitingRows::each_batch(SchemaId version, const std::function<void(std::span<Row>)>& visit) {
  if (empty()) return;
  Statement next(store_->database, "SELECT k, r, own FROM waiting WHERE k > ?1 AND version = ?2 ORDER BY k");
  next.bind(1, blob({}));
  next.bind(2, Value::integer(version));
  while (true) {
    std::vector<Row> rows;
    std::size_t bytes = 0;
    next.run([&] {
      const Value own = next.value(2);
      rows.push_back({std::string(next.value(0).bytes), std::string(next.value(1).bytes),
                      own.is_null() ? std::nullopt : std::optional(std::string(own.bytes))});
      bytes += rows.back().row.size() + own.bytes.size();
      return rows.size() < kWaitingBatchRows && bytes < kWaitingBatchBytes;
    });
    if (rows.empty()) return;
    next.bind(1, blob(rows.back().key));
    visit(rows);
  }
}

}  // namespace tailrace::db
