#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "capture/binlog/log_event.h"
#include "capture/binlog/logged_columns.h"
#include "capture/binlog/name_history.h"
#include "capture/binlog/transaction.h"
#include "capture/binlog/values/converter.h"
#include "capture/binlog/values/logged_types.h"
#include "capture/schema/migrations.h"

namespace tailrace::capture::binlog {

// The frame of an event that holds rows.
struct RowsEvent {
  enum class Operation : std::uint8_t { kInsert, kUpdate, kDelete };

  Operation operation = Operation::kInsert;
  bool is_compressed = false;
  bool has_json_edits = false;
  std::uint64_t table_id = 0;
  std::uint64_t columns = 0;
  std::string_view in_before;  // A bit for each column that the images have.
  std::string_view in_after;
  std::string_view rows;

  // Nothing for an event of another type.
  static std::optional<RowsEvent> parse(const LogEvent& event);
};

// A session may log only some columns, and for JSON only its edits.
enum class Form : std::uint8_t { kLeftOut, kNull, kValue, kEdits };
struct Cell {
  Form form = Form::kLeftOut;
  std::string_view stored;
};
using Image = std::vector<Cell>;

// One logged row, as it is stored.
struct RowImages {
  Image before;
  Image after;

  // Takes the images that the event's operation has. Unless `in` is at its end, it moves on.
  void read(ByteReader& in, const RowsEvent& event, const std::vector<LoggedColumn>& columns);
};

// Reports the logged rows of one table, with the columns that it had at their time.
class RowDecoder {
 public:
  enum class Result : std::uint8_t { kReported, kUnnamedColumns, kOtherColumns, kNoKey };

  // It borrows all of these.
  struct Server {
    bool is_mariadb;
    Charsets& charsets;
    LoggedTypes& types;
    const NameHistory& names;
    Migrations* migrations;
    LayoutHistory* layouts;
  };

  RowDecoder(Table& table, Server server)
      : table_(table), server_(server), columns_(table.plan.name, server.is_mariadb, server.layouts) {}

  [[nodiscard]] Table& table() const { return table_; }
  // A statement has altered the table, so the catalog is read before its next rows.
  void expect_migration() { is_altered_ = true; }
  // Takes the part of a table map that follows the name. It may give the table a newer plan.
  void describe(std::string_view description, const MapOrigin& origin);
  // Stops at the first row that it cannot report.
  Result decode(const RowsEvent& event, Transaction& transaction);

 private:
  // Where a column of the schema stands in the images.
  struct Source {
    std::size_t position = 0;
    bool is_generated = false;
    bool may_be_reset = false;           // By a REPLACE or an upsert, which does not log that.
    std::optional<Converter> converter;  // None if the column did not exist.
  };

  void find_unique_positions();
  void set_binding(std::optional<Binding> binding);
  std::optional<Binding> bind(const db::mysql::FilePosition& at);
  bool encode_key(const Image& image, std::string& key);
  [[nodiscard]] bool may_be_upsert() const;
  std::optional<ReportKind> encode_row(Image& image, bool is_update, std::string& row);
  Result report_without_key(RowsEvent::Operation operation, Transaction& transaction);
  Result report(RowsEvent::Operation operation, Transaction& transaction);

  Table& table_;
  Server server_;
  bool is_altered_ = false;
  db::mysql::FilePosition described_at_;
  Result fit_ = Result::kUnnamedColumns;
  LoggedColumns columns_;
  Binding binding_;
  std::vector<Source> sources_;
  std::vector<std::size_t> unique_positions_;  // Of the logged columns that are in a unique index.

  RowImages images_;
  std::string key_;
  std::string old_key_;
  std::string row_;
};

}  // namespace tailrace::capture::binlog
