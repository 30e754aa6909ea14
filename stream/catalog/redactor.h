#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "stream/catalog/hidden_columns.h"
#include "stream/index/entry.h"
#include "stream/index/transform_state.h"
#include "stream/log/segment.h"

namespace tailrace::stream {

// Stands for the message about a row with hidden values, which may have quoted one.
constexpr std::string_view kWithheldMessage =
    "the reason is withheld, as the row has a column that is now hidden";

// Puts NULL in place of hidden values. It is for one thread and one pass, since it keeps what it has looked
// up. A result that is not the argument itself lasts until the next call.
class Redactor {
 public:
  explicit Redactor(const HiddenColumns& hidden)
      : catalog_(hidden.catalog()),
        columns_([&hidden](TableId table) { return hidden.with_lifted(table); }) {}
  // For just these columns, whether they are hidden or not.
  Redactor(const Catalog& catalog, TableId table, const std::vector<HiddenColumn>& columns)
      : catalog_(catalog), columns_([table, columns](TableId asked) {
          return asked == table ? columns : std::vector<HiddenColumn>();
        }) {}

  Entry entry(Entry stored);
  HeldRow held_row(HeldRow stored);
  // Its key stays as it is.
  Event event(Event stored);
  // An event whose key is hidden is left out. The others keep their numbers.
  Segment segment(Segment stored);

  bool hides_any(SchemaId version) { return !cells_of(version).hidden.empty(); }
  // Whether the keys of this version show a hidden column.
  bool hides_key(SchemaId version) { return cells_of(version).has_key; }

 private:
  // Positions in the rows of one version.
  struct Cells {
    std::vector<std::size_t> hidden;
    std::vector<std::size_t> owed;                     // Targets may have NULL for these, and need a value.
    std::vector<std::pair<std::size_t, Seq>> befores;  // Hidden in `before`, up to that event.
    bool has_key = false;
  };

  const Cells& cells_of(SchemaId version);
  [[nodiscard]] Cells locate(const Schema& version) const;
  bool touches(const Event& event);
  std::string_view blank(std::string_view bytes, const std::vector<std::size_t>& positions, std::string& out);

  const Catalog& catalog_;
  std::function<std::vector<HiddenColumn>(TableId)> columns_;
  std::map<SchemaId, Cells> versions_;
  std::vector<std::string_view> values_;
  std::vector<std::size_t> positions_;
  std::string before_;
  std::string after_;
};

}  // namespace tailrace::stream
