// Loads the warehouse, in transactions or a table at a time, and checks what each commit shows to its
// readers.

#include <fmt/core.h>

#include "sinks/delivery/rewind.h"
#include "sinks/delivery/target_state.h"
#include "tests/simulation/world.h"
#include "tests/support/per_table_sink.h"

namespace tailrace::simulation {
namespace {

using Tables = std::map<std::string, Warehouse::Table>;

void put_row(Rows& rows, const Schema& version, std::string_view key, std::string_view row) {
  rows[decode_key(key)] = decode_row(row, version);
  if (row.empty()) rows.erase(decode_key(key));
}

void check_rows(const Tables& tables, const std::string& name, Seq seq) {
  const Warehouse::Table table = tables.contains(name) ? tables.at(name) : Warehouse::Table();
  // Such a backfill reads the source, which is ahead of the events.
  if (table.was_filled && world()->history.tables.at(name).fingerprints) return;
  const Rows found = project(table.rows, table.columns);
  const Rows wanted = project(world()->judge.rows(name, seq), table.columns);
  promise(found == wanted, [&] {
    return fmt::format("at {}, target {} holds{}\nbut should hold{}", seq, name, describe(found),
                       describe(wanted));
  });
}

void check_boundary(Seq seq) {
  const Judge& judge = world()->judge;
  promise(seq <= judge.seen() && !judge.splits_a_transaction(seq),
          [&] { return fmt::format("the sink committed at {}, within a transaction", seq); });
}

// All but the writing.
template <typename Base>
class WarehouseSink : public Base, public sinks::ReadBack {
 public:
  using Base::Base;

  [[nodiscard]] TableName target(const Schema& schema, const config::Options& /*table*/) const override {
    return schema.name;
  }

  std::optional<StreamOffset> peek() override {
    link_.use();
    this->restore_metadata(committed_.metadata);
    return committed_.offset;
  }

  sinks::TargetFacts inspect(const sinks::TargetSpec& spec) override {
    link_.use();
    specs_[spec.target.table] = spec;
    const auto found = committed_.tables.find(spec.target.table);
    if (found == committed_.tables.end()) return {.lacks_values = true};
    return {.has_rows = !found->second.rows.empty()};
  }

  std::optional<sinks::Contents> contents(const sinks::TargetSpec& spec) override {
    link_.use();
    Warehouse::Table& table = tables().at(spec.target.table);
    sinks::Contents contents{.engine = "model", .is_empty = table.rows.empty()};
    for (const Column& column : spec.schema->columns) contents.types.push_back(column.type);
    contents.each = [rows = table.rows, &schema = *spec.schema](const sinks::VisitRow& visit) {
      for (const auto& [key, cells] : rows) visit(encode_row(key, cells, schema));
    };
    table.was_filled = true;
    return contents;
  }

  StreamOffset open(const StreamOffset& initial) override {
    committed_.offset = offset_ = peek().value_or(initial);
    tables() = committed_.tables;
    return offset_;
  }

  void prepare(const sinks::TargetSpec& spec) override {
    link_.use();
    committed_.tables[spec.target.table].columns = columns_of(*spec.schema);
    tables() = committed_.tables;
  }

 protected:
  // As this connection sees them.
  virtual Tables& tables() { return committed_.tables; }

  void store_offset(const StreamOffset& offset) {
    committed_.offset = offset_ = offset;
    committed_.metadata = this->all_metadata();
    link_.use();  // The answer may get lost.
  }

  Link link_{Server::kTarget};
  Warehouse& committed_ = world()->warehouse;
  StreamOffset offset_;
  std::map<std::string, sinks::TargetSpec> specs_;
};

class TransactionalSink final : public WarehouseSink<sinks::Sink> {
 public:
  TransactionalSink() : WarehouseSink(sinks::SinkTraits{.atomicity = sinks::Atomicity::kTransaction}) {}

  void write(const sinks::EventBatch& batch) override {
    link_.use();
    for (const sinks::Delivery& each : batch.deliveries) {
      const Event& event = each.event;
      if (each.place_in_backfill == 0) {
        promise(event.seq > (written_.empty() ? offset_.seq : *written_.rbegin()),
                [&] { return fmt::format("the sink got event {} again, or out of order", event.seq); });
        written_.insert(event.seq);
      }
      put_row(tables_.at(each.schema->name.table).rows, *each.schema, event.key, event.after);
    }
  }

