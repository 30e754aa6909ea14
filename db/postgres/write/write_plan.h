#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "db/postgres/database.h"
#include "db/postgres/write/parameters.h"
#include "db/postgres/write/table_facts.h"

namespace tailrace::db::postgres {

// The statements that load one schema into one table. In them the table is `t`, and their parameters are
// one binary array per column of the row, or of the key where that is said.
struct WritePlan {
  struct Deferred {
    std::string columns;
    std::string find_twin;
  };
  // For a column that the server converts from text. The statement takes only that column's array.
  struct Lossy {
    std::size_t position = 0;
    std::string find_loss;
  };
  // The parts of an UPDATE that sends and assigns only some positions of the row.
  struct Masking {
    std::string table;
    std::vector<std::string> assignments;  // By position. There are none if the table needs whole rows.
    std::vector<std::size_t> always_sent;  // Those that the condition reads.
    std::string condition;
  };

  Encoders row;
  Encoders key;
  bool lacks_arbiter = false;  // ON CONFLICT cannot use a key that is deferrable or WITHOUT OVERLAPS.
  bool may_collide = false;    // An index other than the key's can refuse a row because of another.
  bool copies_text = false;    // Binary COPY cannot take a column that the server has to cast from text.

  std::string clear;
  std::string remove;         // By key. A further condition may follow.
  std::string take;           // By key, with the place of each as v.n. A further condition must follow.
  std::string has_exact_key;  // The condition that spares a row which the table only equates with the key.
  std::string stamp;          // A further condition must follow.

  std::string copy;    // Empty if there is no arbiter.
  std::string insert;  // Fails for a key that is there.
  std::string upsert;  // Without an arbiter, it only inserts.
  std::string update;  // Empty if there is nothing but the key.
  std::string update_wide;
  Masking masking;

  std::string find_folded;  // Empty if a row under an equal key can always be updated.
  std::vector<Deferred> deferred;
  std::vector<Lossy> lossy;
};

[[nodiscard]] WritePlan plan_writes(Postgres& database, const TableInfo& table, const WriteFacts& facts,
                                    const Schema& schema);

}  // namespace tailrace::db::postgres
