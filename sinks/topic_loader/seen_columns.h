#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sinks/topic_loader/topic_metadata.h"

namespace tailrace::sinks {

// The columns that the records of a table have had, hidden ones too. A loader has no catalog to ask, so
// this is all that shows it a rename. It lies in the sink, as loaders share nothing else.
class SeenColumns {
 public:
  // `stored` is the version of the table's target, if it has one. It borrows the route and the metadata
  // entries.
  SeenColumns(const Route& route, const Metadata& metadata, const TableName& table, bool in_default_space,
              const std::optional<StoredVersion>& stored);

  // Takes in a version of the table, and returns the names of its hidden columns. Throws if it would show a
  // column that may hold hidden values, or if its key is hidden.
  std::set<std::string> admit(const Schema& version, const std::string& lineage);

  // Whether a target's column of this name has values that are now hidden.
  [[nodiscard]] bool hides(const std::string& name) const;
  // Whether the table no longer has the column, under any name.
  [[nodiscard]] bool is_dropped(const std::string& name) const;
  [[nodiscard]] const config::Options& options() const { return options_; }

  // It takes effect with the sink's next commit. Returns whether the metadata entry has changed.
  bool save(Sink& sink) const;

  static void fields(auto& self, auto& field) {
    field(1, self.table_);
    field(2, self.in_default_space_);
    field(3, self.lineage_);
    field(4, self.version_);
    field(5, self.entries_);
  }

 private:
  struct Entry {
    std::string name;
    std::uint32_t id = 0;  // Within the lineage, or 0.
    std::size_t position = 0;
    bool is_present = true;   // In the latest version.
    bool was_hidden = false;  // It counts once the table has left the configuration.
    bool is_settled = false;  // It is gone, and a person has ruled on the columns that came after it.

    static void fields(auto& self, auto& field) {
      field(1, self.name);
      field(2, self.id);
      field(3, self.position);
      field(4, self.is_present);
      field(5, self.was_hidden);
      field(6, self.is_settled);
    }
  };

  SeenColumns(const Route& route, const Metadata& metadata, std::string_view record);

  void decode(std::string_view record);
  [[nodiscard]] const Entry* find(const std::string& name) const;
  [[nodiscard]] const Entry* present(std::uint32_t id) const;
  [[nodiscard]] bool is_left_out(const std::string& name) const;
  [[nodiscard]] const Entry* suspect_by_names(const Schema& version, std::size_t position) const;
  [[nodiscard]] bool has_moved_alone(const Schema& version, const Entry& entry) const;
  void check_copies(const Schema& version) const;
  void remember(const Schema& version, const std::string& lineage);
  [[nodiscard]] Error suspicion(const std::string& column, const std::string& hidden,
                                const TableName& where) const;

  const Route& route_;
  const Metadata& metadata_;
  TableName table_;
  bool in_default_space_ = true;
  config::Options options_;
  std::string lineage_;
  SchemaId version_ = 0;
  std::vector<Entry> entries_;
};

}  // namespace tailrace::sinks
