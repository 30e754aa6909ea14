#pragma once

#include <string>
#include <vector>

#include "db/database.h"
#include "sinks/modes/table_batch.h"
#include "sinks/sql/write_steps.h"

namespace tailrace::sinks {

// Some sources keep the text 'a' and the byte x'61' apart in one key column, and some applications put only
// text into a column that is declared for bytes. A target's column for bytes takes either, but with both, two
// rows could share a key. So it takes only the kind that came first, which the sink's metadata records.
class KeyKinds {
 public:
  // `rows` is what is written to `table`, and `ours` is its shard_condition().
  KeyKinds(Sink& sink, db::Database& database, const db::TableInfo& table, const Schema& rows,
           const std::string& ours);

  // Adds the step that rejects a key of the other kind. It must come before the batch's rows are written.
  void plan(const TableBatch& table_batch, db::TableWriter& writer, WriteSteps& steps);

 private:
  struct Guarded {
    std::size_t ordinal = 0;  // In the key.
    db::ColumnInfo column;
    std::string entry;
  };

  void admit(const Guarded& guarded, WriteSteps::Changes changes);

  Sink& sink_;
  db::Database& database_;
  std::string select_ours_;
  std::vector<Guarded> guarded_;
};

}  // namespace tailrace::sinks
