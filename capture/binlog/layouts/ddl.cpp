#include "capture/binlog/layouts/ddl.h"

#include <algorithm>

#include "base/text.h"
#include "capture/binlog/query_event.h"
#include "db/mysql/words.h"

namespace tailrace::capture::binlog {
namespace {

// The server has accepted the statement, so this only has to find its way through it.
class DdlParser {
 public:
  DdlParser(std::string_view sql, std::string_view database, bool is_mariadb)
      : words_(sql), database_(database), is_mariadb_(is_mariadb) {}

  std::vector<Ddl> parse() {
    if (words_.take({"set"}) && words_.take({"statement"})) skip_past("for");
    if (words_.take({"alter"})) {
      alter();
    } else if (words_.take({"create"})) {
      create();
    } else if (words_.take({"drop"})) {
      drop();
    } else if (words_.take({"rename"})) {
      rename();
    } else if (words_.take({"truncate", "optimize", "repair"})) {
      words_.take({"table", "tables"});
      each_table(Ddl::Action::kAlter);
    }
    return std::move(result_);
  }

 private:
  TableName table() {
    std::string first = words_.next();
    if (!words_.take({"."})) return {std::string(database_), std::move(first)};
    return {std::move(first), words_.next()};
  }

  void each_table(Ddl::Action action) {
    do {
      result_.push_back({.action = action, .table = table()});
    } while (words_.take({","}));
  }

  [[nodiscard]] bool comes(std::initializer_list<std::string_view> choices) const {
    return db::mysql::Words(words_).take(choices);
  }

  [[nodiscard]] bool comes_pair(std::string_view first,
                                std::initializer_list<std::string_view> second) const {
    db::mysql::Words ahead = words_;
    return ahead.take({first}) && ahead.take(second);
  }

  [[nodiscard]] bool is_at_clause_end() const { return words_.done() || comes({",", ")"}); }

  // Takes one word, or all that is in parentheses.
  void skip() {
    int depth = 0;
    do {
      if (comes({"("})) ++depth;
      if (comes({")"})) --depth;
      words_.next();
    } while (depth > 0 && !words_.done());
  }

  void skip_clause() {
    while (!is_at_clause_end()) skip();
  }

  void skip_past(std::string_view word) {
    while (!words_.done() && !words_.take({word})) skip();
  }

  void skip_wait() {
    if (words_.take({"wait"})) words_.next();
    words_.take({"nowait"});
  }

  bool takes_condition() {
    if (!words_.take({"if"})) return false;
    words_.take({"not"});
    return words_.take({"exists"});
  }

  [[nodiscard]] bool comes_other_than_column() const {
    return comes({"index", "key", "primary", "unique", "fulltext", "spatial", "foreign", "check",
                  "constraint", "partition"}) ||
           comes_pair("period", {"for", "if"}) || comes_pair("system", {"versioning"}) ||
           comes_pair("vector", {"index", "key", "("});
  }

  // A collation that names no character set leaves it as it is.
  bool takes_charset(std::optional<std::string>& charset) {
    const bool is_collation = words_.take({"collate"});
    if (!is_collation && !words_.take({"charset"})) {
      if (!comes_pair("character", {"set"}) && !comes_pair("char", {"set"})) return false;
      words_.next();
      words_.next();
    }
    words_.take({"="});
    if (std::string named = charset_named(words_.next()); !is_collation || !named.empty())
      charset = std::move(named);
    return true;
  }

  void read_labels(ColumnLayout& column) {
    words_.take({"("});
    do {
      is_understood_ = is_understood_ && words_.is_quoted();
      std::string& label = column.labels.emplace_back(words_.next());
      label.erase(label.find_last_not_of(' ') + 1);
    } while (words_.take({","}));
    is_understood_ = words_.take({")"}) && is_understood_;
  }

  ColumnLayout read_type() {
    const bool is_national = words_.take({"national"});
    ColumnLayout column = column_of_type(lower_case(words_.next()), is_mariadb_);
    if (is_national) column.charset = "utf8mb3";
    if (column.type == ColumnType::kChar && words_.take({"varying", "varchar"}))
      column.type = ColumnType::kVarchar;
    if (column.type == ColumnType::kEnum || column.type == ColumnType::kSet) read_labels(column);
    is_understood_ = is_understood_ && column.type;
    return column;
  }

