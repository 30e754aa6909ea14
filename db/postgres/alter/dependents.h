#pragma once

#include <string>
#include <vector>

#include "db/postgres/alter/views.h"

namespace tailrace::db::postgres {

// What users have built on columns that get another type or are moved. The server refuses such a change under
// most of it, and would drop the rest with a moved column. So it is dropped, and made again afterwards.
//
// All of this happens in one transaction, in which the columns already have their new names. A moved column's
// parked name stands out in every definition, and gives way to its successor's there.
class Dependents {
 public:
  Dependents(Postgres& database, const TableInfo& table, const Alteration& change,
             const std::vector<std::string>& retyped);

  void drop();
  // Throws an error that names the object, if one cannot be made again.
  void restore();

 private:
  struct SavedView {
    View view;
    std::string settings;
  };

  std::vector<std::string> save_generated(const std::vector<std::string>& inputs);
  void save_views(const std::vector<std::string>& columns);
  void save_others(const std::vector<std::string>& columns, const std::vector<std::string>& leaving);
  [[nodiscard]] std::string redirected(std::string sql) const;

  Postgres& database_;
  const TableInfo& table_;
  const Alteration& change_;
  std::vector<Definition> generated_;
  std::vector<Definition> constraints_;  // A view that groups by the key needs its constraint.
  std::vector<SavedView> views_;
  std::vector<Definition> others_;  // These may name views.
  std::string grants_;              // On the moved columns.
};

}  // namespace tailrace::db::postgres
