#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "db/catalog_cache.h"
#include "db/postgres/connection.h"

namespace tailrace::db::postgres {

// The foreign keys from and to one target. Tables are loaded one by one and in key order, so a check would
// refuse a child that comes before its parent, and a cascade would remove rows that the source still has.
//
// Such a table is therefore written as a replica. That silences its other triggers too, so no other table is.
class ForeignKeys {
 public:
  // `are_known` says whether foreign_keys_would_act() was true just now.
  ForeignKeys(Connection& connection, std::uint32_t table_id, bool are_known);

  // Outside a transaction: throws if there are any, and the role may not write as a replica.
  void check_privilege(CatalogCache& cache) const;
  // Inside one: runs `write` so that those which are known neither check nor cascade.
  void bypass(const std::function<void()>& write) const;

  // The same for the statements that are queued next, up to the next such call for any table.
  void queue_bypass() const;
  // After a queued DELETE: a statement that fails if one that was added just now has acted on it.
  void queue_check() const;
  [[nodiscard]] bool are_known() const { return are_known_; }

  // SQL that is true if one would act now. A DELETE guards with it against one that was added just now.
  [[nodiscard]] const std::string& would_act() const { return would_act_; }
  // Whether there are some, which were not known until this call.
  bool discover();

 private:
  Connection& connection_;
  std::uint32_t table_id_;
  std::string would_act_;
  bool are_known_ = false;
};

// SQL that is true if a foreign key would act on one of the tables in the array `ids`.
[[nodiscard]] std::string foreign_keys_would_act(std::string_view ids);

}  // namespace tailrace::db::postgres