  void read_attribute(ColumnClause& clause, std::optional<std::string>& charset) {
    if (words_.take({"unsigned", "zerofill"})) {
      clause.column.is_unsigned = true;
    } else if (words_.take({"ascii"})) {
      charset = "latin1";
    } else if (words_.take({"unicode"})) {
      charset = "ucs2";
    } else if (words_.take({"byte"})) {
      charset = "binary";
    } else if (words_.take({"first"})) {
      clause.is_first = true;
    } else if (words_.take({"after"})) {
      clause.after = words_.next();
    } else if (!takes_charset(charset)) {
      words_.take({"default", "references"});  // What follows these is no attribute.
      skip();
    }
  }

  void read_column(ColumnClause clause, Ddl& ddl) {
    std::string name = words_.next();
    clause.column = read_type();
    clause.column.name = std::move(name);
    if (clause.old_name.empty()) clause.old_name = clause.column.name;
    std::optional<std::string> charset;
    while (!is_at_clause_end()) read_attribute(clause, charset);
    if (charset && clause.column.has_charset()) clause.column.charset = *charset;
    ddl.clauses.push_back(std::move(clause));
  }

  // It starts behind the opening parenthesis.
  void read_column_list(bool is_conditional, Ddl& ddl) {
    do {
      if (!comes_other_than_column()) read_column({.is_conditional = is_conditional}, ddl);
      skip_clause();
    } while (words_.take({","}));
    is_understood_ = words_.take({")"}) && is_understood_;
  }

  void read_options(Ddl& ddl) {
    while (!is_at_clause_end()) {
      if (comes({"select"})) is_understood_ = false;
      if (!takes_charset(ddl.charset)) skip();
    }
  }

  ColumnClause begin_clause(ColumnClause::Action action) {
    words_.take({"column"});
    return {.action = action, .is_conditional = takes_condition()};
  }

  void read_addition(Ddl& ddl) {
    if (comes_other_than_column()) return;
    ColumnClause clause = begin_clause(ColumnClause::Action::kAdd);
    if (words_.take({"("})) {
      read_column_list(clause.is_conditional, ddl);
    } else {
      read_column(std::move(clause), ddl);
    }
  }

  void read_renaming(Ddl& ddl, std::optional<TableName>& new_name) {
    if (comes({"column"})) {
      ColumnClause& clause = ddl.clauses.emplace_back(begin_clause(ColumnClause::Action::kRename));
      clause.old_name = words_.next();
      words_.take({"to"});
      clause.column.name = words_.next();
    } else if (!comes({"index", "key"})) {
      words_.take({"to", "as", "="});
      new_name = table();
    }
  }

  void read_clause(Ddl& ddl, std::optional<TableName>& new_name) {
    using enum ColumnClause::Action;
    if (words_.take({"add"})) {
      read_addition(ddl);
    } else if (words_.take({"drop"})) {
      if (!comes_other_than_column()) {
        ddl.clauses.push_back(begin_clause(kDrop));
        ddl.clauses.back().old_name = words_.next();
      }
    } else if (words_.take({"modify"})) {
      read_column(begin_clause(kChange), ddl);
    } else if (words_.take({"change"})) {
      ColumnClause clause = begin_clause(kChange);
      clause.old_name = words_.next();
      read_column(std::move(clause), ddl);
    } else if (words_.take({"rename"})) {
      read_renaming(ddl, new_name);
    } else if (words_.take({"convert"})) {
      if (words_.take({"to"})) takes_charset(ddl.converted_to);
    } else if (!comes({"alter", "order"})) {
      read_options(ddl);
    }
    skip_clause();
  }

  void finish(Ddl ddl) {
    if (!is_understood_ || !words_.done()) ddl = {.action = Ddl::Action::kForget, .table = ddl.table};
    result_.push_back(std::move(ddl));
  }

  void alter() {
    while (words_.take({"online", "ignore"})) {
    }
    if (!words_.take({"table"})) return;
    takes_condition();
    Ddl ddl{.table = table()};
    skip_wait();
    std::optional<TableName> new_name;
    do {
      read_clause(ddl, new_name);
    } while (words_.take({","}));
    const TableName name = ddl.table;
    finish(std::move(ddl));
    if (new_name) result_.push_back({.action = Ddl::Action::kRename, .table = *new_name, .from = name});
  }

