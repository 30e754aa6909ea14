#pragma once

#include <map>
#include <string>

#include "capture/keyless/pending_rows.h"
#include "capture/partial_rows.h"
#include "capture/rereader.h"
#include "capture/table.h"
#include "transform/shared_references.h"

namespace tailrace::capture {

// Turns the reports of transformed tables into what is emitted, before anything stores them.
//
// A row that stops its table takes the table's later reports with it. The table loses track, and is scanned
// once that row is mended.
class Transforms final : public BatchBuilder::BatchTransformer {
 public:
  Transforms(SourceContext context, const stream::Stream& stream, BatchConsumer& consumer, Rereader& rereader)
      : context_(std::move(context)), stream_(stream), consumer_(consumer), rereader_(rereader) {}

  // Comes when the table has its schema and progress. Throws while the row that has stopped it still would.
  // With `is_fresh`, its lookups are read even if they are not due.
  void prepare(Table& table, bool is_fresh);
  // The tables stay valid until the next call.
  void attach(std::map<TableName, Table>& tables);
  // These two add a version of one of those tables: a newer one, or an interim one whose columns stand at
  // `outputs` among the transform's output and the inputs that it does not read.
  void add_present(Table& table);
  void add_interim(Table& table, const SchemaPtr& version, std::vector<std::size_t> outputs);

  // Reads the lookups that are due, and has their tables scanned if they have changed. Returns when to call
  // again.
  Clock::time_point poll(BatchBuilder& builder);

  ReportBatch rewrite(ReportBatch batch, const Spill& spill) override;

 private:
  struct Member {
    Table* table = nullptr;
    bool is_stopped = false;
    bool is_unsaved = false;  // Its progress must go with every batch, until one is sure to be stored.
    std::int64_t rows = 0;    // Since the last reset.
  };

  // A batch may hold reports from before its table got a newer version.
  struct Version {
    Member* member = nullptr;
    SchemaPtr read;
    SchemaPtr emitted;
    std::shared_ptr<transform::Evaluator> evaluator;
    std::vector<std::size_t> outputs;  // Empty unless it is an interim one.
  };

  void transform_row(const Version& version, const Report& report, const Origin& origin, ReportBatch& out,
                     PreviousRows& previous_rows);
  void transform_keyless(const Version& version, const Report& report, const Origin& origin,
                         ReportBatch& out);
  void transform_partial_row(const Version& version, const Report& report, const Origin& origin,
                             ReportBatch& out, PreviousRows& previous_rows);
  const transform::Outcome& evaluate(const Version& version, std::string_view row, const Origin& origin);
  // `row` is the outcome's, or that with values from the previous row.
  void report_outcome(const Version& version, const Report& report, const Origin& origin,
                      const transform::Outcome& outcome, std::string_view row, ReportBatch& out);
  std::string_view arrange(const Version& version, std::string_view input, std::string_view output);
  bool is_mended(const Version& version, std::string_view key, const Origin& origin);
  void stop(Member& member, std::string_view key, const Error& error);
  // Returns whether they have changed.
  static bool update_references(Table& table);
  // Rows that were read for one table are those of the others too.
  void update_all_references();
  // Comes after lookups may have been read, once all members are valid again.
  void end_reading();

  SourceContext context_;
  const stream::Stream& stream_;
  BatchConsumer& consumer_;
  Rereader& rereader_;
  std::map<TableId, Member> members_;
  std::map<SchemaId, Version> versions_;
  transform::SharedReferences references_;
  bool has_read_references_ = false;  // Since end_reading().
  bool is_spilled_ = false;           // Whether the next batch goes on with a transaction.
  Instant now_ = 0;
  std::string key_;
  std::string old_key_;
  std::string arranged_;
  KeylessRow gone_;
  KeylessRow added_;
};

}  // namespace tailrace::capture
