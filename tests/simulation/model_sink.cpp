// Loads the warehouse in transactions, and checks what each commit shows to its readers.

#include <fmt/core.h>

#include "sinks/delivery/rewind.h"
#include "sinks/delivery/target_state.h"
#include "tests/simulation/world.h"

namespace tailrace::simulation {
namespace {

class ModelSink final : public sinks::Sink {
 public:
  [[nodiscard]] TableName target(const Schema& schema, const config::Options& /*table*/) const override {
    return schema.name;
  }

  std::optional<StreamOffset> peek() override {
    link_.use();
    restore_metadata(committed_.notes);
    return committed_.offset;
  }

  sinks::TargetFacts inspect(const sinks::TargetSpec& task) override {
    link_.use();
    tasks_[task.target.table] = task;
    const auto found = committed_.tables.find(task.target.table);
    if (found == committed_.tables.end()) return {.lacks_values = true};
    return {.has_rows = !found->second.rows.empty()};
  }

  std::optional<sinks::Contents> contents(const sinks::TargetSpec& task) override {
    link_.use();
    const Rows& rows = tables_.at(task.target.table).rows;
    sinks::Contents contents{.engine = "model", .is_empty = rows.empty()};
    for (const Column& column : task.schema->columns) contents.types.push_back(column.type);
    contents.each = [&rows, &schema = *task.schema](const sinks::VisitRow& visit) {
      for (const auto& [key, cells] : rows) visit(encode_row(key, cells, schema));
    };
    tables_.at(task.target.table).was_filled = true;
    return contents;
  }

  StreamOffset open(const StreamOffset& initial) override {
    committed_.offset = offset_ = peek().value_or(initial);
    tables_ = committed_.tables;
    return offset_;
  }

  void prepare(const sinks::TargetSpec& task) override {
    link_.use();
    committed_.tables[task.target.table].columns = columns_of(*task.schema);
    tables_ = committed_.tables;
  }

  void write(std::span<const sinks::Delivery> deliveries, sinks::Pass /*pass*/) override {
    link_.use();
    for (const sinks::Delivery& each : deliveries) {
      const Event& event = each.event;
      if (each.place_in_backfill == 0) {
        promise(event.seq > (written_.empty() ? offset_.seq : *written_.rbegin()),
                [&] { return fmt::format("the sink got event {} again, or out of order", event.seq); });
        written_.insert(event.seq);
      }
      Rows& rows = tables_.at(each.schema->name.table).rows;
      rows[decode_key(event.key)] = decode_row(event.after, *each.schema);
      if (event.label == Label::kDeleted) rows.erase(decode_key(event.key));
    }
  }

  void commit(const StreamOffset& offset) override {
    link_.use();
    if (sinks::furthest(*this, offset.seq) == offset.seq) check(offset.seq);
    committed_ = {offset_ = offset, all_metadata(), tables_};
    written_.clear();
    link_.use();  // The answer may get lost.
  }

 private:
  void check(Seq seq) const {
    const Judge& judge = world()->judge;
    promise(seq <= judge.seen() && !judge.splits_a_transaction(seq),
            [&] { return fmt::format("the sink committed at {}, within a transaction", seq); });
    for (const auto& [name, task] : tasks_) {
      const sinks::TargetState record = sinks::TargetState::of(*this, task);
      if (record.is_whole) check_table(name, record.resumes_after, seq);
    }
  }

  void check_table(const std::string& name, Seq resumes_after, Seq seq) const {
    Judge& judge = world()->judge;
    for (Seq each = std::max(offset_.seq, resumes_after) + 1; each <= seq; ++each) {
      promise(judge.table_of(each) != name || written_.contains(each),
              [&] { return fmt::format("the sink never got event {}", each); });
    }
    const Warehouse::Table table = tables_.contains(name) ? tables_.at(name) : Warehouse::Table();
    // Such a fill reads the source, which is ahead of the events.
    if (table.was_filled && world()->history.tables.at(name).fingerprints) return;
    const Rows found = project(table.rows, table.columns);
    const Rows wanted = project(judge.rows(name, seq), table.columns);
    promise(found == wanted, [&] {
      return fmt::format("at {}, target {} holds{}\nbut should hold{}", seq, name, describe(found),
                         describe(wanted));
    });
  }

  Link link_{Server::kTarget};
  Warehouse& committed_ = world()->warehouse;
  StreamOffset offset_;
  std::map<std::string, Warehouse::Table> tables_;
  std::map<std::string, sinks::TargetSpec> tasks_;
  std::set<Seq> written_;  // In this transaction.
};

}  // namespace

sinks::SinkKind model_sink() {
  return {.spec = {.name = "warehouse", .schemes = {"warehouse"}, .is_file = true},
          .connect = [](const sinks::Route&, sinks::Intent) -> std::unique_ptr<sinks::Sink> {
            return std::make_unique<ModelSink>();
          }};
}

}  // namespace tailrace::simulation
