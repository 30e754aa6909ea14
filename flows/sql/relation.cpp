#include "flows/sql/relation.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "flows/sql/statement.h"
#include "transform/expression/expression.h"

namespace tailrace::flows {
namespace {

bool is_exact(const db::Dialect& dialect, const Type& type) {
  if (!dialect.pushdown().exact_kinds.contains(type.kind)) return false;
  if (type.kind == Kind::kInt) return !type.is(TypeFamily::kBits) && !type.is(TypeFamily::kYear);
  return type.kind != Kind::kText ||
         (!type.is(TypeFamily::kPaddedText) && !type.has_labels() && !type.is_user_defined);
}

Schema schema_for(const db::TableInfo& table, const std::vector<std::string>& columns) {
  Schema schema = table.schema_of(columns);
  schema.key.clear();
  return schema;
}

// SQLite gives an expression no type, so the first rows decide.
Kind guess_kind(Session& session, const db::TableInfo& table, const std::string& column) {
  constexpr std::uint64_t kSampledRows = 100;
  std::set<Kind> kinds;
  session.reading()
      .reader(table, schema_for(table, {column}))
      ->read_first(kSampledRows, fmt::format("WHERE t.{} IS NOT NULL", session.dialect().quote(column)),
                   [&](std::string_view row) {
                     kinds.insert(RowReader(row).next().kind);
                     return true;
                   });
  if (kinds.contains(Kind::kFloat64)) kinds.erase(Kind::kInt);
  return kinds.size() == 1 ? *kinds.begin() : Kind::kText;
}

}  // namespace

db::TableInfo table_of(const Setup& setup) {
  Session& session = setup.session();
  const std::string name = setup.options.text("table");
  if (std::optional<db::TableInfo> table = session.reading().find_table(session.table_name(name)))
    return std::move(*table);
  std::vector<std::string> known;
  for (const db::ListedTable& each : session.reading().list_tables())
    known.push_back(each.in_default_space ? each.name.table : each.name.text());
  throw setup.options.error("table", fmt::format(R"(there is no table "{}")", name),
                            config::suggest(name, known));
}

Relation Relation::of(const Setup& setup) {
  Session& session = setup.session();
  if (setup.either("table", "sql")) return of(setup, session, table_of(setup));
  return of(setup, session,
            session.describe(Statement(setup.definition, "sql", session.dialect(), false).text()));
}

Relation Relation::of(const Setup& setup, Session& session, const db::TableInfo& source) {
  Relation made{.session = &session,
                .source = session.reading().from(source),
                .is_source_ordered = db::may_be_ordered(source.query)};
  if (source.kind == db::TableKind::kTable) made.tables = {source.name.table};
  if (source.kind == db::TableKind::kView && source.query.empty()) made.is_source_ordered = true;
  db::Dialect::Expected expected;
  const Fields given = setup.declared("types");
  for (const db::ColumnInfo& column : source.columns) {
    Field field{column.name, transform::type_of_column(column.type, session.enforces_types())};
    const std::optional<std::size_t> other = find_field(given, column.name);
    if (other) field = given[*other];
    if (!other && column.type.declared.empty())
      field.type = transform::type_of_column({guess_kind(session, source, column.name)}, false);
    made.fields.push_back(field);
    const bool is_alike = !other && is_exact(session.dialect(), column.type) &&
                          (field.type.kind != Kind::kText || session.has_utf8());
    made.columns.push_back(
        {"t." + session.dialect().quote(column.name), is_alike, other ? Type() : column.type});
    if (is_alike) expected.emplace_back(made.columns.back().sql, field.type.kind);
  }
  if (const std::string condition = session.dialect().has_misfit(expected); !condition.empty())
    made.misfits = fmt::format("SELECT 1 FROM {} t WHERE {}", made.source, condition);
  for (const Field& field : given) {
    if (source.column(field.name) == nullptr)
      throw setup.options.error("types",
                                fmt::format(R"(types names "{}", but there is no such column)", field.name),
                                config::suggest(field.name, source.column_names()));
  }
  return made;
}

std::string Relation::select() const {
  std::vector<std::string> list;
  list.reserve(columns.size());
  for (const Column& each : columns) list.push_back(fmt::format("{} AS c{}", each.sql, list.size()));
  return fmt::format("SELECT {} FROM {} t{}{}{}{}", join(list), source, conditions.empty() ? "" : " WHERE ",
                     join(conditions, " AND "), order.empty() ? "" : " ORDER BY ", join(order));
}

void Relation::become(const std::string& query) {
  source = "(" + query + ")";
  conditions.clear();
  order.clear();
  is_source_ordered = false;
  for (std::size_t at = 0; at < columns.size(); ++at) columns[at].sql = fmt::format("t.c{}", at);
}

std::string Relation::sortable(const Column& of, Kind kind) const {
  if (!of.is_exact || (kind == Kind::kText && !session->dialect().pushdown().sorts_text)) return {};
  return kind == Kind::kText ? session->dialect().bytewise(of.sql) : of.sql;
}

bool Relation::add_order(std::size_t position, bool descends, bool nulls_first) {
  const std::string sql = sortable(columns[position], fields[position].type.kind);
  // A constant would be taken for the number of a column.
  if (sql.find("t.") == std::string::npos || sql.find('\'') != std::string::npos) return false;
  order.push_back(
      fmt::format("({} IS {}NULL), {}{}", sql, nulls_first ? "NOT " : "", sql, descends ? " DESC" : ""));
  return true;
}

bool Relation::is_full() const {
  constexpr std::size_t kLongEnough = 20'000;
  constexpr int kDeepEnough = 12;  // SQLite's parser has a small stack.
  const std::string sql = select();
  int depth = 0;
  return sql.size() > kLongEnough || std::ranges::any_of(sql, [&](char each) {
           depth += static_cast<int>(each == '(') - static_cast<int>(each == ')');
           return depth > kDeepEnough;
         });
}

ResultReader::ResultReader(db::Database& database, const db::TableInfo& table,
                           const std::vector<std::string>& columns, Fields fields)
    : fields_(std::move(fields)), reader_(database.reader(table, schema_for(table, columns))) {
  for (const std::string& name : columns) {
    const Type& type = table.column(name)->type;
    const bool is_plain = type.kind != Kind::kFloat32 && !type.is(TypeFamily::kPaddedText);
    adjustments_.push_back(is_plain ? nullptr : transform::read_column(adjustments_.size(), type, true).run);
  }
}

void ResultReader::read(std::string_view clauses, const std::function<void(Row)>& visit,
                        const Refuse& refuse) {
  Frame frame;
  std::vector<Value> values(fields_.size());
  reader_->read_where(clauses, [&](std::string_view encoded) {
    frame.next_row();
    read_row(frame.slots, encoded);
    try {
      for (std::size_t at = 0; at < values.size(); ++at) {
        const ValueType& type = fields_[at].type;
        Value& value = values[at] = adjustments_[at] ? adjustments_[at](frame) : frame.slots[at];
        const bool is_sized = type.size > 0 && type != kCountType;
        if (!value.is_null() && (value.kind != type.kind || is_sized))
          value = convert(value, fields_[at], frame);
      }
    } catch (const BadValue& failure) {
      if (!refuse)
        throw Error(Fault::kOperatorAction, failure.what(),
                    R"(give it another type: types = { NAME = "text" })");
      refuse(frame.slots, failure);
      return true;
    }
    visit(values);
    return true;
  });
}

}  // namespace tailrace::flows
