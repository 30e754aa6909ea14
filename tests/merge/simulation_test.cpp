// Plays random histories through a merger that keeps crashing, and compares its events with those of a map.

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <set>
#include <utility>

#include "merge/merger.h"
#include "tests/support/events.h"
#include "tests/support/folder.h"

namespace tailrace::test {
namespace {

constexpr int kKeys = 24;
constexpr int kTransactions = 50;

// Invents the transactions of a source, and works out the events that they must cause.
class History {
 public:
  History(const std::vector<SchemaPtr>& schemas, unsigned seed) : random_(seed) {
    for (const SchemaPtr& schema : schemas) tables_.push_back({.schema = schema});
    while (transactions.size() < kTransactions) add_transaction();
  }

  std::vector<std::vector<ReportBatch>> transactions;
  Lines events;
  std::vector<Seq> ends = {0};  // The number of events after 0, 1, 2, ... transactions.

 private:
  struct Table {
    SchemaPtr schema;
    std::map<int, std::string> rows;
    std::set<int> unseen;
    bool is_scanning = false;
  };

  int below(int limit) { return static_cast<int>(random_() % static_cast<unsigned>(limit)); }

  void add_transaction() {
    std::vector<ReportBatch>& parts = transactions.emplace_back(below(3) == 0 ? 2 + below(3) : 1);
    for (ReportBatch& part : parts) {
      part.origin({.scan = below(2) == 0});
      for (int left = below(12); left > 0; --left) add_report(part, below(2) == 0 ? tables_[0] : tables_[1]);
      if (&part != &parts.back()) part.leave_open();
    }
    parts.back().set_metadata("position", std::to_string(transactions.size()));
    ends.push_back(events.size());
  }

  void add_report(ReportBatch& batch, Table& table) {
    const int id = below(kKeys);
    const int choice = below(100);
    if (choice < 80) {
      const int old_id = choice < 10 ? below(kKeys) : id;
      const std::string text(static_cast<std::size_t>(20 * below(3)), 'x');
      const std::string row = row_of({Value::integer(id), Value::text(text)});
      batch.row(table.schema->id, key_of(id), row, choice < 10 ? key_of(old_id) : "");
      if (old_id != id) erase(table, old_id);
      put(table, id, row);
    } else if (choice < 91) {
      batch.gone(table.schema->id, key_of(id));
      erase(table, id);
    } else if (choice < 92) {
      batch.truncate(table.schema->id);
      while (!table.rows.empty()) erase(table, table.rows.begin()->first);
    } else if (choice < 93 || !table.is_scanning) {
      batch.scan_begin(table.schema->id);
      for (const auto& [key, row] : table.rows) table.unseen.insert(key);
      table.is_scanning = true;
    } else {
      batch.scan_end(table.schema->id, {});
      for (const int key : std::exchange(table.unseen, {})) erase(table, key);
      table.is_scanning = false;
    }
  }

  void put(Table& table, int id, const std::string& row) {
    table.unseen.erase(id);
    const std::string before = std::exchange(table.rows[id], row);
    if (before != row) expect(table, before.empty() ? Label::kNew : Label::kChanged, id, before, row);
  }

  void erase(Table& table, int id) {
    if (const auto old = table.rows.extract(id)) expect(table, Label::kDeleted, id, old.mapped(), {});
  }

  void expect(const Table& table, Label label, int id, std::string_view before, std::string_view after) {
    events.push_back(show(Event{.label = label,
                                .key = key_of(id),
                                .before = table.schema->fingerprints ? "" : before,
                                .after = after}));
  }

  std::mt19937 random_;
  std::vector<Table> tables_;
};

std::vector<SchemaPtr> create_tables(const std::filesystem::path& path) {
  stream::Stream stream(path, stream::Access::kWrite);
  Schema hashed = table_of("hashed", {"text"});
  hashed.fingerprints = true;
  return {stream.catalog().add(table_of("plain", {"text"})), stream.catalog().add(hashed)};
}

struct Crash : std::exception {};

// One life of the process: it recovers, and is then sent everything past its stored position.
void live(stream::Stream& stream, const History& history, std::size_t checkpoint_bytes,
          const std::function<void()>& may_crash) {
  const auto position = [&] { return std::stoul(stream.metadata("position").value_or("0")); };
  const auto before_checkpoint = [&] {
    EXPECT_EQ(stream.log().head().whole, history.ends.at(position())) << "part of a transaction is visible";
    may_crash();
    return Instant{0};
  };
  merge::Merger merger(stream, nullptr, {}, {.checkpoint_bytes = checkpoint_bytes, .now = before_checkpoint});
  merger.recover();
  for (std::size_t next = position(); next < history.transactions.size(); ++next) {
    for (const ReportBatch& part : history.transactions[next]) {
      may_crash();
      merger.merge(part);
    }
  }
}

using Simulation = testing::TestWithParam<unsigned>;

TEST_P(Simulation, RestartsLoseNothingRepeatNothingAndShowOnlyWholeTransactions) {
  const unsigned seed = GetParam();
  SCOPED_TRACE("seed " + std::to_string(seed));
  const Folder folder;
  const History history(create_tables(folder / "stream"), seed);
  std::mt19937 random(seed);
  int crashes = 0;
  for (bool is_done = false; !is_done;) {
    ASSERT_LT(crashes, 200) << "it does not catch up";
    stream::Stream stream(
        folder / "stream", stream::Access::kWrite,
        {.fewest_to_hold = random() % 8, .fewest_for_files = random() % 60, .bytes = random() % 2'000'000});
    auto steps_left = random() % 60;
    try {
      live(stream, history, std::size_t{1} << (random() % 13), [&] {
        if (steps_left-- == 0) throw Crash();
      });
      is_done = true;
    } catch (const Crash&) {
      ++crashes;
    }
    if (is_done) {
      EXPECT_EQ(events_of(stream), history.events);
    }
  }
  EXPECT_GT(crashes, 0);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Simulation, testing::Range(1U, 9U), testing::PrintToStringParamName());

}  // namespace
}  // namespace tailrace::test
