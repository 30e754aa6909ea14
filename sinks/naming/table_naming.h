#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sinks/naming/spelling.h"
#include "sinks/sink.h"
#include "stream/stream.h"

namespace tailrace::sinks {

// The capability of a sink that names a target after each table.
//
// A table stays in the target that the sink's metadata shows it to have loaded, whatever `names` says now.
// Any other gets its name in the sink's style. That becomes a distinct_name() if the target does not allow
// it, or if it would be one with that of a rival: a table of the same source whose name is spelt otherwise.
class TableNaming {
 public:
  TableNaming(const Route& route, const Sink& sink, bool has_spaces);
  virtual ~TableNaming() = default;

  // Makes a table known as a possible rival. Of those that are introduced before any is named, the same one
  // gets the plain name in whatever order they come. One that is not `present` only keeps its target.
  void introduce(const Schema& schema, bool is_present = true) const;
  // What the table's target would be called if it were new and had no rival, and the target allowed it.
  [[nodiscard]] TableName usual_target(const Schema& schema, const config::Options& table) const;
  // Whether `target` is a name that the table could get under the present `names`.
  [[nodiscard]] bool is_in_style(const Schema& schema, const config::Options& table,
                                 const TableName& target) const;
  // Those that the sink's metadata shows the table to have loaded, in any style.
  [[nodiscard]] std::vector<TableName> loaded_targets(const Schema& schema,
                                                      const config::Options& table) const;

 protected:
  // For Sink::target(). The sink's metadata must have been read.
  [[nodiscard]] TableName name_target(const Schema& schema, const config::Options& table) const;

 private:
  struct Spellings {
    TableName unstyled;  // Tables that have the same are meant for one target.
    TableName plain;
    TableName distinct;
  };
  struct Known {
    Schema schema;  // Without columns.
    bool is_present = true;
    std::optional<TableName> given;  // By name_target(), which may be before the metadata shows it.
  };
  // Names without their case and punctuation.
  using ByLooseSpace = std::multimap<std::string, Known>;
  using BySpelling = std::map<std::string, ByLooseSpace>;

  [[nodiscard]] virtual std::string target_pattern(const Schema& schema,
                                                   const config::Options& table) const = 0;
  [[nodiscard]] virtual AllowsName allows_name() const = 0;
  // Replaces the characters that the sink has no use for.
  [[nodiscard]] virtual TableName adapt_name(TableName name) const { return name; }
  // The same for two names that the sink takes for one.
  [[nodiscard]] virtual TableName fold_name(const TableName& name) const = 0;
  [[nodiscard]] virtual bool has_target(const TableName& name) const = 0;

  [[nodiscard]] TableName fill(const std::string& pattern, const TableName& table, NameStyle style) const;
  [[nodiscard]] Spellings spell(const std::string& pattern, const TableName& table, NameStyle style) const;
  [[nodiscard]] bool has_loaded(const Schema& schema, const TableName& target) const;
  // Those in the present style come first.
  [[nodiscard]] std::vector<TableName> loaded_names(const Schema& schema, const std::string& pattern) const;
  [[nodiscard]] std::optional<TableName> loaded_target(const Schema& schema,
                                                       const std::string& pattern) const;
  [[nodiscard]] TableName new_target(const Known& own, const std::string& pattern) const;
  [[nodiscard]] std::vector<const Known*> namesakes(const Schema& schema) const;
  [[nodiscard]] std::vector<const Known*> prefixed_namesakes(const Schema& schema) const;
  [[nodiscard]] bool gives_way(const Known& own, const Spellings& wanted, const Known& other) const;
  Known& entry_for(const Schema& schema) const;

  Route naming_route_;
  const Sink& sink_;
  bool has_spaces_;
  NameStyle style_;
  mutable std::map<std::string, BySpelling> known_tables_;  // By the loose name of the table itself.
};

// Introduces the tables that the stream has or is about to get, if the sink has the capability.
void introduce_tables(Sink& sink, const stream::Stream& stream);

}  // namespace tailrace::sinks
