#include "capture/wal/generated/toasted_inputs.h"

#include "base/text.h"
#include "model/row.h"

namespace tailrace::capture::wal {
namespace {

// Past this, the rest of the transaction reads from the source.
constexpr std::size_t kMostRememberedBytes = std::size_t{64} << 20U;

std::string place_of_input(const Table& table, std::string_view key, const std::string& column) {
  std::string place;
  put_fixed(place, table.schema->table_id);
  put_string(place, column);
  return place.append(key);
}

// A value that is stored out of line is never NULL, and has a type that we keep as its text or its bytes.
OwnedCell toasted_cell(std::string_view row, std::size_t position) {
  std::vector<std::string_view> cells;
  split_row(row, cells);
  const Value value = RowReader(cells.at(position)).next();
  if (!holds_bytes(value.kind)) return {};
  return {Cell::Form::kText,
          value.kind == Kind::kBytes ? "\\x" + to_hex(value.bytes) : std::string(value.bytes)};
}

}  // namespace

void ToastedInputs::remember(const Table& table, std::string_view key, const std::string& column,
                             const Cell& cell) {
  constexpr std::size_t kBytesPerEntry = 150;
  if (bytes_ > kMostRememberedBytes) return;
  bytes_ += kBytesPerEntry + (cell.has_data() ? cell.data.size() : 0);
  recent_[place_of_input(table, key, column)] =
      cell.has_data() ? OwnedCell{cell.form, std::string(cell.data)} : OwnedCell();
}

OwnedCell ToastedInputs::held(const Table& table, std::string_view key, const std::string& column) {
  if (bytes_ > kMostRememberedBytes) return {};
  const auto found = recent_.find(place_of_input(table, key, column));
  return found == recent_.end() ? indexed(table, key, column) : found->second;
}

OwnedCell ToastedInputs::indexed(const Table& table, std::string_view key, const std::string& column) {
  const Column* const copy = copy_in(*table.stored, column);
  if (copy == nullptr) return {};
  if (!index_)
    index_ = std::make_unique<PreviousRows>(context_.stream, context_.builder.consumer(), no_reports_, false);
  std::string reported_key;
  if (table.plan.transform) table.plan.transform->put_reported_key(reported_key, key);
  return toasted_cell(index_->find(*table.stored, table.plan.transform ? reported_key : key),
                      static_cast<std::size_t>(copy - table.stored->columns.data()));
}

OwnedCell ToastedInputs::read(const Table& table, std::string_view key, const std::string& column,
                              db::postgres::Xid xid) {
  const db::TableInfo& info = table.plan.info;
  OwnedCell cell;
  if (info.column(column) == nullptr) return cell;
  std::vector<std::string> names = table.schema->key_names();
  names.push_back(column);
  Schema schema = info.schema_of(names);
  schema.key.pop_back();
  context_.database.await_visible(std::to_string(xid));
  const std::optional<Error> error = survive(context_.database, [&] {
    context_.database.reader(info, schema)->read_keys({&key, 1}, [&](std::string_view row) {
      cell = toasted_cell(row, schema.key.size());
      return false;
    });
    confirm_hiding(context_.database, table.plan);
  });
  return error ? OwnedCell() : cell;
}

void ToastedInputs::forget() {
  if (bytes_ > 0) recent_.clear();
  bytes_ = 0;
  index_.reset();
}

}  // namespace tailrace::capture::wal
