#include "model/row_id.h"

#include "base/text.h"
#include "model/row.h"

namespace tailrace {
namespace {

// It is stored, and no digest of an expression equals it.
constexpr std::string_view kRowIdFormula = "row id";
constexpr std::size_t kRowHashBytes = 12;

// A column that is added without a default leaves every id as it was.
std::string_view without_last_nulls(std::string_view values) {
  std::size_t taken = 0;
  std::size_t kept = 0;
  for (RowReader reader(values); !reader.done();) {
    const std::string_view cell = reader.next_encoded();
    taken += cell.size();
    if (cell[0] != static_cast<char>(Kind::kNull)) kept = taken;
  }
  return values.substr(0, kept);
}

}  // namespace

Column row_id_column() {
  Column column{.name = std::string(kRowIdName),
                .type = standard_type(Kind::kBytes),
                .formula = std::string(kRowIdFormula)};
  column.type.is_computed = true;
  return column;
}

bool is_row_id(const Column& column) { return column.formula == kRowIdFormula; }

bool is_numbered(const Schema& version) {
  return !version.key.empty() && is_row_id(version.columns[version.key.back()]);
}

// The first column is often a number or a time that grows. It leads the id, so that recent rows lie together
// in the row index and in a target's index, however large those are.
void put_row_id(std::string& out, std::string_view values, bool is_held) {
  values = without_last_nulls(values);
  if (!values.empty() && holds_number(RowReader(values).next().kind)) {
    out += RowReader(values).next_encoded();
  } else {
    put_value(out, {});
  }
  out.append(fingerprint(values).data(), kRowHashBytes);
  out.back() = static_cast<char>(is_held ? out.back() | 1 : out.back() & ~1);
  put_fixed(out, RowNumber{0});
}

bool is_of_held_row(std::string_view key) { return (key[key.size() - sizeof(RowNumber) - 1] & 1) != 0; }

RowNumber row_number(std::string_view key) {
  return ByteReader(key.substr(key.size() - sizeof(RowNumber))).fixed<RowNumber>();
}

void set_row_number(std::string& key, RowNumber number) {
  store_fixed(&key[key.size() - sizeof(RowNumber)], number);
}

void set_row_number(const Schema& version, std::string& row, RowNumber number) {
  std::size_t end = row.size();
  if (version.key.back() + 1 < version.columns.size()) {
    end = 0;
    RowReader reader(row);
    for (std::size_t at = 0; at <= version.key.back(); ++at) end += reader.next_encoded().size();
  }
  store_fixed(&row[end - sizeof(RowNumber)], number);
}

}  // namespace tailrace
