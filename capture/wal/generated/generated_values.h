#pragma once

#include <deque>
#include <functional>
#include <map>
#include <vector>

#include "capture/wal/generated/calculator.h"
#include "capture/wal/generated/toasted_inputs.h"
#include "capture/wal/relation.h"
#include "capture/wal/replication_stream.h"

namespace tailrace::capture::wal {

// Gives logged rows the values of their generated columns. PostgreSQL logs none before version 18, and
// never a virtual one.
class GeneratedValues {
 public:
  // The frames that have arrived after the one that is being decoded.
  using ReadAhead = std::function<const std::deque<KeptFrame>&()>;

  GeneratedValues(const Context& context, db::postgres::TypePrinter& printer, ReadAhead read_ahead)
      : context_(context), printer_(printer), read_ahead_(std::move(read_ahead)), toasted_(context) {}

  // Comes each time that the relation has been bound.
  void prepare(const Relation& relation, bool is_binary);

  // Appends a cell for each of the relation's computed columns to both tuples. The cells last until the next
  // call. It reads ahead, so `change` must not borrow the stream's message.
  void append(const Relation& relation, Table& table, const Binding& binding, db::postgres::Xid xid,
              RowChange& change);

  // Comes once all rows so far have left the batch builder.
  void end_batch() { toasted_.forget(); }

 private:
  struct Row {
    Table& table;
    db::postgres::Xid xid;
    std::string key;
    std::string old_key;  // The same, unless the row has moved.
  };

  void visit_upcoming(const Relation& relation, const std::function<bool(const Tuple&)>& visit) const;
  OwnedCell new_value(Calculator& calculator, const Row& row, const Tuple& logged,
                      const Calculator::Upcoming& upcoming);
  OwnedCell computed(Calculator& calculator, Table& table, const Tuple& tuple,
                     const Calculator::Upcoming& upcoming);
  void remember_inputs(const ComputedColumn& column, const Row& row, const Tuple& logged);

  const Context& context_;
  db::postgres::TypePrinter& printer_;
  ReadAhead read_ahead_;
  ToastedInputs toasted_;
  std::map<std::uint32_t, std::vector<Calculator>> calculators_;  // By relation.
  std::vector<OwnedCell> old_values_;
  std::vector<OwnedCell> new_values_;
};

}  // namespace tailrace::capture::wal