  bool takes_index() {
    words_.take({"unique", "fulltext", "spatial", "vector"});
    if (!words_.take({"index"})) return false;
    skip_past("on");
    result_.push_back({.table = table()});
    return true;
  }

  void create() {
    if (words_.take({"or"})) words_.take({"replace"});
    if (takes_index() || !words_.take({"table"})) return;
    const bool is_conditional = takes_condition();
    Ddl ddl{.action = Ddl::Action::kCreate, .table = table(), .is_conditional = is_conditional};
    const bool has_list = words_.take({"("});
    if (words_.take({"like"})) {
      ddl.action = Ddl::Action::kCopy;
      ddl.from = table();
      words_.take({")"});
    } else if (has_list) {
      read_column_list(false, ddl);
      do {
        read_options(ddl);
      } while (words_.take({","}));
    }
    finish(std::move(ddl));
  }

  void drop() {
    if (takes_index()) return;
    if (words_.take({"database", "schema"})) {
      takes_condition();
      result_.push_back({.action = Ddl::Action::kForget, .table = {.space = words_.next()}});
    } else if (words_.take({"table", "tables"})) {
      takes_condition();
      each_table(Ddl::Action::kForget);
    }
  }

  void rename() {
    if (!words_.take({"table", "tables"})) return;
    // The log does not say which of the tables were there.
    const bool is_conditional = takes_condition();
    do {
      const TableName from = table();
      skip_wait();
      words_.take({"to"});
      if (is_conditional) result_.push_back({.action = Ddl::Action::kForget, .table = from});
      result_.push_back({.action = Ddl::Action::kRename, .table = table(), .from = from});
    } while (words_.take({","}));
  }

  db::mysql::Words words_;
  std::string_view database_;
  bool is_mariadb_;
  bool is_understood_ = true;
  std::vector<Ddl> result_;
};

void forget_all_of(std::vector<Ddl>& parts) {
  std::vector<Ddl> forgotten;
  for (const Ddl& part : parts) {
    forgotten.push_back({.action = Ddl::Action::kForget, .table = part.table});
    if (part.action == Ddl::Action::kRename)
      forgotten.push_back({.action = Ddl::Action::kForget, .table = part.from});
  }
  parts = std::move(forgotten);
}

}  // namespace

bool Ddl::concerns(const TableName& name) const {
  return name == table || name == from || (table.table.empty() && table.space == name.space);
}

std::vector<Ddl> parse_ddl(std::string_view sql, std::string_view database, bool is_mariadb) {
  std::vector<Ddl> parts = DdlParser(sql, database, is_mariadb).parse();
  // What a backslash means depends on the session's sql_mode. In a remark or a default it is harmless, unless
  // it stands before a quote.
  const auto has_labels = [](const Ddl& part) {
    return std::ranges::any_of(part.clauses,
                               [](const ColumnClause& clause) { return !clause.column.labels.empty(); });
  };
  const auto has = [&](std::string_view text) { return sql.find(text) != std::string_view::npos; };
  if (!parts.empty() && (has("\\'") || has("\\\"") || (has("\\") && std::ranges::any_of(parts, has_labels))))
    forget_all_of(parts);
  return parts;
}

std::vector<Ddl> ddl_of(const LogEvent& query_event, bool is_mariadb) {
  const QueryEvent query = QueryEvent::parse(query_event);
  std::vector<Ddl> parts = parse_ddl(query.sql, query.database, is_mariadb);
  if (parts.empty()) return parts;
  const QueryEvent::Session session = query.session();
  const bool is_ascii =
      std::ranges::all_of(query.sql, [](char each) { return static_cast<std::uint8_t>(each) < 0x80; });
  if (session.alters_nothing_yet) {
    parts = {{.table = parts.front().table}};
  } else if (query.has_failed || query_event.uses_temporary_table() || (!is_ascii && !session.writes_utf8)) {
    forget_all_of(parts);
  }
  // The server counts whole seconds, and may stamp the table just after it has logged the statement.
  for (Ddl& part : parts) part.ended_at = query.ended_at + 1;
  return parts;
}

}  // namespace tailrace::capture::binlog
