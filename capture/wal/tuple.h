#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "capture/schema/binding.h"
#include "db/postgres/printing/type_printer.h"

// The rows in pgoutput's messages, and their encoding as ours.
namespace tailrace::capture::wal {

struct Cell {
  // The letters are the protocol's, apart from the last.
  enum class Form : char {
    kNull = 'n',
    kUnchanged = 'u',  // It is stored out of line (TOAST), and the update has left it alone.
    kText = 't',
    kBinary = 'b',
    kUnknown = '?',  // It may have changed, and only the source has it.
  };

  Form form = Form::kNull;
  std::string_view data;

  [[nodiscard]] bool has_data() const { return form == Form::kText || form == Form::kBinary; }
  [[nodiscard]] bool is_known() const { return has_data() || form == Form::kNull; }
};
using Tuple = std::vector<Cell>;

// An insert, an update or a delete. It borrows the message.
struct RowChange {
  Tuple before;  // Empty if the message has none.
  Tuple after;   // Empty for a delete.
  bool has_whole_before = false;

  // `in` stands after the relation's id. An unchanged value is taken from the old row if that has it.
  void read(char operation, ByteReader in, std::size_t columns);
};

// These two throw NeedsText for a binary value that `printer` cannot print. It may be null for a stream of
// text.
//
// Replaces `key`. Returns false if the tuple does not tell it.
[[nodiscard]] bool encode_key(const Binding& binding, const Tuple& tuple, std::string& key,
                              db::postgres::TypePrinter* printer);

// Replaces `row`. Nothing if it is too large, or does not fit the binding's version.
[[nodiscard]] std::optional<ReportKind> encode_row(const Binding& binding, const Tuple& tuple,
                                                   std::string& row, db::postgres::TypePrinter* printer);

}  // namespace tailrace::capture::wal
