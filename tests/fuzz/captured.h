#pragma once

#include <string>
#include <vector>

#include "capture/scan/chunk.h"
#include "capture/table.h"

namespace tailrace::fuzz {

// A live table whose key is its first column. `id` is also that of its schema.
[[nodiscard]] capture::Table live_table(std::uint32_t id, const TableName& name,
                                        const std::vector<db::ColumnInfo>& columns);

// Stands behind a log's decoder, and expects that the later stages could use whatever it reports.
class Captured final : public capture::BatchConsumer {
 public:
  // A chunk of the first table waits for the log.
  explicit Captured(std::vector<capture::Table> tables);

  [[nodiscard]] std::vector<capture::Table*> tables();
  [[nodiscard]] capture::BatchBuilder& builder() { return builder_; }
  [[nodiscard]] capture::PendingChunks& pending() { return pending_; }

  // The reports, and then the tables that are left to a scan.
  std::string finish();

  void send(ReportBatch batch) override;
  void await_durable() override {}

 private:
  void hear(const Report& report);

  std::vector<capture::Table> tables_;
  capture::BatchBuilder builder_{*this};
  capture::PendingChunks pending_{std::filesystem::temp_directory_path()};
  std::shared_ptr<capture::ChangedKeys> changes_;
  std::vector<std::string> heard_;
};

}  // namespace tailrace::fuzz
