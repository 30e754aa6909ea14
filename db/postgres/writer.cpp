// Loads rows set-wise and in binary: COPY for new rows, and one array per column for the rest.

#include <fmt/core.h>

#include <algorithm>

#include "db/exact.h"
#include "db/postgres/database.h"
#include "db/postgres/encoder.h"
#include "db/postgres/types.h"
#include "model/row.h"
#include "model/text.h"

namespace tailrace::db::postgres {
namespace {

// Below this many rows, one upsert beats a faster statement that may need a second one.
constexpr std::size_t kFewRows = 200;

using Encoders = std::vector<Encoder>;

// A subquery `v` with the columns c0, c1, ... from the array parameters.
std::string unnested(const Encoders& encoders) {
  std::vector<std::string> columns;
  for (const Encoder& encoder : encoders) {
    columns.push_back(fmt::format("unnest(${}::{}[]){} AS c{}", columns.size() + 1,
                                  builtin_name(encoder.wire_type()),
                                  encoder.needs_cast() ? "::" + encoder.column().cast : "", columns.size()));
  }
  return fmt::format("(SELECT {}) v", join(columns));
}

std::vector<std::string> arrays(Encoders& encoders, std::span<const Change> changes,
                                std::string_view Change::* part) {
  std::vector<std::string> columns(encoders.size());
  for (std::size_t at = 0; at < encoders.size(); ++at) {
    // Dimensions, "may hold NULL", the element type, the length and the first index.
    for (const std::size_t field : {1UL, 1UL, std::size_t{encoders[at].wire_type()}, changes.size(), 1UL}) {
      put_fixed(columns[at], static_cast<std::uint32_t>(field));
    }
  }
  for (const Change& change : changes) {
    RowReader reader(change.*part);
    for (std::size_t at = 0; at < encoders.size(); ++at) encoders[at].put_field(columns[at], reader.next());
  }
  return columns;
}

// Whether two keys that we tell apart, such as 1.0 and 1.00, can be equal in this column.
bool has_loose_equality(const ColumnInfo& column) {
  const Kind kind = column.type.kind;
  if (kind == Kind::kDecimal || column.base_id == oid::kBpchar) return column.modifier < 0;
  return kind == Kind::kFloat32 || kind == Kind::kFloat64 || kind == Kind::kJson || kind == Kind::kOther;
}

// Whether the column may equate keys that the source tells apart, as citext or a collation may 'a' and 'A'.
bool may_fold(const ColumnInfo& column, const Type& origin) {
  if (column.type == origin && has_loose_equality(column)) return false;
  return column.type.kind == Kind::kText || column.type.kind == Kind::kOther;
}

std::string spelt_alike(const std::string& one, const std::string& other) {
  return fmt::format(R"({}::text COLLATE "C" = {}::text COLLATE "C")", one, other);
}

bool can_hold(Encoders& encoders, const Change& change) {
  try {
    arrays(encoders, {&change, 1}, &Change::key);
    return true;
  } catch (const Error&) {
    return false;
  }
}

class Writer final : public TableWriter {
 public:
  Writer(Postgres& database, const TableInfo& table, const Schema& schema)
      : connection_(database.connection()) {
    for (const Column& column : schema.columns)
      row_.emplace_back(*table.column(column.name), schema.engine == kEngine);
    std::vector<std::string> delete_matches;
    std::vector<std::string> update_matches;
    std::vector<std::string> same_as_row;
    std::vector<std::string> same_as_excluded;
    for (const std::size_t position : schema.key) {
      const ColumnInfo& column = row_[position].column();
      const std::string name = "t." + database.quote(column.name);
      update_matches.push_back(fmt::format("{} = v.c{}", name, position));
      delete_matches.push_back(fmt::format("{} = v.c{}", name, key_.size()));
      // A scan reports the new spelling of a key before it deletes the old one, which must not hit the new.
      if (has_loose_equality(column) && column.type == schema.columns[position].type) {
        delete_matches.push_back(
            fmt::format("{} = {}", printed(name), printed(fmt::format("v.c{}", key_.size()))));
      }
      const Type& type = schema.columns[position].type;
      if (may_fold(column, type)) {
        delete_matches.push_back(spelt_alike(name, fmt::format("v.c{}", key_.size())));
        same_as_row.push_back(spelt_alike(name, fmt::format("v.c{}", position)));
        same_as_excluded.push_back(spelt_alike(name, "excluded." + database.quote(column.name)));
      }
      if (mixes_kinds(schema, position)) row_[position].refuse_conversions();
      if (column.base_id == oid::kBpchar && !type.builtin.starts_with("character(") &&
          type.builtin != "bpchar")
        row_[position].refuse_padding();
      key_.push_back(row_[position]);
    }
    std::vector<std::string> names;
    std::vector<std::string> from_array;
    std::vector<std::string> from_conflict;
    for (std::size_t at = 0; at < row_.size(); ++at) {
      names.push_back(database.quote(row_[at].column().name));
      if (schema.is_key(at) && !has_loose_equality(row_[at].column())) continue;
      from_array.push_back(fmt::format("{} = v.c{}", names.back(), at));
      from_conflict.push_back(fmt::format("{0} = excluded.{0}", names.back()));
    }

    const std::string target = database.quote_table(table.name);
    delete_ = fmt::format("DELETE FROM {} t USING {} WHERE {}", target, unnested(key_),
                          join(delete_matches, " AND "));
    clear_ = "DELETE FROM " + target;
    delete_matches.emplace_back();
    stamp_ = fmt::format("UPDATE {} t SET {} = v.c{} FROM {} WHERE {}", target, names.back(),
                         names.size() - 1, unnested(row_), join(delete_matches, " AND "));
    upsert_ = fmt::format("INSERT INTO {} AS t ({}) OVERRIDING SYSTEM VALUE SELECT * FROM {}", target,
                          join(names), unnested(row_));
    if (!key_.empty()) {
      upsert_ += fmt::format(" ON CONFLICT ({}) DO {}", database.quote_all(schema.key_names()),
                             from_conflict.empty() ? "NOTHING" : "UPDATE SET " + join(from_conflict));
    }
    if (!same_as_row.empty()) {
      if (!from_conflict.empty()) upsert_ += " WHERE " + join(same_as_excluded, " AND ");
      find_folded_ = fmt::format("SELECT FROM {} t, {} WHERE {} AND NOT ({}) LIMIT 1", target, unnested(row_),
                                 join(update_matches, " AND "), join(same_as_row, " AND "));
      update_matches.push_back(join(same_as_row, " AND "));
    }
    if (!key_.empty() && !from_array.empty()) {
      update_ = fmt::format("UPDATE {} t SET {} FROM {} WHERE {}", target, join(from_array), unnested(row_),
                            join(update_matches, " AND "));
    }
    if (std::ranges::none_of(row_, &Encoder::needs_cast)) {
      copy_ = fmt::format("COPY {} ({}) FROM STDIN (FORMAT binary)", target, join(names));
    }
  }

