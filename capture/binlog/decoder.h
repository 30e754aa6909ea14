#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "capture/binlog/ancestor.h"
#include "capture/binlog/gtid.h"
#include "capture/binlog/rows.h"
#include "capture/binlog/statement.h"
#include "db/mysql/log_position.h"

namespace tailrace::capture::binlog {

// Turns the events of the log into reports, whole transactions at a time.
//
// What it cannot tell from an event, it leaves to a scan. An event that it does not know throws.
class Decoder {
 public:
  // The one whose log it is.
  struct Server {
    bool is_mariadb = false;
    std::function<TableName(const TableName&)> resolve;  // To the name that the server stores.
    Charset::Query query;
    Migrations* migrations = nullptr;  // Without it, only rows that fit a table's plan are reported.
    LayoutHistory* layouts = nullptr;  // Without it, only rows whose columns the log names are.
  };

  // `source` names it in warnings.
  Decoder(std::string source, Server server, Transaction::Parts parts, Prepared& prepared);

  // Takes up the list of followed tables's present tables.
  void watch();

  // `at` is where the event begins.
  void decode(const LogEvent& event, const db::mysql::FilePosition& at);
  [[nodiscard]] bool in_transaction() const { return opening_.has_value(); }
  // The transaction that the last event ended, if any.
  std::optional<Gtid> take_ended() { return std::exchange(ended_, std::nullopt); }
  // Of the last transaction that began.
  [[nodiscard]] Instant last_time() const { return transaction_.time(); }
  [[nodiscard]] NameHistory& names() { return names_; }
  // Takes back what it has of the open transaction. It is of no further use.
  void withdraw() { transaction_.withdraw(); }

 private:
  // Each is null unless the table is of that use.
  struct Mapped {
    RowDecoder* decoder = nullptr;
    Ancestor* ancestor = nullptr;
  };

  void on_event(const LogEvent& event, const db::mysql::FilePosition& at);
  void open(Opening opening, const db::mysql::FilePosition& at);
  void on_table_map(const LogEvent& event, const db::mysql::FilePosition& at);
  void on_rows(const RowsEvent& event);
  void on_query(const LogEvent& event, const db::mysql::FilePosition& at);
  void on_statement(const Statement& statement, const LogEvent& event);
  void on_table_statement(const Statement& statement, const LogEvent& event);
  void on_prepare(const LogEvent& event);
  void rescan_all(const std::string& reason);
  void drop_cut_transaction();
  void commit();
  void close();
  Opening& opening();
  void warn_once(const std::string& message);

  std::string source_;
  Server server_;
  const FollowedTables& followed_;
  Prepared& prepared_;
  Transaction transaction_;
  Charsets charsets_;
  LoggedTypes types_;
  NameHistory names_;
  std::map<std::string, RowDecoder, std::less<>> tables_;   // By their names as a table map spells them.
  std::map<std::string, Ancestor, std::less<>> ancestors_;  // Likewise.
  std::set<std::string> warned_;

  std::optional<Opening> opening_;
  std::optional<Gtid> ended_;
  std::string xid_;
  std::map<std::uint64_t, Mapped> mapped_;  // In this transaction.
};

}  // namespace tailrace::capture::binlog
