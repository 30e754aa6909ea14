#include <algorithm>
#include <string>

#include "base/bytes.h"
#include "capture/scan/inferred_deletes.h"
#include "capture/scan/table_scan.h"

namespace tailrace::capture {
namespace {

class ReloadScan final : public TableScan {
 public:
  using TableScan::TableScan;

  void count_progress() override { table().scan.rows = read_->row_count(); }

 private:
  std::shared_ptr<Read> make_read(ReadTerms terms) override {
    read_ = std::make_shared<WholeRead>(table(), std::move(terms), context().rate_limiter,
                                        context().capture.config.state_dir);
    return read_;
  }

  ScanStep report_read(Read& read, ChangedKeys& /*changes*/) override {
    const stream::Stream& stream = context().capture.stream;
    builder().sync();
    const std::uint64_t before = stream.catalog().table(table().schema->table_id).rows();
    try {
      report_rows();
      const std::uint64_t gone = before - std::min(before, table().scan.rows - table().scan.left_out);
      if (!scan_limit(table(), stream).allows(gone, before))
        throw stream::DeletesHeld("the scan found", gone, before);
    } catch (const Error& error) {
      builder().abandon();
      return fail(read, error);
    }
    recover();
    finish_scan(builder(), table());
    return ScanStep::kReplaced;
  }

  // Leaves the transaction open in the batch builder.
  void report_rows() {
    const Origin origin{.time = wall_clock(), .scan = true};
    const SchemaId schema = table().schema->id;
    BatchBuilder& out = builder();
    out.batch().origin(origin);
    out.batch().reset(schema);
    count_progress();
    table().scan.left_out = 0;
    std::string key;
    while (!read_->rows().empty()) {
      const std::string block = read_->rows().take_block();
      for (ByteReader in(block); !in.done();) {
        const std::string_view row = in.string();
        if (out.spill_if_full()) out.batch().origin(origin);
        table().key_of(row, key);
        out.batch().row(schema, key, row);
      }
    }
    out.run_transformer();
  }

  std::shared_ptr<WholeRead> read_;
};

}  // namespace

std::shared_ptr<TableScan> reload_scan(ScanContext& context, Strategy& strategy, Table& table) {
  return std::make_shared<ReloadScan>(context, strategy, table);
}

}  // namespace tailrace::capture
