#pragma once

#include <map>
#include <string>

#include "capture/rereader.h"
#include "capture/table.h"

namespace tailrace::capture {

// Turns the reports of transformed tables into what is emitted, before anything stores them.
//
// A row that stops its table takes the table's later reports with it. The table loses track, and is scanned
// once that row is mended.
class Transforms final : public Outbox::Sieve {
 public:
  Transforms(Site site, const stream::Stream& stream, Rereader& rereader)
      : site_(std::move(site)), stream_(stream), rereader_(rereader) {}

  // Comes when the table has its schema and progress. Throws while the row that has stopped it still would.
  // With `is_fresh`, its lookups are read even if they are not due.
  void prepare(Table& table, bool is_fresh);
  // The tables stay valid until the next call.
  void attach(std::map<TableName, Table>& tables);
  // Reads the lookups that are due, and has their tables scanned if they have changed. Returns when to call
  // again.
  Clock::time_point poll(Outbox& outbox);

  ReportBatch sift(ReportBatch batch, const Spill& spill) override;

 private:
  struct Member {
    Table* table = nullptr;
    bool is_stopped = false;
    bool is_unsaved = false;  // Its progress must go with every batch, until one is sure to be stored.
    std::int64_t rows = 0;    // Since the last reset.
  };

  void sift_row(Member& member, const Report& report, const Origin& origin, ReportBatch& out);
  const transform::Outcome& evaluate(Member& member, std::string_view row, const Origin& origin);
  void report_outcome(Member& member, const Report& report, const transform::Outcome& outcome,
                      ReportBatch& out);
  void stop(Member& member, std::string_view key, const Error& error);
  // Returns whether they have changed.
  static bool note_references(Table& table);

  Site site_;
  const stream::Stream& stream_;
  Rereader& rereader_;
  std::map<SchemaId, Member> members_;
  Instant now_ = 0;
  std::string key_;
  std::string old_key_;
};

}  // namespace tailrace::capture
