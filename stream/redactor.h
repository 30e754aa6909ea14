#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "stream/entry.h"
#include "stream/hidden_columns.h"
#include "stream/segment.h"

namespace tailrace::stream {

// Puts NULL in place of hidden values. It is for one thread and one pass, since it keeps what it has looked
// up. A result that is not the argument itself lasts until the next call.
class Redactor {
 public:
  using Columns = std::function<std::vector<HiddenColumn>(TableId)>;

  explicit Redactor(const HiddenColumns& hidden)
      : Redactor(hidden.catalog(), [&hidden](TableId table) { return hidden.with_lifted(table); }) {}
  Redactor(const Catalog& catalog, Columns columns) : catalog_(catalog), columns_(std::move(columns)) {}

  std::string_view row(SchemaId version, std::string_view bytes);
  Entry entry(Entry stored);
  // Its key stays as it is.
  Event event(Event stored);
  // An event whose key is hidden is left out. The others keep their numbers.
  Segment segment(Segment stored);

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
  Columns columns_;
  std::map<SchemaId, Cells> versions_;
  std::vector<std::string_view> values_;
  std::vector<std::size_t> positions_;
  std::string before_;
  std::string after_;
};

}  // namespace tailrace::stream