  // After a TRUNCATE, a reader with an older snapshot would see the table empty.
  void clear() override { connection_.run(clear_); }

  void remove(std::span<const Change> changes) override {
    std::vector<std::string> columns;
    try {
      columns = arrays(key_, changes, &Change::key);
    } catch (const Error&) {  // A key that the table cannot hold has no row in it.
      std::vector<Change> held;
      std::ranges::copy_if(changes, std::back_inserter(held),
                           [&](const Change& each) { return can_hold(key_, each); });
      columns = arrays(key_, held, &Change::key);
    }
    connection_.run(delete_, columns, Format::kBinary);
  }

  void upsert(std::span<const Change> changes, bool probably_new) override {
    const bool many = changes.size() >= kFewRows;
    if (many && probably_new && !copy_.empty() && try_copy(changes)) return;
    const std::vector<std::string> columns = arrays(row_, changes, &Change::row);
    if (many && !probably_new && !update_.empty() &&
        connection_.run(update_, columns, Format::kBinary).changed_rows() == changes.size()) {
      return;
    }
    if (connection_.run(upsert_, columns, Format::kBinary).changed_rows() == changes.size() ||
        find_folded_.empty() || connection_.run(find_folded_, columns, Format::kBinary).rows() == 0) {
      return;
    }
    throw Error(Fault::kRejected, "the target's key takes this row for one under another key",
                "give its columns a type that tells the rows apart; nothing was skipped");
  }

  void stamp(std::span<const Change> changes, std::string_view condition) override {
    connection_.run(stamp_ + std::string(condition), arrays(row_, changes, &Change::row), Format::kBinary);
  }

  // The server does not say in which column a value failed to parse.
  std::string blame(const Change& change) override {
    RowReader reader(change.row.empty() ? change.key : change.row);
    for (const Encoder& encoder : change.row.empty() ? key_ : row_) {
      const Change cell{.row = reader.next_encoded()};
      Encoders one = {encoder};
      std::vector<std::string> parameter;
      try {
        parameter = arrays(one, {&cell, 1}, &Change::row);
        connection_.run(fmt::format("SELECT c0::{} IS NULL FROM {}", encoder.column().cast, unnested(one)),
                        parameter, Format::kBinary);
      } catch (const Error& error) {
        if (error.fault() != Fault::kRejected) throw;
        return parameter.empty() ? "" : encoder.column().name;
      }
    }
    return {};
  }

 private:
  // False if the server refused a row, as it does when the key is already there.
  bool try_copy(std::span<const Change> changes) {
    using namespace std::string_view_literals;
    std::string data("PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0"sv);
    for (const Change& change : changes) {
      put_fixed(data, static_cast<std::int16_t>(row_.size()));
      RowReader reader(change.row);
      for (Encoder& encoder : row_) encoder.put_field(data, reader.next());
    }
    put_fixed(data, std::int16_t{-1});
    try {
      connection_.copy_in("SAVEPOINT copy; " + copy_ + "; RELEASE copy", data);
      return true;
    } catch (const Error& error) {
      if (error.fault() != Fault::kRejected) throw;
      connection_.run("ROLLBACK TO copy; RELEASE copy");
      return false;
    }
  }

  Connection& connection_;
  Encoders row_;
  Encoders key_;
  std::string clear_;
  std::string delete_;
  std::string upsert_;
  std::string stamp_;        // Without its condition.
  std::string update_;       // Empty if there is nothing but the key.
  std::string find_folded_;  // Empty if the target cannot take one key for another.
  std::string copy_;         // Empty if a column needs a cast.
};

}  // namespace

std::unique_ptr<TableWriter> Postgres::writer(const TableInfo& table, const Schema& schema) {
  return std::make_unique<Writer>(*this, table, schema);
}

}  // namespace tailrace::db::postgres
