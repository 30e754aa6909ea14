#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "capture/keyless/visibility.h"
#include "capture/scan/scratch_file.h"
#include "model/report.h"
#include "stream/row_counts.h"
#include "transform/evaluator.h"

namespace tailrace::capture {

// A row of a table without a key as its transform leaves it, with the number 0.
struct KeylessRow {
  std::string key;  // Empty if the row is left out.
  std::string row;
  std::string violation;

  void assign(const Schema& output, const transform::Outcome& outcome);
  void report(SchemaId version, ReportBatch& batch) const;
};

// The rows of a table without a key, held from their read until the log has caught up with it.
//
// Reporting such a row twice is not harmless, so the log's changes are counted in: each one that the read has
// not seen. The result is the table as of the place that the log has reached. Where it is unknown whether a
// change was seen, the count of those rows is in doubt, and another read must count them again.
class PendingRows {
 public:
  using Visit = std::function<void(KeylessRow& row, std::int64_t count)>;

  explicit PendingRows(const std::filesystem::path& folder) : folder_(folder), counts_(folder) {}

  // Each read begins, adds all rows, is tied to the log, and ends once the log has been read past it.
  // The changes that come before the tie wait for it.
  void begin_read();
  void add(const KeylessRow& row);
  // `rows_read` includes those that the transform has left out.
  void tie(LogTie tie, std::int64_t rows_read);
  // Comes before the rows of each logged change, even if the transform leaves them out. `growth` is 1 for an
  // insert, 0 for an update and -1 for a delete.
  void begin_change(int growth, const Origin& origin);
  // `change` is 1 for a row more, and -1 for one fewer.
  void hear(const KeylessRow& row, int change, const Origin& origin);
  void end_read();

  [[nodiscard]] bool has_doubts() const;
  // In the order of their keys. Call it once, when there are no doubts.
  void each(const Visit& visit);

 private:
  struct Recount {
    int read = 0;  // The one that `count` is from.
    std::int64_t count = 0;
    bool is_in_doubt = true;
  };

  // Follows the changes that are Visibility::kByRowCount. The read stands at a place among them where the
  // table had as many rows as were read. If there are several, the changes between them are in doubt.
  struct RowCountSearch {
    std::int64_t missing_rows = 0;  // How many more were read than the table has at the log's place.
    bool has_known_start = true;
    bool is_past_match = false;
    std::vector<std::string> keys;  // Those that were changed since the last match.
  };

  void defer(const KeylessRow* row, int change, const Origin& origin);
  void replay(ScratchFile changes);
  void count(const KeylessRow& row, int change);
  [[nodiscard]] Visibility guess_by_row_count(const KeylessRow& row);
  void look_for_match();
  void doubt_searched_keys();

  std::filesystem::path folder_;
  ScratchFile deferred_{folder_};
  bool awaits_tie_ = false;
  stream::RowCounts counts_;
  std::map<std::string, Recount, std::less<>> recounts_;  // These take the place of those counts.
  int reads_ = 0;
  VisibilityOf visibility_;
  RowCountSearch search_;
  std::string scratch_;
};

}  // namespace tailrace::capture
