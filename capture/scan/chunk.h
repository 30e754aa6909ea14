#pragma once

#include <filesystem>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "capture/scan/scratch_file.h"
#include "model/report.h"
#include "model/schema.h"

// Keeps a chunk of a scan from taking a key back to an older state. Only the capture thread uses these.
namespace tailrace::capture {

// The keys that a table's strategy has reported since a read of the table began. For those, its word counts.
class ChangedKeys {
 public:
  explicit ChangedKeys(std::filesystem::path folder) : keys_(std::move(folder)) {}

  void add(std::string_view key);
  // The table was emptied or altered, so that nothing of the read counts.
  void change_all() { has_all_ = true; }
  [[nodiscard]] bool has_all() const { return has_all_; }

  // Adds the rows of `chunk` that have other keys to `out`. Call it once.
  void report_others(ReportBatch chunk, ReportBatch& out);

 private:
  ScratchFile keys_;
  bool has_all_ = false;
};

// The reads of a source that are not yet reported. Every strategy tells them of each key that it reports.
class PendingChunks {
 public:
  explicit PendingChunks(std::filesystem::path scratch_folder) : folder_(std::move(scratch_folder)) {}

  // The result hears of the table's keys for as long as the caller keeps it.
  [[nodiscard]] std::shared_ptr<ChangedKeys> watch(const Schema& schema);

  void touch(const Schema& schema, std::string_view key) {
    if (!watches_.empty()) add(schema.id, key);
  }
  // The same for each row of `batch`, and its truncations.
  void hear(const ReportBatch& batch);
  void drop_if_of(const Schema& schema) { drop(schema.id); }
  void forget_ended();

 private:
  struct Watch {
    SchemaId schema = 0;
    bool has_key = false;
    std::weak_ptr<ChangedKeys> keys;
  };

  void add(SchemaId schema, std::string_view key);
  void drop(SchemaId schema);

  std::filesystem::path folder_;
  std::vector<Watch> watches_;
};

}  // namespace tailrace::capture
