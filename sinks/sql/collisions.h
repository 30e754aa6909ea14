#pragma once

#include <map>
#include <optional>
#include <string>

#include "db/waiting_rows.h"
#include "sinks/sql/write_steps.h"

namespace tailrace::sinks {

// Gets rows past the unique indexes of one target, which check each row although only the state at the commit
// has to be valid. Rows are written in key order, so one may want a value that another has yet to give up.
//
// Such a row waits until the commit, and is tried again. If that does not help, as in a swap, the rows that
// still wait are all deleted and then inserted, with the values of the target's own columns. Whatever is
// rejected then collides for good.
class Collisions {
 public:
  // The way of one version's rows into the target. It must outlast the transaction.
  struct Outlet {
    const Schema* version = nullptr;
    Schema rows;  // As they are written.
    std::unique_ptr<db::TableWriter> writer;
  };

  // A row that meets `is_past`, if that is not empty, yields to a key which the target takes for its own.
  Collisions(db::Database& database, db::TableInfo table, std::string is_past, std::stop_token stop);

  // As TableWriter::upsert, but rows that collide begin to wait.
  void upsert(const Outlet& outlet, WriteSteps::Changes changes, bool probably_new);
  // Every other change to the target must be made to these as well.
  [[nodiscard]] db::WaitingRows& waiting() { return waiting_; }
  // Since the last settle(). Unlike the rows that wait, this outlasts a step that is undone and run again.
  [[nodiscard]] bool has_had_waiting_rows() const { return !outlets_.empty(); }

  // Writes the rows that wait. Or returns the error that names one, and they wait on.
  [[nodiscard]] std::optional<Error> settle();

 private:
  void try_again(const Outlet& outlet);
  void take_out(const Outlet& outlet);
  std::optional<Error> put_back(const Outlet& outlet);
  [[nodiscard]] std::vector<db::ColumnInfo> own_columns(const Outlet& outlet) const;

  db::Database& database_;
  db::TableInfo table_;
  std::string is_past_;
  db::WaitingRows waiting_;
  std::map<SchemaId, const Outlet*> outlets_;  // Of the rows that have waited.
};

}  // namespace tailrace::sinks
