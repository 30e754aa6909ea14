#pragma once

#include <map>

#include "capture/binlog/table_map.h"
#include "capture/binlog/values/charset.h"
#include "capture/schema/alignment.h"

namespace tailrace::capture::binlog {

// Tells the type that a column had when it was logged, around a migration.
class LoggedTypes {
 public:
  explicit LoggedTypes(Charset::Query query) : query_(std::move(query)) {}

  // The catalog's description if one fits, and else one from the log alone.
  std::optional<db::ColumnInfo> describe(const LoggedColumn& logged, const ColumnMatch& match);

  // Whether its values can be decoded as those of `column`, which may be null.
  bool has_type(const LoggedColumn& logged, const db::ColumnInfo* column);

 private:
  std::optional<db::ColumnInfo> from_log(const LoggedColumn& logged);
  // Empty if it is unknown.
  const std::string& collation_of(const LoggedColumn& logged);

  Charset::Query query_;
  std::map<std::uint64_t, std::string> collations_;
};

}  // namespace tailrace::capture::binlog
