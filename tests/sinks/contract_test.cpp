// The promises of sinks/sink.h, checked against every kind of sink, and those of sinks/capabilities.h
// against each that has them.

#include <gtest/gtest.h>

#include <deque>

#include "sinks/delivery/target_state.h"
#include "sinks/modes/table_batch.h"
#include "tests/support/errors.h"
#include "tests/support/rows.h"
#include "tests/support/target.h"

namespace tailrace::test {
namespace {

using enum Label;
using sinks::Sink;

struct Step {
  Label label = kNew;
  int id = 0;
  std::string text;
};
using Steps = std::vector<Step>;

Steps steps_for(Label label, int first, int last, const std::string& text) {
  Steps steps;
  for (int id = first; id <= last; ++id) steps.push_back({label, id, text});
  return steps;
}

// Deliveries, with the bytes that they borrow.
class RowBatch {
 public:
  void add(const Schema& schema, const Steps& steps, Seq after = 0) {
    for (const Step& step : steps) {
      Event event{.seq = ++after, .label = step.label, .key = bytes_.emplace_back(key_of(step.id))};
      const Value text = step.text == kNullText ? Value{} : Value::text(step.text);
      if (step.label != kDeleted) event.after = bytes_.emplace_back(row_of({Value::integer(step.id), text}));
      deliveries.push_back({&schema, event});
    }
  }

  std::vector<sinks::Delivery> deliveries;

 private:
  std::deque<std::string> bytes_;
};

StreamOffset offset_at(Seq seq) { return {.stream = "stream", .epoch = "epoch", .seq = seq}; }

void write_steps(Sink& sink, const Schema& schema, const Steps& steps, Seq after) {
  RowBatch row_batch;
  row_batch.add(schema, steps, after);
  sink.write({.deliveries = row_batch.deliveries,
              .range = sinks::BatchRange{after, offset_at(after + steps.size())}});
}

struct EverySink : testing::TestWithParam<std::string> {
  [[nodiscard]] std::unique_ptr<Sink> opened() {
    std::unique_ptr<Sink> fresh = sinks::connect(target.route(), sinks::Intent::kLoad);
    written = fresh->open(offset_at(0)).seq;
    sinks::AssessedTable assessed =
        sinks::assess(target.route(), *fresh, schema, target.config.table_defaults, nullptr, written);
    fresh->prepare(assessed.spec);
    if (assessed.state.is_being_created()) assessed.state.apply(sinks::TargetTransition::kCreated);
    spec = assessed.spec;
    assessed.state.save(*fresh, sinks::TargetState::name_for(assessed.spec));
    return fresh;
  }

  void restart() {
    sink.reset();
    sink = opened();
  }

  void write(const Steps& steps) {
    write_steps(*sink, schema, steps, written);
    written += steps.size();
  }

  void load(const Steps& steps) {
    write(steps);
    sink->flush(offset_at(written));
    committed = written;
  }

  [[nodiscard]] std::optional<StreamOffset> stored_offset() const {
    return sinks::connect(target.route(), sinks::Intent::kCheck)->peek();
  }
  [[nodiscard]] bool has_transactions() const {
    return sink->traits().atomicity == sinks::Atomicity::kTransaction;
  }
  [[nodiscard]] Rows rows() const { return target.rows(schema, committed); }

