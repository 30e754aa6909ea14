#include "capture/wal/tuple.h"

#include "capture/wal/value_format.h"
#include "db/postgres/types.h"
#include "model/row.h"

namespace tailrace::capture::wal {
namespace {

void read_tuple(ByteReader& in, Tuple& tuple) {
  tuple.resize(in.fixed<std::uint16_t>());
  for (Cell& cell : tuple) {
    cell.form = static_cast<Cell::Form>(in.byte());
    if (cell.has_data()) {
      cell.data = in.take(in.fixed<std::uint32_t>());
    } else if (cell.form != Cell::Form::kNull && cell.form != Cell::Form::kUnchanged) {
      ByteReader::fail();
    }
  }
}

void put_printed(std::string& row, const db::ColumnInfo& column, std::string_view binary,
                 db::postgres::TypePrinter* printer) {
  static thread_local std::string text;
  text.clear();
  if (printer == nullptr) ByteReader::fail();
  if (!printer->print(text, column.base_id, binary)) throw NeedsText();
  db::postgres::put_from_text(row, column, text);
}

void put_cell(std::string& row, const db::ColumnInfo& column, const Cell& cell,
              db::postgres::TypePrinter* printer) {
  if (cell.form == Cell::Form::kBinary && column.type.kind == Kind::kOther) {
    put_printed(row, column, cell.data, printer);
  } else if (cell.form == Cell::Form::kBinary) {
    db::postgres::put_from_binary(row, column, cell.data);
  } else if (cell.form == Cell::Form::kText) {
    db::postgres::put_from_text(row, column, cell.data);
  } else {
    put_value(row, {.kind = cell.is_known() ? Kind::kNull : Kind::kUnchanged});
  }
}

}  // namespace

void RowChange::read(char operation, ByteReader in, std::size_t columns) {
  before.clear();
  after.clear();
  has_whole_before = false;
  while (!in.done()) {
    const std::uint8_t role = in.byte();
    has_whole_before = has_whole_before || role == 'O';
    Tuple& tuple = role == 'N' ? after : before;
    read_tuple(in, tuple);
    if (tuple.size() != columns) ByteReader::fail();
  }
  if (operation == 'D') after.clear();
  if ((operation == 'D' ? before : after).empty()) ByteReader::fail();
  if (before.empty()) return;
  for (std::size_t at = 0; at < after.size(); ++at) {
    // A NULL in the old row means only "not sent".
    if (after[at].form == Cell::Form::kUnchanged && before[at].has_data()) after[at] = before[at];
  }
}

bool encode_key(const Binding& binding, const Tuple& tuple, std::string& key,
                db::postgres::TypePrinter* printer) {
  key.clear();
  for (const std::size_t part : binding.schema->key) {
    const Binding::Input& input = binding.inputs[part];
    if (!input.position || !tuple[*input.position].has_data()) return false;
    put_cell(key, input.info, tuple[*input.position], printer);
  }
  return true;
}

std::optional<ReportKind> encode_row(const Binding& binding, const Tuple& tuple, std::string& row,
                                     db::postgres::TypePrinter* printer) {
  ReportKind kind = ReportKind::kRow;
  row.clear();
  for (const Binding::Input& input : binding.inputs) {
    const Cell cell = input.position ? tuple[*input.position] : Cell();
    if (cell.form == Cell::Form::kUnknown) kind = ReportKind::kVagueRow;
    if (cell.form == Cell::Form::kUnchanged && kind == ReportKind::kRow) kind = ReportKind::kPartialRow;
    put_cell(row, input.info, cell, printer);
  }
  const std::optional<ReportKind> adapted = binding.is_adapted ? binding.adapt(row, kind) : kind;
  return row.size() > kMostRowBytes ? std::nullopt : adapted;
}

}  // namespace tailrace::capture::wal
