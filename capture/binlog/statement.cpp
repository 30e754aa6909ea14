#include "capture/binlog/statement.h"

#include <algorithm>
#include <initializer_list>

#include "base/text.h"
#include "capture/binlog/query_event.h"
#include "db/mysql/words.h"

namespace tailrace::capture::binlog {
namespace {

using enum Statement::Effect;

class Parser {
 public:
  Parser(std::string_view sql, std::string_view database)
      : words_(sql), database_(database), has_backslash_(sql.find('\\') != std::string_view::npos) {}

  Statement parse() {
    if (words_.take({"set"})) {
      if (!words_.take({"statement"})) return {};
      while (!words_.done() && !words_.take({"for"})) words_.next();
    }
    if (words_.take({"begin"})) return {kBegin};
    if (words_.take({"commit"})) return {kCommit};
    if (words_.take({"savepoint"})) return {kSavepoint, lower_case(words_.next())};
    if (words_.take({"rollback"}))
      return words_.take({"to"}) ? Statement{kRollbackTo, lower_case(words_.next())} : Statement{kRollback};
    if (words_.take({"xa"})) return xa();
    if (words_.take({"truncate"})) {
      words_.take({"table"});
      return {.effect = kTruncate, .tables = {table()}};
    }
    if (words_.take({"alter"})) return alter();
    if (words_.take({"rename"})) return removal(kRename);
    if (words_.take({"drop", "repair"})) return removal(kRemove);
    if (words_.take({"create"})) return creation();
    if (words_.take({"analyze"}))
      return {words_.take({"table", "tables", "local", "no_write_to_binlog"}) ? kNone : kWrite};
    if (words_.done() ||
        words_.take({"flush", "grant", "install", "optimize", "release", "revoke", "uninstall"}))
      return {};
    return {writes_only_to_mysql() ? kNone : kWrite};
  }

 private:
  TableName table() {
    std::string first = words_.next();
    if (!words_.take({"."})) return {std::string(database_), std::move(first)};
    return {std::move(first), words_.next()};
  }

  void skip_condition() {
    if (words_.take({"if"})) words_.take({"exists"});
  }

  // The server spells the name itself, as X'..',X'..',N.
  Statement xa() {
    Statement statement{kXaStart};
    words_.take({"start"});
    if (words_.take({"end"})) statement.effect = kXaEnd;
    if (words_.take({"commit"})) statement.effect = kXaCommit;
    if (words_.take({"rollback"})) statement.effect = kXaRollback;
    while (!words_.done() && !words_.take({"one"})) statement.name += lower_case(words_.next());
    return statement;
  }

  Statement whole_database() {
    skip_condition();
    return {.effect = kRemove, .tables = {{.space = words_.next()}}};
  }

  // Hosted servers keep their own books in that database, by statements.
  bool writes_only_to_mysql() {
    const bool is_insert = words_.take({"insert", "replace"});
    if (is_insert ? !words_.take({"into"})
                  : !words_.take({"update"}) && !(words_.take({"delete"}) && words_.take({"from"})))
      return false;
    return table().space == "mysql" && (is_insert || words_.done() || words_.take({"set", "where"}));
  }

  Statement creation() {
    const bool replaces = words_.take({"or"}) && words_.take({"replace"});
    if (replaces && words_.take({"database", "schema"})) return whole_database();
    words_.take({"temporary"});
    if (!words_.take({"table"})) return {};
    Statement statement = replaces ? Statement{.effect = kRemove, .tables = {table()}} : Statement{};
    // Where its rows are logged, its query is not.
    for (; !words_.done(); words_.next()) {
      if (words_.take({"select"})) return {kWrite};
    }
    return statement;
  }

  Statement removal(Statement::Effect effect) {
    if (words_.take({"database", "schema"})) return whole_database();
    if (!words_.take({"table", "tables"})) return {};
    skip_condition();
    Statement statement{effect};
    while (!words_.done()) {
      if (!words_.take({",", "to"})) statement.tables.push_back(table());
    }
    return statement;
  }

  bool takes_constraint() {
    return words_.take({"index", "key", "unique", "fulltext", "spatial", "foreign", "check", "constraint"});
  }

  // These two return false, as their clauses are not harmless.
  bool takes_new_name(Statement& statement) {
    skip_condition();
    const std::string name = lower_case(words_.next());
    words_.take({"to"});
    statement.columns[name] = words_.next();
    return false;
  }

  bool takes_dropped(Statement& statement) {
    if (words_.take({"partition"})) {
      statement.empties_partition = true;
    } else if (!words_.take({"primary", "system", "period"})) {
      words_.take({"column"});
      skip_condition();
      statement.columns[lower_case(words_.next())] = "";
    }
    return false;
  }

  // Whether the clause that begins here leaves every column and row as it is.
  bool takes_harmless_clause(Statement& statement) {
    if (words_.take({"rename"})) {
      if (words_.take({"index", "key"})) return true;
      if (words_.take({"column"})) return takes_new_name(statement);
      words_.take({"to", "as", "="});
      statement.effect = kRename;
      statement.tables.push_back(table());
      return false;
    }
    if (words_.take({"change"})) {
      words_.take({"column"});
      return takes_new_name(statement);
    }
    if (words_.take({"add"})) return takes_constraint();
    if (words_.take({"drop"})) return takes_constraint() || takes_dropped(statement);
    if (words_.take({"truncate"})) statement.empties_partition = true;
    return words_.take({"alter", "algorithm", "lock", "comment", "auto_increment", "enable", "disable",
                        "analyze", "optimize"});
  }

  Statement alter() {
    words_.take({"online"});
    // IGNORE deletes the rows that a new index rejects. A backslash may or may not end a string.
    bool is_harmless = !words_.take({"ignore"}) && !has_backslash_;
    words_.take({"online"});
    if (!words_.take({"table"})) return {};
    skip_condition();
    Statement statement{.effect = kAlter, .tables = {table()}};
    is_harmless = takes_harmless_clause(statement) && is_harmless;
    for (int depth = 0; !words_.done();) {
      if (words_.take({"("})) {
        ++depth;
      } else if (words_.take({")"})) {
        --depth;
      } else if (depth == 0 && words_.take({","})) {
        is_harmless = takes_harmless_clause(statement) && is_harmless;
      } else if (words_.take({"delete", "update"})) {
        // From here on, a foreign key may change its rows.
        if (words_.take({"cascade", "set"})) is_harmless = false;
      } else if (words_.take({"table"})) {  // It trades rows with a partition.
        statement.tables.push_back(table());
      } else {
        words_.next();
      }
    }
    return is_harmless ? Statement{} : statement;
  }

  db::mysql::Words words_;
  std::string_view database_;
  bool has_backslash_;
};

bool resembles(const std::string& written, const std::string& stored) {
  const auto is_ascii = [](const std::string& text) {
    return std::ranges::all_of(text, [](char each) { return static_cast<std::uint8_t>(each) < 0x80; });
  };
  return is_ascii(written) ? lower_case(written) == lower_case(stored) : !is_ascii(stored);
}

}  // namespace

Statement Statement::parse(std::string_view sql, std::string_view database) {
  return Parser(sql, database).parse();
}

Statement Statement::of(const LogEvent& event) {
  const QueryEvent query = QueryEvent::parse(event);
  return query.sql == "BEGIN" ? Statement{kBegin} : parse(query.sql, query.database);
}

bool Statement::may_name(const TableName& table) const {
  return std::ranges::any_of(tables, [&](const TableName& named) {
    return resembles(named.space, table.space) &&
           (named.table.empty() || resembles(named.table, table.table));
  });
}

}  // namespace tailrace::capture::binlog
