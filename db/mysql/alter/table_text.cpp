#include "db/mysql/alter/table_text.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "db/mysql/alter/sql_text.h"

namespace tailrace::db::mysql {
namespace {

bool names_any(std::string_view sql, const std::set<std::string>& columns) {
  return std::ranges::any_of(name_paths(sql),
                             [&](const NamePath& path) { return columns.contains(path.names.back()); });
}

// Only a string has a prefix in an index, and one of unlimited length must have it. A unique index gets none
// from us, as that would make it stricter.
std::string with_fitting_prefixes(const std::string& parts, const std::map<std::string, std::string>& types,
                                  bool may_shorten) {
  constexpr std::string_view kPrefix = "(191)";
  std::string out;
  std::size_t done = 0;
  for (const NamePath& path : name_paths(parts)) {
    const auto type = types.find(path.names.back());
    if (type == types.end()) continue;
    out += parts.substr(done, path.end - done);
    done = path.end;
    const bool has_prefix = parts[path.end] == '(';
    if (!is_unbounded(type->second) && has_prefix) done = parts.find(')', path.end) + 1;
    if (is_unbounded(type->second) && !has_prefix && may_shorten) out += kPrefix;
  }
  return out + parts.substr(done);
}

// A quoted name may have line breaks of its own.
std::vector<std::string_view> lines_of(std::string_view sql) {
  std::vector<std::string_view> lines;
  std::size_t start = 0;
  char quote = 0;
  for (std::size_t at = 0; at < sql.size(); ++at) {
    const char each = sql[at];
    if (quote == '\'' && each == '\\') {
      ++at;
    } else if (quote != 0) {
      if (each == quote) quote = 0;
    } else if (each == '`' || each == '\'') {
      quote = each;
    } else if (each == '\n') {
      lines.push_back(sql.substr(start, at - start));
      start = at + 1;
    }
  }
  return lines;
}

}  // namespace

TableText::TableText(Mysql& database, const TableInfo& table) {
  const std::string create = database.query("SHOW CREATE TABLE " + database.quote_table(table.name))[0][1];
  for (std::string_view line : lines_of(create)) {
    if (line.starts_with(')')) break;
    if (!line.starts_with("  ")) continue;
    line = line.substr(2, line.size() - (line.ends_with(',') ? 3 : 2));
    if (line.starts_with('`')) {
      const NamePath name = name_paths(line).at(0);
      columns_[name.names[0]] = line.substr(name.end + 1);
    } else {
      others_.emplace_back(line);
    }
  }
}

std::string TableText::attributes(const ColumnInfo& column) const {
  std::string_view rest = columns_.at(column.name);
  rest.remove_prefix(rest.starts_with(column.type.builtin) ? column.type.builtin.size()
                                                           : std::min(rest.find(' '), rest.size()));
  for (const std::string_view word : {" CHARACTER SET ", " COLLATE "}) {
    if (rest.starts_with(word)) rest.remove_prefix(std::min(rest.find(' ', word.size()), rest.size()));
  }
  return std::string(rest);
}

std::string TableText::plain_attributes(const ColumnInfo& column) const {
  const std::string all = attributes(column);
  const std::size_t start = std::min(all.rfind(" COMMENT '"), all.size());
  const std::string comment = all.substr(start, all.find("' CHECK (", start) - start);
  return fmt::format("{} NULL{}{}", column.nullable ? "" : " NOT", comment,
                     start + comment.size() < all.size() ? "'" : "");
}

bool TableText::is_computed_from(const ColumnInfo& column, const std::set<std::string>& inputs) const {
  return column.generated && names_any(columns_.at(column.name), inputs);
}

std::vector<std::string> TableText::remake_on(const std::set<std::string>& columns, const Alteration& change,
                                              const std::map<std::string, std::string>& types) const {
  constexpr std::string_view kPrimary = "PRIMARY KEY";
  std::vector<std::string> clauses;
  for (const std::string& line : others_) {
    const std::vector<NamePath> paths = name_paths(line);
    const bool is_primary = line.starts_with(kPrimary);
    if (paths.empty() || (is_primary && change.has_new_key)) continue;
    const std::string head = line.substr(0, is_primary ? kPrimary.size() : paths[0].end);
    const std::string body = line.substr(head.size());
    if (body.starts_with(" FOREIGN KEY") || !names_any(body, columns)) continue;
    if (head.starts_with("CONSTRAINT")) {
      clauses.push_back(fmt::format("DROP {0}, ADD {0}{1}", head, with_successors(body, change)));
    } else {
      clauses.push_back(
          fmt::format("DROP {}, ADD {}{}", is_primary ? head : "KEY " + head.substr(paths[0].begin), head,
                      with_fitting_prefixes(with_successors(body, change), types, head.starts_with("KEY"))));
    }
  }
  return clauses;
}

std::string with_successors(std::string_view definition, const Alteration& change) {
  return with_names(definition, [&](const NamePath& path) { return change.successor(path.names.back()); });
}

bool is_unbounded(std::string_view type) {
  type = type.substr(0, type.find_first_of(" ("));
  return type.ends_with("text") || type.ends_with("blob");
}

}  // namespace tailrace::db::mysql
