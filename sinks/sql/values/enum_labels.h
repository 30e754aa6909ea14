#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "db/database.h"
#include "db/roles/enum_types.h"
#include "sinks/sink.h"

namespace tailrace::sinks {

// Gives a target's enums the labels that their namesakes in the source have gained. Such a label changes no
// column, and no log tells of it, so it is noticed in the first row that has it.
class EnumLabels {
 public:
  // `rows` has the target's names.
  EnumLabels(const Route& route, db::Database& database, const db::TableInfo& table, const Schema& rows);

  [[nodiscard]] bool is_idle() const { return columns_.empty(); }
  // Adds the labels of the change's row, or else of its key. If that fails, the target rejects the row.
  void follow(const db::Change& change);
  // Why a label of the row could not be added.
  [[nodiscard]] std::optional<Error> refusal(std::string_view row) const;

 private:
  struct Labelled {
    std::size_t position = 0;
    std::optional<std::size_t> key_position;
    Type in_source;
    Type in_target;
    std::set<std::string, std::less<>> known;
    std::map<std::string, Error> failures;  // By the label that could not be added.

    [[nodiscard]] std::optional<std::string> unknown_label(std::string_view cell) const;
  };

  void add(Labelled& column, const std::string& label) const;
  [[nodiscard]] std::vector<std::string> source_labels(const Type& type) const;

  const Route& route_;
  std::vector<Labelled> columns_;
  std::vector<std::string_view> cells_;
};

}  // namespace tailrace::sinks
