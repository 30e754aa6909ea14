#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "capture/strategy.h"
#include "db/postgres/snapshot.h"

namespace tailrace::capture::wal {

// How the server computes a generated column, in a form that works without the table.
struct GenerationExpression {
  struct Input {
    std::uint32_t number = 0;
    std::string name;
    std::uint32_t type_id = 0;
    std::string cast;       // The type under all domains, without its length.
    std::string collation;  // Empty for a type that has none.
    bool is_toastable = false;

    static void fields(auto& self, auto& field) {
      field(1, self.number);
      field(2, self.name);
      field(3, self.type_id);
      field(4, self.cast);
      field(5, self.collation);
      field(6, self.is_toastable);
    }
  };

  std::uint32_t relation = 0;
  std::uint32_t number = 0;
  std::string name;
  std::uint32_t type_id = 0;
  std::string signature;           // Differs whenever the rest must be read again.
  db::postgres::Xid set_by = 0;    // The transaction that has defined it.
  db::postgres::Xid ended_by = 0;  // The one that has replaced or dropped it, or 0.
  std::string sql;                 // Empty if the values must be read from the table.
  std::vector<Input> inputs;
  bool uses_renamable = false;  // A function or type that is not built in.

  // The log does not show the change, so the order of the transactions' ids stands in for that of their
  // commits. The scan that follows each change mends the rare row for which the two differ.
  [[nodiscard]] bool applies_to(db::postgres::Xid xid) const {
    return ended_by == 0 || static_cast<std::int32_t>(xid - ended_by) < 0;
  }

  static void fields(auto& self, auto& field) {
    field(1, self.relation);
    field(2, self.number);
    field(3, self.name);
    field(4, self.type_id);
    field(5, self.signature);
    field(6, self.set_by);
    field(7, self.ended_by);
    field(8, self.sql);
    field(9, self.inputs);
    field(10, self.uses_renamable);
  }
};

// Whether something that it uses has been renamed since it was read, so that its SQL may mean another thing.
[[nodiscard]] bool has_outdated_names(const SourceContext& context, const GenerationExpression& expression);

// The expressions of the captured generated columns. The catalog shows only the present ones, so each is
// stored until the log has been read past the migration that has ended it. A new expression for a column
// counts as a migration of its table.
class GenerationExpressions {
 public:
  explicit GenerationExpressions(const Context& context) : context_(context) {}

  // Comes after each reading of the catalog. It passes over a table that is locked.
  void attach(const std::vector<Table*>& tables);

  // The names of the generated columns that a relation has now. It takes no lock.
  [[nodiscard]] std::set<std::string> column_names(std::uint32_t relation) const;
  // The tables among these for which refresh() may have work. It takes no lock.
  [[nodiscard]] std::set<const Table*> with_news(const std::vector<Table*>& tables);
  // Reads the table's expressions again.
  void refresh(Table& table);

  // Oldest first.
  const std::vector<GenerationExpression>& of(const Table& table) { return known(table); }

 private:
  std::vector<GenerationExpression>& known(const Table& table);
  void update(Table& table, const std::vector<GenerationExpression>& present);
  void forget_unused(Table& table);
  void save(const Table& table);

  const Context& context_;
  std::map<TableId, std::vector<GenerationExpression>> by_table_;
};

// Has `check` tell of the generated columns whose values must be read from the table.
void explain_uncomputed_columns(const SourceContext& context, const std::vector<Plan*>& plans);

}  // namespace tailrace::capture::wal
