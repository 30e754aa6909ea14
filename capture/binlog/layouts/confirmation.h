#pragma once

#include <functional>

#include "capture/binlog/layouts/catalog_reading.h"
#include "capture/binlog/layouts/ddl.h"

namespace tailrace::capture::binlog {

// Where and when a table map was logged.
struct MapOrigin {
  std::uint64_t table_id = 0;
  const db::mysql::FilePosition& at;
  std::int64_t seconds = 0;
};

// Gives the statements up to the present end of the log, or null if they cannot be read.
using ReadAhead = std::function<const DdlByPosition*()>;

// What the catalog says to the layout that the logged statements have led to. They need not be all that
// happened, since a session can keep its DDL out of the log.
struct Confirmation {
  enum class Verdict : std::uint8_t {
    kConfirmed,   // The catalog shows the layout.
    kConsistent,  // Later statements lead from the layout to what the catalog shows.
    kReplaced,    // The layout had gaps, and the one in `reading` has held since the table map.
    kNoTrace,     // The catalog has nothing that stems from the table any more.
    kRefuted,
  };

  Verdict verdict = Verdict::kRefuted;
  CatalogReading reading;

  static Confirmation of(const TableName& table, const Layout& layout, const MapOrigin& origin,
                         db::mysql::Mysql& database, const ReadAhead& read_ahead);
};

// With its names as the server stores them.
[[nodiscard]] Ddl resolved(Ddl ddl, const db::mysql::Mysql& database);

}  // namespace tailrace::capture::binlog
