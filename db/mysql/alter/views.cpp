// A view here finds its columns by their names. It follows a new type by itself, but not a new name.

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "db/mysql/alter/sql_text.h"
#include "db/mysql/database.h"

namespace tailrace::db::mysql {
namespace {

// A view's CREATE statement, and the names by which it calls one table.
class ViewText {
 public:
  ViewText(Mysql& database, const TableName& view, const TableName& table)
      : view_(view), sql_(database.query("SHOW CREATE VIEW " + database.quote_table(view))[0][1]) {
    const std::vector<NamePath> paths = name_paths(sql_);
    for (std::size_t at = 0; at < paths.size(); ++at) {
      const NamePath& path = paths[at];
      if (std::string_view(sql_).substr(0, path.begin).ends_with(") ")) others_.insert(path.names.back());
      if (!names_table(path)) continue;
      const bool has_alias =
          at + 1 < paths.size() && paths[at + 1].begin == path.end + 1 && sql_[path.end] == ' ';
      const TableName named{path.names.size() > 1 ? path.names[0] : "", path.names.back()};
      (database.resolve(named) == table ? ours_ : others_)
          .insert(paths[has_alias ? at + 1 : at].names.back());
    }
  }

  [[nodiscard]] const TableName& name() const { return view_; }
  [[nodiscard]] const std::string& sql() const { return sql_; }

  [[nodiscard]] bool reads(const NamePath& path, const std::string& column) const {
    return path.names.size() > 1 && ours_.contains(path.names[path.names.size() - 2]) && !names_table(path) &&
           lower_case(path.names.back()) == lower_case(column);
  }

  // Whether the path's table could be another one with the same alias.
  [[nodiscard]] bool is_ambiguous(const NamePath& path) const {
    return others_.contains(path.names[path.names.size() - 2]);
  }

 private:
  [[nodiscard]] bool names_table(const NamePath& path) const {
    std::string_view before = std::string_view(sql_).substr(0, path.begin);
    before = before.substr(0, before.find_last_not_of(" (") + 1);
    const std::string word = lower_case(before.substr(before.find_last_of(" )`") + 1));
    return (word == "from" && !is_in_function(path)) || word == "join" || word == "straight_join";
  }

  // As in extract(year from `t`.`day`), where a column follows the word.
  [[nodiscard]] bool is_in_function(const NamePath& path) const {
    int depth = 0;
    for (std::size_t at = path.begin; at-- > 0;) {
      if (sql_[at] == ')') ++depth;
      if (sql_[at] != '(' || depth-- > 0) continue;
      const std::string_view before = std::string_view(sql_).substr(0, at);
      return before.ends_with("extract") || before.ends_with("trim");
    }
    return false;
  }

  TableName view_;
  std::string sql_;
  std::set<std::string> ours_;
  std::set<std::string> others_;
};

// The catalog shows a view's text only to a user with SHOW VIEW.
std::vector<ViewText> views_of(Mysql& database, const TableInfo& table) {
  std::vector<ViewText> views;
  for (const auto& row :
       database.query(fmt::format("SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.VIEWS WHERE "
                                  "LOCATE({}, VIEW_DEFINITION) ORDER BY 1, 2",
                                  database.literal(database.quote_table(table.name))))) {
    try {
      views.emplace_back(database, TableName{row[0], row[1]}, table.name);
    } catch (const Error& error) {  // It is broken already, or not ours to see.
      if (error.fault() == Fault::kTransient) throw;
    }
  }
  return views;
}

std::string following(const ViewText& view, const Alteration& change, bool& is_ambiguous) {
  return with_names(view.sql(), [&](const NamePath& path) {
    for (const auto& [from, to] : change.renamed) {
      if (!view.reads(path, from)) continue;
      is_ambiguous = is_ambiguous || view.is_ambiguous(path);
      return change.successor(from);
    }
    return path.names.back();
  });
}

// Empty if we may replace the view as it is, with its definer.
std::string missing_right(Mysql& database, const ViewText& view) {
  const Grants granted = database.grants();
  if (!granted.has("CREATE VIEW", view.name()) || !granted.has("DROP", view.name()))
    return "the user in the url lacks CREATE VIEW or DROP on it";
  const std::vector<NamePath> paths = name_paths(view.sql());
  const bool is_definer =
      database.query("SELECT CURRENT_USER()")[0][0] == paths.at(0).names[0] + "@" + paths.at(1).names[0];
  const auto has = [&](const char* privilege) { return granted.has(privilege); };
  return is_definer ||
                 std::ranges::any_of(std::array{"SUPER", "SET USER", "SET_USER_ID", "SET_ANY_DEFINER"}, has)
             ? ""
             : "the user in the url is not its definer";
}

}  // namespace

std::vector<std::string> Mysql::view_updates(const TableInfo& table, const Alteration& change) {
  constexpr std::string_view kCreate = "CREATE";
  std::vector<std::string> updates;
  if (change.renamed.empty()) return updates;
  for (const ViewText& view : views_of(*this, table)) {
    bool is_ambiguous = false;
    const std::string sql = following(view, change, is_ambiguous);
    if (sql == view.sql()) continue;
    const std::string obstacle =
        is_ambiguous ? "it has one alias for two tables" : missing_right(*this, view);
    if (!obstacle.empty())
      throw cannot_follow("view " + view.name().text(), obstacle, "DROP VIEW " + quote_table(view.name()),
                          sql);
    updates.push_back("CREATE OR REPLACE" + sql.substr(kCreate.size()));
  }
  return updates;
}

std::vector<std::string> Mysql::views_on(const TableInfo& table, const std::string& column) {
  std::vector<std::string> names;
  for (const ViewText& view : views_of(*this, table)) {
    if (std::ranges::any_of(name_paths(view.sql()),
                            [&](const NamePath& path) { return view.reads(path, column); }))
      names.push_back(view.name().text());
  }
  return names;
}

}  // namespace tailrace::db::mysql
