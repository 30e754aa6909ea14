#include "flows/sql/destination.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "flows/spill/sort_key.h"
#include "model/widening.h"

namespace tailrace::flows {
namespace {

std::string sort_key_of(Row row) {
  std::string key;
  for (const Value& value : row) put_sort_key(key, value);
  return key;
}

// Whether the database stores such a value in `column` as it is, or else refuses it.
bool goes_in_unchanged(const Relation::Column& value, const ValueType& type, const Type& column,
                       bool is_enforced) {
  if (type.kind != column.kind) return false;
  const bool has_size = column.length || (type.kind == Kind::kDecimal && column.precision);
  if (is_enforced && !column.is(TypeFamily::kPaddedText) && !column.has_labels() &&
      value.native.builtin == column.declared && has_size == (type.size > 0 && type.kind != Kind::kInt))
    return true;
  if (!value.is_exact || column.is(TypeFamily::kBits) || column.is(TypeFamily::kYear)) return false;
  if (type.kind == Kind::kText)
    return !is_enforced || (!column.is_user_defined && holds_all_of(column, standard_type(Kind::kText)));
  const ValueType room = transform::type_of_column(column, is_enforced);
  if (type.kind == Kind::kDecimal)
    return is_enforced && (!column.precision || (type.size > 0 && room.size > 0 && type.scale <= room.scale));
  constexpr int kMicrosDigits = 6;
  return type.kind == Kind::kInt ||
         (!column.length &&
          (column.is(TypeFamily::kFloat) ? !column.precision
                                         : column.precision.value_or(kMicrosDigits) == kMicrosDigits));
}

}  // namespace

Destination::Destination(const Setup& setup, Fields fields, std::size_t key_size, bool needs_unique_key)
    : options_(setup.options),
      session_(setup.session()),
      name_(session_.table_name(options_.text("table"))),
      fields_(std::move(fields)),
      key_size_(key_size),
      needs_unique_key_(needs_unique_key) {
  schema_.name = name_;
  for (const Field& field : fields_) {
    if (schema_.columns.size() < key_size) schema_.key.push_back(schema_.columns.size());
    schema_.columns.push_back({.name = field.name, .type = field.type.column_type()});
  }
  db::Database& database = session_.checking();
  std::optional<db::TableInfo> table = database.find_table(name_);
  if (table) {
    find_ancestors(database, table->name);
    fit(std::move(*table));
  } else if (options_.flag("create")) {
    database.ddl().types_for(schema_);
  } else if (!session_.runs_any_sql()) {
    std::vector<std::string> known;
    for (const db::ListedTable& each : database.list_tables())
      known.push_back(each.in_default_space ? each.name.table : each.name.text());
    throw options_.error("table", fmt::format(R"(there is no table "{}")", name_.text()),
                         "to have it made, write create = true; or " + config::suggest(name_.text(), known));
  }
  session_.add_writer(false);
}

void Destination::fit(db::TableInfo table) {
  for (std::size_t at = 0; at < fields_.size(); ++at) {
    const std::string& name = fields_[at].name;
    const auto is_alike = [&](const db::ColumnInfo& column) {
      return bare_name(column.name) == bare_name(name);
    };
    if (table.column(name) == nullptr && std::ranges::count_if(table.columns, is_alike) != 1)
      throw options_.error(
          "table", fmt::format(R"(table {} has no column "{}")", name_.text(), name),
          "drop or rename the field in a select step; " + config::suggest(name, table.column_names()));
    schema_.columns[at].name =
        table.column(name) != nullptr ? name : std::ranges::find_if(table.columns, is_alike)->name;
  }
  const std::vector<std::string> key = schema_.key_names();
  const auto is_that_key = [&](const db::UniqueKey& each) {
    return std::ranges::is_permutation(each.columns, key);
  };
  if (needs_unique_key_ && std::ranges::none_of(table.keys, is_that_key))
    throw options_.error("key", fmt::format("table {} has no unique index on ({})", name_.text(), join(key)),
                         "add one, or name its primary key");
  table_ = std::move(table);
}

void Destination::create(db::Database& database) {
  if (options_.flag("create") && !database.find_table(name_)) database.ddl().create_table(name_, schema_);
}

void Destination::open(db::Database& database) {
  const std::optional<db::TableInfo> table = database.find_table(name_);
  if (!table)
    throw options_.error("table", fmt::format(R"(there is no table "{}")", name_.text()),
                         "to have it made, write create = true");
  fit(*table);
  find_ancestors(database, table->name);
  writer_ = database.writing().writer(*table, schema_);
  probe_ = std::make_unique<Probe>(session_.dialect(), *table, schema_.column_names(), fields_, key_size_);
}

void Destination::find_ancestors(db::Database& database, const TableName& table) {
  identity_ = lower_case(table.text());
  ancestors_.clear();
  own_keys_.clear();
  for (std::vector<TableName> left = {table}; !left.empty();) {
    const TableName child = left.back();
    left.pop_back();
    for (const db::ForeignKey& key : database.foreign_keys(child)) {
      const std::string parent = lower_case(key.parent.text());
      if (child == table && parent == identity_) own_keys_.push_back(key);
      if (ancestors_.insert(parent).second && parent != identity_) left.push_back(key.parent);
    }
  }
}

// Where keys are checked row by row, a table that refers to itself can only be emptied from its leaves up.
void Destination::clear(db::Database& database) {
  if (!own_keys_.empty()) {
    if (!try_write(database, [&] { writer_->clear(); }, "flow_clear")) return;
    const std::string table = database.quote_table(name_);
    std::vector<std::string> is_leaf;
    for (const db::ForeignKey& key : own_keys_) {
      std::vector<std::string> is_set;
      is_set.reserve(key.columns.size());
      for (const std::string& column : key.columns) is_set.push_back(database.quote(column) + " IS NOT NULL");
      is_leaf.push_back(fmt::format(
          "(({}) IN (SELECT * FROM (SELECT DISTINCT {} FROM {} WHERE {}) p)) IS NOT TRUE",
          database.quote_all(key.referenced), database.quote_all(key.columns), table, join(is_set, " AND ")));
    }
    const std::string delete_leaves = fmt::format("DELETE FROM {} WHERE {}", table, join(is_leaf, " AND "));
    while (database.execute(delete_leaves) > 0) {
    }
  }
  writer_->clear();
}

std::string Destination::folded_key(std::string_view row) const {
  std::string folded;
  for (RowReader key(key_of(row)); !key.done();) {
    const Value value = key.next();
    const std::string bare = value.kind == Kind::kText ? bare_name(value.bytes) : "";
    put_sort_key(folded, value.kind == Kind::kText ? Value::text(bare) : value);
  }
  return folded;
}

// A batch's deletes are made first. One whose key is written again may cascade within the table, so it must
// not overtake the orders before it, which may have moved its children away.
std::size_t Destination::independent_count(std::span<const Order> orders) const {
  if (!refers_to_itself()) return orders.size();
  std::map<std::string_view, std::size_t> deleted;
  bool has_written = false;
  for (std::size_t at = 0; at < orders.size(); ++at) {
    const Order& order = orders[at];
    if (order.op == WriteOp::kDelete) {
      if (has_written) deleted.emplace(key_of(order.row), at);
    } else if (order.op != WriteOp::kNone) {
      if (const auto found = deleted.find(key_of(order.row)); found != deleted.end()) return found->second;
      has_written = true;
    }
  }
  return orders.size();
}

std::string_view Destination::key_of(std::string_view row) const {
  RowReader reader(row);
  std::size_t size = 0;
  for (std::size_t at = 0; at < key_size_; ++at) size += reader.next_encoded().size();
  return row.substr(0, size);
}

void Destination::carry_out(db::Database& database, std::span<Order> orders) {
  const auto last_clear = std::ranges::find(orders.rbegin(), orders.rend(), WriteOp::kClear, &Order::op);
  if (last_clear != orders.rend()) clear(database);
  orders = {last_clear.base(), orders.end()};
  std::vector<db::Change> inserted;
  for (const Order& order : orders) {
    if (order.op == WriteOp::kInsert) inserted.push_back({{}, order.row});
  }
  if (!inserted.empty()) {
    writer_->upsert(inserted, true);
    return;
  }
  while (!orders.empty()) {
    const std::size_t count = independent_count(orders);
    carry_out_by_key(database, orders.first(count));
    orders = orders.subspan(count);
  }
}

void Destination::look_up(db::Database& database, WriteResults& results) {
  std::vector<Value> values;
  bool has_other_spellings = false;
  const auto remember = [&](Row found) {
    const auto result = results.find(sort_key_of(found.first(key_size_)));
    if (result == results.end()) {
      has_other_spellings = has_other_spellings || !probe_->is_spelt_as_wanted(found);
      return;
    }
    if (result->second.is_removed) return;
    const bool is_same = found.size() == fields_.size() &&
                         sort_key_of(found) == sort_key_of(read_row(values, result->second.order->row));
    result->second.is_as_wanted = is_same && (result->second.is_as_wanted || !result->second.exists);
    result->second.exists = true;
  };
  const ResultReader::Refuse remember_key = [&](Row found, const BadValue&) {
    remember(found.first(key_size_));
  };
  for (const auto& [likeness, result] : results) {
    if (!result.is_removed) probe_->want(read_row(values, key_of(result.order->row)));
    if (probe_->is_full()) probe_->find(database, remember, remember_key);
  }
  probe_->find(database, remember, remember_key);
  // Only the table can tell which key such a row is under.
  for (auto& [likeness, result] : results) {
    if (!has_other_spellings || result.exists || result.is_removed) continue;
    probe_->want(read_row(values, key_of(result.order->row)));
    const auto adopt = [&, &own = result](Row found) {
      own.exists = true;
      own.respelt.clear();
      put_row(own.respelt, found.first(key_size_));
      own.respelt += own.order->row.substr(key_of(own.order->row).size());
    };
    probe_->find(database, adopt, [&](Row found, const BadValue&) { adopt(found); });
  }
}

void Destination::carry_out_by_key(db::Database& database, std::span<Order> orders) {
  WriteResults results;
  std::vector<Value> values;
  for (Order& order : orders) {
    if (order.op == WriteOp::kNone) continue;
    WriteResult& result = results[sort_key_of(read_row(values, key_of(order.row)))];
    if (result.order == nullptr || order.op != WriteOp::kInsertIfNew) result.order = &order;
    result.is_removed = result.is_removed || order.op == WriteOp::kDelete;
  }
  // A delete may cascade to rows that are looked up, so it comes before that.
  std::vector<db::Change> removed;
  for (const auto& [likeness, result] : results) {
    if (result.is_removed) removed.push_back({key_of(result.order->row)});
  }
  if (!removed.empty()) writer_->remove(removed);
  look_up(database, results);

  std::vector<db::Change> changed;
  std::vector<db::Change> added;
  bool only_updates = false;
  for (const auto& [likeness, result] : results) {
    const WriteOp op = result.order->op;
    const std::string_view row = result.respelt.empty() ? result.order->row : result.respelt;
    const db::Change change{key_of(row), row};
    only_updates = op == WriteOp::kUpdate;
    if (op != WriteOp::kDelete && result.exists && !result.is_as_wanted && op != WriteOp::kInsertIfNew)
      changed.push_back(change);
    if (op != WriteOp::kDelete && !result.exists && !only_updates) added.push_back(change);
  }
  for (Order& order : only_updates ? orders : std::span<Order>())
    order.is_missing = !results[sort_key_of(read_row(values, key_of(order.row)))].exists;
  if (!changed.empty()) writer_->update(changed);
  if (!added.empty()) writer_->upsert(added, true);
}

std::optional<std::string> Destination::insertion(const Relation& relation,
                                                  const Positions& positions) const {
  // A plain INSERT would let such a table drop or replace rows, where the writer refuses them.
  if (table_ && session_.checking().writing().resolves_conflicts(name_)) return std::nullopt;
  Relation chosen = relation;
  chosen.columns.clear();
  for (const std::size_t position : positions) {
    const std::size_t at = chosen.columns.size();
    const Relation::Column& value = chosen.columns.emplace_back(relation.columns[position]);
    const Kind kind = fields_[at].type.kind;
    const bool is_made_to_fit = value.is_exact && (session_.dialect().pushdown().standard_types ||
                                                   kind == Kind::kInt || kind == Kind::kText);
    if (table_ ? !goes_in_unchanged(value, fields_[at].type, table_->column(schema_.columns[at].name)->type,
                                    session_.enforces_types())
               : !is_made_to_fit || !options_.flag("create"))
      return std::nullopt;
  }
  const db::Database& database = session_.checking();
  return fmt::format("INSERT INTO {} ({}) {}{}", database.quote_table(name_),
                     database.quote_all(schema_.column_names()), session_.dialect().traits().overriding,
                     chosen.select());
}

}  // namespace tailrace::flows
