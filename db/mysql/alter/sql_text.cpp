#include "db/mysql/alter/sql_text.h"

#include "base/text.h"

namespace tailrace::db::mysql {
namespace {

// Moves `at` from an opening mark to behind the closing one, and returns what stands between them.
std::string take_enclosed(std::string_view sql, std::size_t& at) {
  const char mark = sql[at++];
  std::string text;
  for (; at < sql.size(); ++at) {
    const bool is_doubled = sql[at] == mark && sql.substr(at + 1).starts_with(mark);
    if (sql[at] == mark && !is_doubled) break;
    if (is_doubled || (mark != '`' && sql[at] == '\\' && at + 1 < sql.size())) ++at;
    text += sql[at];
  }
  if (at < sql.size()) ++at;
  return text;
}

}  // namespace

std::vector<NamePath> name_paths(std::string_view sql) {
  std::vector<NamePath> paths;
  for (std::size_t at = sql.find_first_of("`'"); at != std::string_view::npos;
       at = sql.find_first_of("`'", at)) {
    const std::size_t start = at;
    std::string text = take_enclosed(sql, at);
    if (sql[start] != '`') continue;
    if (paths.empty() || paths.back().end + 1 != start || sql[start - 1] != '.')
      paths.push_back({.begin = start});
    paths.back().last = start;
    paths.back().end = at;
    paths.back().names.push_back(std::move(text));
  }
  return paths;
}

std::string with_names(std::string_view sql, const std::function<std::string(const NamePath&)>& rename) {
  std::string out;
  std::size_t done = 0;
  for (const NamePath& path : name_paths(sql)) {
    out.append(sql.substr(done, path.last - done)).append(enclose(rename(path), '`'));
    done = path.end;
  }
  return out.append(sql.substr(done));
}

}  // namespace tailrace::db::mysql