  Target target{GetParam()};
  Schema schema = table_of("items", {"name"});
  sinks::TargetSpec spec;
  std::unique_ptr<Sink> sink;
  Seq written = 0;
  Seq committed = 0;
};

TEST_P(EverySink, LookingAtANewTargetLeavesNoOffset) {
  const std::unique_ptr<Sink> looker = sinks::connect(target.route(), sinks::Intent::kCheck);
  EXPECT_EQ(looker->peek(), std::nullopt);
  EXPECT_FALSE(looker->inspect({.schema = &schema, .target = looker->target(schema, {})}).has_rows);
  EXPECT_EQ(stored_offset(), std::nullopt);
}

TEST_P(EverySink, CommitMovesTheOffsetAndTheRowsTogether) {
  restart();
  write({{kNew, 1, "a"}, {kNew, 2, "b"}});
  EXPECT_TRUE(!has_transactions() || rows().empty());
  EXPECT_EQ(stored_offset(), offset_at(0));
  const StreamOffset later{.stream = "stream", .epoch = "later", .seq = 2};
  sink->flush(later);
  committed = later.seq;
  EXPECT_EQ(rows(), (Rows{{1, "a"}, {2, "b"}}));
  EXPECT_EQ(stored_offset(), later);
}

TEST_P(EverySink, AWriteWithoutCommitLeavesNothingAndIsRedelivered) {
  const std::string large(std::size_t{3} << 20U, 'x');  // More than a sink would buffer.
  restart();
  load({{kNew, 1, "a"}});
  write({{kDeleted, 1}, {kNew, 2, large}});
  restart();
  EXPECT_EQ(written, 1U);
  EXPECT_TRUE(!has_transactions() || rows() == (Rows{{1, "a"}}));
  load({{kDeleted, 1}, {kNew, 2, large}});
  EXPECT_TRUE(rows() == (Rows{{2, large}}));
}

TEST_P(EverySink, ACommitWithoutRowsStillMovesTheOffset) {
  restart();
  sink->flush(offset_at(5));
  EXPECT_EQ(stored_offset(), offset_at(5));
}

TEST_P(EverySink, MetadataMovesWithTheOffset) {
  const std::string value("a\0 \n\xff'", 6);
  restart();
  sink->set_metadata("kept", value);
  sink->set_metadata("removed", "soon");
  load({{kNew, 1, "a"}});
  sink->set_metadata("removed", "");
  load({});
  sink->set_metadata("kept", "never committed");
  write({{kNew, 2, "a"}});
  restart();
  EXPECT_EQ(sink->metadata("kept"), value);
  EXPECT_FALSE(sink->all_metadata().contains("removed"));
}

TEST_P(EverySink, DiscardingTakesBackRowsAndMetadata) {
  restart();
  load({{kNew, 1, "a"}});
  sink->set_metadata("discarded", "soon");
  write_steps(*sink, schema, {{kNew, 2, std::string(std::size_t{3} << 20U, 'x')}}, 1);
  sink->discard();
  EXPECT_EQ(sink->metadata("discarded"), "");
  load({{kNew, 3, "b"}});
  Rows found = rows();
  if (!has_transactions()) found.erase(2);
  EXPECT_TRUE(found == (Rows{{1, "a"}, {3, "b"}}));
}

TEST_P(EverySink, ATablesOwnOffsetTellsOnlyOfDurableRows) {
  restart();
  load({{kNew, 1, "a"}});
  write({{kNew, 2, "a"}});
  restart();
  EXPECT_EQ(sink->durable_offset(spec).value_or(offset_at(1)), offset_at(1));
}

TEST_P(EverySink, RowsThatCanBeReadBackAreThoseFlushed) {
  restart();
  load({{kNew, 1, "a"}, {kNew, 2, "b"}});
  load({{kDeleted, 1}});
  const std::optional<sinks::Contents> contents = sinks::read_contents(*sink, spec);
  ASSERT_EQ(contents.has_value(), sinks::capability<sinks::ReadBack>(*sink) != nullptr);
  if (!contents) return;
  Lines found;
  contents->each([&](std::string_view row) { found.push_back(show(row)); });
  EXPECT_EQ(found, Lines{"(2,b)"});
}

TEST_P(EverySink, TheLastEventOfAKeyWins) {
  restart();
  load({{kNew, 1, "a"}, {kNew, 2, "a"}});
  load({{kDeleted, 1}, {kNew, 1, "b"}, {kChanged, 2, "b"}, {kDeleted, 2}, {kNew, 3, "a"}, {kDeleted, 3}});
  EXPECT_EQ(rows(), (Rows{{1, "b"}}));
}

TEST_P(EverySink, SeveralWritesMakeOneTransaction) {
  restart();
  write({{kNew, 1, "a"}, {kNew, 2, "a"}});
  write({{kDeleted, 1}, {kChanged, 2, "b"}});
  EXPECT_TRUE(!has_transactions() || rows().empty());
  load({{kNew, 1, "c"}});
  EXPECT_EQ(rows(), (Rows{{1, "c"}, {2, "b"}}));
}

TEST_P(EverySink, ASecondLoaderCannotAlsoCommit) {
  restart();
  EXPECT_TRUE(fails(Fault::kTransient, "another process", [&] {
    const std::unique_ptr<Sink> second = opened();
    load({{kNew, 1, "first"}});
    write_steps(*second, schema, {{kNew, 1, "second"}}, 0);
    second->flush(offset_at(1));
  }));
  if (written == 0) load({{kNew, 1, "first"}});  // A sink may refuse the second one as early as open().
  EXPECT_EQ(rows(), (Rows{{1, "first"}}));
}

// A topic may be shared with other publishers, so it is not among these.
struct EverySoleSink : EverySink {};

TEST_P(EverySoleSink, AFilledTargetIsRefusedAndLeftAlone) {
  restart();
  load({{kNew, 1, "a"}});
  target.forget_offset();
  EXPECT_TRUE(fails(Fault::kOperatorAction, "already holds", [&] { restart(); }));
  EXPECT_EQ(rows(), (Rows{{1, "a"}}));
}

TEST_P(EverySink, LargeBatchesActAsUpsertsWhateverTheirLabelsClaim) {
  restart();
  Rows expected;
  // The third and fourth are wrong about some of their keys, and the last deletes some that are absent.
  for (const Steps& steps :
       {steps_for(kNew, 1, 300, "a"), steps_for(kChanged, 21, 300, "b"), steps_for(kNew, 300, 600, "c"),
        steps_for(kChanged, 351, 601, kNullText), steps_for(kDeleted, 400, 700, "")}) {
    load(steps);
    for (const Step& step : steps) {
      expected[step.id] = step.text;
      if (step.label == kDeleted) expected.erase(step.id);
    }
    ASSERT_EQ(rows(), expected);
  }
}

TEST_P(EverySink, AwkwardNamesAndValuesArriveUnchanged) {
  schema = table_of("Order \"lines\"; a.b", {"sel'ect \"$1\" {} ü?"});
  const Lines texts = {"", kNullText, "NULL", "\\N", "'\"\\", "\t\r\n\\.\n", "{a,b}", " 007 ", "1e3", "ü𝄞"};
  restart();
  Rows expected;
  int id = -5;
  for (const std::size_t count : {10U, 250U}) {
    Steps steps;
    for (std::size_t at = 0; at < count; ++at, ++id) {
      steps.push_back({kNew, id, texts[at % texts.size()]});
      expected[id] = steps.back().text;
    }
    load(steps);
  }
  EXPECT_EQ(rows(), expected);
}

Lines kinds(bool only_sql) {
  Lines names;
  for (const sinks::SinkKind& kind : only_sql ? sinks::sql_sinks() : sinks::sink_kinds()) {
    if (kind.spec.name == "kafka" && broker_url().empty()) continue;  // The test kafka.contract has one.
    const Lines flavours = kind.spec.name == "mysql" ? mysql_flavours() : Lines{std::string(kind.spec.name)};
    names.insert(names.end(), flavours.begin(), flavours.end());
  }
  if (!only_sql) names.emplace_back(MemoryLake::kName);
  return names;
}

std::string kind_name(const testing::TestParamInfo<std::string>& info) { return info.param; }

INSTANTIATE_TEST_SUITE_P(Contract, EverySink, testing::ValuesIn(kinds(false)), kind_name);

Lines without_kafka(Lines names) {
  std::erase(names, "kafka");
  return names;
}

INSTANTIATE_TEST_SUITE_P(Contract, EverySoleSink, testing::ValuesIn(without_kafka(kinds(false))), kind_name);

struct EverySqlSink : EverySink {};

TEST_P(EverySqlSink, ARejectedRowIsNamedAndNothingIsKept) {
  target.database()->execute("CREATE TABLE items (id bigint PRIMARY KEY, name text CHECK (name <> 'bad'))");
  restart();
  Steps steps = steps_for(kNew, 1, 300, "a");
  steps[122].text = "bad";
  EXPECT_TRUE(fails(Fault::kRejected, "table items: key id = 123", [&] { load(steps); }));
  EXPECT_EQ(rows(), Rows{});
  EXPECT_EQ(stored_offset(), offset_at(0));
}

TEST_P(EverySqlSink, ARejectedRowIsIsolatedAndTheOthersGoOn) {
  target.database()->execute("CREATE TABLE items (id bigint PRIMARY KEY, name text CHECK (name <> 'bad'))");
  restart();
  RowBatch batch;
  batch.add(schema, {{kNew, 1, "a"}, {kNew, 2, "b"}, {kNew, 3, "bad"}});
  const std::span<const sinks::Delivery> all = batch.deliveries;
  auto* const isolation = sinks::capability<sinks::RowIsolation>(*sink);
  ASSERT_NE(isolation, nullptr);
  EXPECT_FALSE(isolation->try_write({.deliveries = all.first(1)}));
  EXPECT_TRUE(isolation->try_write({.deliveries = all.last(2)}));
  sink->flush(offset_at(3));
  EXPECT_EQ(rows(), (Rows{{1, "a"}}));
}

TEST_P(EverySqlSink, ARowThatIsRejectedOnlyBesideAnotherIsNamed) {
  target.database()->execute("CREATE TABLE items (id bigint PRIMARY KEY, name varchar(9) UNIQUE)");
  restart();
  load({{kNew, 1, "freed"}});
  Steps steps = {{kDeleted, 1}, {kNew, 2, "freed"}};
  for (int id = 3; id <= 300; ++id) steps.push_back({kNew, id, std::to_string(id == 250 ? 7 : id)});
  EXPECT_TRUE(fails(Fault::kRejected, "table items: key id = 250", [&] { load(steps); }));
  EXPECT_EQ(rows(), (Rows{{1, "freed"}}));
}

TEST_P(EverySqlSink, ATargetOfTheWrongShapeIsRefused) {
  target.database()->execute("CREATE TABLE items (id bigint)");
  EXPECT_TRUE(fails(Fault::kOperatorAction, "has no column \"name\"", [&] { restart(); }));
  target.database()->execute("ALTER TABLE items ADD name text");
  EXPECT_TRUE(fails(Fault::kOperatorAction, "no primary key or unique index on (id)", [&] { restart(); }));
}

TEST_P(EverySqlSink, EventsOfAnOlderVersionFindTheirColumnsAfterATradeOfNames) {
  schema = table_of("items", {"a", "b"});
  restart();
  load({});
  const Schema older = schema;
  schema.id = 2;
  std::swap(schema.columns[1].name, schema.columns[2].name);
  restart();
  const std::string row = row_of({Value::integer(1), Value::text("was a"), Value::text("was b")});
  const std::string key = key_of(1);
  const std::vector<sinks::Delivery> deliveries = {{&older, {.key = key, .after = row}}};
  sink->write({.deliveries = deliveries});
  sink->flush(offset_at(1));
  restart();
  EXPECT_EQ(target.database()->query("SELECT a, b FROM items"), (db::TextRows{{"was b", "was a"}}));
}

INSTANTIATE_TEST_SUITE_P(Contract, EverySqlSink, testing::ValuesIn(kinds(true)), kind_name);

TEST(TableBatches, SplitAtEachVersionAndResetAndGroupByKey) {
  const Schema first{.table_id = 1, .name = {.table = "first"}};
  const Schema later{.id = 2, .table_id = 1, .name = first.name};
  const Schema second{.table_id = 2, .name = {.table = "second"}};
  RowBatch row_batch;
  row_batch.add(first, {{kNew, 300, "a"}, {kNew, -1, "a"}, {kIdentical, 5, "a"}});
  row_batch.add(second, {{kChanged, 1, "z"}, {kReset}, {kNew, 1, "y"}});
  row_batch.add(first, {{kChanged, 300, "b"}});
  row_batch.add(later, {{kDeleted, 300}});
  Lines lines;
  for (const sinks::TableBatch& table_batch : sinks::split_by_table(row_batch.deliveries)) {
    lines.push_back(table_batch.schema->name.text() + (table_batch.reset != nullptr ? " reset" : ""));
    table_batch.each_key([&](sinks::TableBatch::Events events) {
      lines.back() += " ";
      for (const Event* event : events) lines.back() += show(event->after);
    });
  }
  EXPECT_EQ(lines, (Lines{"first (-1,a) (300,a)(300,b)", "second (1,z)", "second reset (1,y)", "first -"}));
}

}  // namespace
}  // namespace tailrace::test