  void flush(const StreamOffset& offset) override {
    link_.use();
    if (sinks::furthest(*this, offset.seq) == offset.seq) check(offset.seq);
    committed_.tables = tables_;
    written_.clear();
    store_offset(offset);
  }

  void discard() override {
    peek();
    tables_ = committed_.tables;
    written_.clear();
  }

 private:
  Tables& tables() override { return tables_; }

  void check(Seq seq) const {
    check_boundary(seq);
    for (const auto& [name, spec] : specs_) {
      const sinks::TargetState state = sinks::TargetState::of(*this, spec);
      if (!state.is_whole()) continue;
      check_written(name, std::max(offset_.seq, state.resumes_after), seq);
      check_rows(tables_, name, seq);
    }
  }

  void check_written(const std::string& name, Seq after, Seq until) const {
    for (Seq each = after + 1; each <= until; ++each) {
      promise(world()->judge.table_of(each) != name || written_.contains(each),
              [&] { return fmt::format("the sink never got event {}", each); });
    }
  }

  Tables tables_;
  std::set<Seq> written_;  // In this transaction.
};

// Its runs are short, so that a backlog takes several.
class TableByTableSink final : public WarehouseSink<test::PerTableSink> {
 public:
  TableByTableSink() : WarehouseSink(sinks::FlushPolicy{.run_events = 40}) {}

  std::optional<StreamOffset> durable_offset(const sinks::TargetSpec& spec) override {
    link_.use();
    return offset_of(spec.target.table);
  }

  void write(const sinks::EventBatch& batch) override {
    link_.use();
    if (batch.range && batch.pass == sinks::Pass::kFirst) check_first_pass(batch.deliveries, *batch.range);
    PerTableSink::write(batch);
  }

 private:
  [[nodiscard]] std::optional<StreamOffset> offset_of(const std::string& name) const {
    return committed_.tables.contains(name) ? committed_.tables.at(name).offset : std::nullopt;
  }

  void check_first_pass(std::span<const sinks::Delivery> deliveries, const sinks::BatchRange& range) {
    for (const sinks::Delivery& each : deliveries) {
      promise(each.event.seq > offset_of(each.schema->name.table).value_or(StreamOffset()).seq,
              [&] { return fmt::format("a table got event {} again", each.event.seq); });
    }
    if (range.after < offset_.seq) return;  // A held table catches up.
    const Seq first_end = committed_.batch_ends.try_emplace(range.after, range.until.seq).first->second;
    promise(first_end == range.until.seq, [&] {
      return fmt::format("the batch after {} ended at {}, and then at {}", range.after, first_end,
                         range.until.seq);
    });
  }

  void commit_table(const std::string& name, const TableCommit& commit, std::size_t earlier) override {
    world()->is_between_tables = earlier > 0;
    link_.use();
    world()->is_between_tables = false;
    Warehouse::Table& table = committed_.tables.at(name);
    if (commit.clears) table.rows.clear();
    for (const TableCommit::Row& row : commit.rows) put_row(table.rows, *row.version, row.key, row.values);
    if (commit.offset) table.offset = commit.offset;
  }

  void commit_offset(const StreamOffset& offset) override {
    link_.use();
    if (sinks::furthest(*this, offset.seq) == offset.seq) check(offset.seq);
    store_offset(offset);
  }

  // No table is behind the sink's offset, which retention follows.
  void check(Seq seq) const {
    check_boundary(seq);
    for (const auto& [name, spec] : specs_) {
      if (sinks::TargetState::of(*this, spec).is_streaming())
        check_rows(committed_.tables, name, std::max(seq, offset_of(name).value_or(StreamOffset()).seq));
    }
  }
};

}  // namespace

sinks::SinkKind model_sink() {
  return {.spec = {.name = "warehouse", .schemes = {"warehouse"}, .is_file = true},
          .connect = [](const sinks::Route&, sinks::Intent) -> std::unique_ptr<sinks::Sink> {
            if (world()->commits_per_table) return std::make_unique<TableByTableSink>();
            return std::make_unique<TransactionalSink>();
          }};
}

}  // namespace tailrace::simulation
