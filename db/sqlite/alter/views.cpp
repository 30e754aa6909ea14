#include "db/sqlite/alter/views.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "db/sqlite/tokens.h"

namespace tailrace::db::sqlite {
namespace {

struct Lexeme {
  std::string text;
  std::size_t end = 0;  // In the statement.
};

bool is_in_word(char each) {
  const auto byte = static_cast<unsigned char>(each);
  return std::isalnum(byte) != 0 || each == '_' || each == '$' || byte >= 0x80;
}

// Words, quoted runs and single marks, in lower case.
std::vector<Lexeme> lexemes_of(std::string_view sql) {
  std::vector<Lexeme> all;
  std::size_t at = 0;
  while (at < sql.size()) {
    std::string_view rest = sql.substr(at);
    const std::string token = lower_case(take_token(rest));
    const bool touches = !all.empty() && all.back().end == at;
    const char before = touches ? all.back().text.back() : ' ';
    const bool goes_on =
        (is_in_word(before) && is_in_word(token[0])) || (token.size() > 1 && before == token[0]);
    at = sql.size() - rest.size();
    if (token == " ") continue;
    (goes_on ? all.back() : all.emplace_back()).text += token;
    all.back().end = at;
  }
  return all;
}

bool spells(const std::string& lexeme, const std::string& column) {
  const std::string name = lower_case(column);
  return lexeme == name || lexeme == enclose(name, '"') || lexeme == enclose(name, '`') ||
         lexeme == "[" + name + "]";
}

// Whether the name at `at`, with its table's name before it, is all of an item in a list.
bool stands_alone(const std::vector<Lexeme>& all, std::size_t at) {
  if (at + 1 == all.size() || (all[at + 1].text != "," && all[at + 1].text != "from")) return false;
  while (at > 2 && all[at - 1].text == ".") at -= 2;
  const std::string& before = all[at - 1].text;
  return before == "," || before == "select" || before == "distinct" || before == "all";
}

std::string with_aliases(const std::string& sql, const std::string& column) {
  const std::vector<Lexeme> all = lexemes_of(sql);
  std::vector<bool> selects = {false};  // For each open parenthesis: whether a SELECT's list has begun in it.
  std::string out;
  std::size_t done = 0;
  for (std::size_t at = 1; at < all.size(); ++at) {
    const std::string& text = all[at].text;
    if (text == "(") selects.push_back(false);
    if (text == ")" && selects.size() > 1) selects.pop_back();
    if (text == "select" || (text == "from" && all[at - 1].text != "distinct"))
      selects.back() = text == "select";
    if (!selects.back() || !spells(text, column) || !stands_alone(all, at)) continue;
    out += sql.substr(done, all[at].end - done) + " AS " + enclose(column, '"');
    done = all[at].end;
  }
  return out + sql.substr(done);
}

// Makes each of these objects again, if `edit` changes its text.
void edit_objects(Sqlite& database, std::string_view types,
                  const std::function<std::string(const std::string&)>& edit) {
  for (const auto& row : database.query(fmt::format(
           "SELECT type, name, sql FROM sqlite_master WHERE type IN ({}) AND sql NOT NULL ORDER BY type DESC",
           types))) {
    const std::string sql = edit(row[2]);
    if (sql == row[2]) continue;
    const TextRows triggers = database.query(fmt::format(
        "SELECT sql FROM sqlite_master WHERE type = 'trigger' AND {} AND tbl_name = {} COLLATE NOCASE",
        row[0] == "view", database.literal(row[1])));
    database.execute(fmt::format("DROP {} {}; {}", row[0], database.quote(row[1]), sql));
    for (const auto& trigger : triggers) database.execute(trigger[0]);
  }
}

struct ColumnWatch {
  std::string table;
  std::string column;
  std::string view;
  bool is_read = false;
};

int watch_reads(void* data, int action, const char* table, const char* column, const char* /*database*/,
                const char* view) {
  ColumnWatch& watch = *static_cast<ColumnWatch*>(data);
  if (action == SQLITE_READ && column != nullptr && view != nullptr && watch.table == table &&
      watch.column == column && watch.view == view)
    watch.is_read = true;
  return SQLITE_OK;
}

}  // namespace

void keep_view_columns(Sqlite& database, const std::string& column) {
  edit_objects(database, "'view'", [&](const std::string& sql) { return with_aliases(sql, column); });
}

void rename_under_views(Sqlite& database, const std::string& renames) {
  try {
    database.execute(renames);
  } catch (const Error&) {
    const std::string said = sqlite3_errmsg(database.handle());
    for (const auto& row : database.query("SELECT name, sql FROM sqlite_master WHERE type = 'view'")) {
      const std::string start = "error in view " + row[0];
      if (said.starts_with(start + ":") || said.starts_with(start + " after rename:"))
        throw cannot_follow("view " + row[0], said.substr(said.find(':', start.size()) + 2),
                            "DROP VIEW " + database.quote(row[0]), row[1]);
    }
    throw;
  }
}

std::string redirected(const Sqlite& database, std::string sql, const Alteration& change) {
  for (const Move& move : change.moved) {
    const std::string to = database.quote(move.to);
    for (const std::string& from : {database.quote(move.parked), move.parked}) {
      for (std::size_t at = sql.find(from); at != std::string::npos; at = sql.find(from, at + to.size()))
        sql.replace(at, from.size(), to);
    }
  }
  return sql;
}

void redirect_all(Sqlite& database, const Alteration& change) {
  if (change.moved.empty()) return;
  edit_objects(database, "'view', 'index', 'trigger'",
               [&](const std::string& sql) { return redirected(database, sql, change); });
}

// SQLite tells an authorizer of each column that a statement reads, and in which view. One that has the
// column only through a star does not name it.
std::vector<std::string> Sqlite::views_on(const TableInfo& table, const std::string& column) {
  std::vector<std::string> names;
  for (const auto& row : query("SELECT name, sql FROM sqlite_master WHERE type = 'view' ORDER BY name")) {
    if (std::ranges::none_of(lexemes_of(row[1]),
                             [&](const Lexeme& each) { return spells(each.text, column); }))
      continue;
    ColumnWatch watch{table.name.table, column, row[0]};
    sqlite3_stmt* statement = nullptr;
    sqlite3_set_authorizer(handle(), watch_reads, &watch);
    sqlite3_prepare_v2(handle(), ("SELECT * FROM " + quote(row[0])).c_str(), -1, &statement, nullptr);
    sqlite3_finalize(statement);
    sqlite3_set_authorizer(handle(), nullptr, nullptr);
    if (watch.is_read) names.push_back(row[0]);
  }
  return names;
}

}  // namespace tailrace::db::sqlite
