#include "capture/hiding/former_tables.h"

#include <algorithm>

#include "model/row.h"
#include "stream/index/snapshot.h"

namespace tailrace::capture {
namespace {

// The row's values by column name, without its key and those that are NULL, withheld or derived.
std::map<std::string, std::string> telling_values(const stream::Catalog& catalog,
                                                  const stream::Entry& entry) {
  std::map<std::string, std::string> values;
  if (entry.row().empty()) return values;
  const Schema& version = catalog.schema(entry.schema);
  std::vector<std::string_view> cells;
  split_row(entry.row(), cells);
  for (std::size_t at = 0; at < cells.size(); ++at) {
    const Column& column = version.columns[at];
    if (!version.is_key(at) && column.formula.empty() && !RowReader(cells[at]).next().is_null())
      values[column.name] = cells[at];
  }
  return values;
}

// Whether most of the first rows that `former` had at its end are in `table`, with the same values.
bool has_rows_of(const stream::Stream& stream, TableId table, TableId former) {
  constexpr std::size_t kSampleRows = 100;
  const stream::Snapshot snapshot(stream);
  std::vector<std::string> keys;
  std::vector<std::map<std::string, std::string>> rows;
  snapshot.index().each(former, {}, [&](std::string_view key, const stream::Entry& entry) {
    keys.emplace_back(key);
    rows.push_back(telling_values(stream.catalog(), entry));
    return keys.size() < kSampleRows;
  });
  std::size_t alike = 0;
  const auto compare = [&](std::size_t at, const stream::Entry& entry) {
    std::size_t equal = 0;
    for (const auto& [name, value] : telling_values(stream.catalog(), entry)) {
      const auto old = rows[at].find(name);
      if (old == rows[at].end()) continue;
      if (old->second != value) return true;
      ++equal;
    }
    if (equal > 0) ++alike;
    return true;
  };
  if (!keys.empty())
    snapshot.index().find(table, std::vector<std::string_view>(keys.begin(), keys.end()), compare);
  return 2 * alike > keys.size();
}

// Whether one table had no event after the first of the other, and most of its columns are in that.
bool may_precede(const stream::Catalog& catalog, const Schema& former, const Schema& first) {
  const Seq began = catalog.table(first.table_id).first_seq;
  const auto shared = std::ranges::count_if(former.columns, [&](const Column& column) {
    return std::ranges::count(first.columns, column.name, &Column::name) > 0;
  });
  return (began == 0 || catalog.table(former.table_id).last_seq < began) &&
         2 * shared > std::ssize(former.columns);
}

}  // namespace

std::vector<FormerTable> former_tables(const stream::Stream& stream, const TableName& table) {
  const stream::Catalog& catalog = stream.catalog();
  const Schema& first = catalog.schema(catalog.newest(table)->table_id);
  std::vector<FormerTable> found;
  for (const SchemaPtr& former : catalog.newest()) {
    if (former->table_id >= first.table_id || !catalog.is_retired(former->table_id)) continue;
    if (former->source_id != 0 && first.source_id != 0) {
      if (former->source_id == first.source_id) found.push_back({former, true});
    } else if (may_precede(catalog, *former, first)) {
      found.push_back({former, has_rows_of(stream, first.table_id, former->table_id)});
    }
  }
  return found;
}

}  // namespace tailrace::capture
