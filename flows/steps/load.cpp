// insert, update, upsert, delete and apply: rows go into a table, and then on.

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "flows/spill/spool.h"
#include "flows/sql/destination.h"
#include "flows/sql/waiting_rows.h"
#include "flows/sql/write_order.h"

namespace tailrace::flows {
namespace {

WriteOp op_of(const Setup& setup) {
  const std::string_view kind = setup.definition.kind->name;
  if (kind == "insert") return WriteOp::kInsert;
  if (kind == "update") return WriteOp::kUpdate;
  if (kind == "delete") return WriteOp::kDelete;
  return setup.options.text("if_exists") == "skip" ? WriteOp::kInsertIfNew : WriteOp::kUpsert;
}

std::optional<std::size_t> label_of(const Setup& setup) {
  if (setup.definition.kind->name != "apply") return std::nullopt;
  return setup.position("label", setup.options.text("label"));
}

WriteOrder::Action action_of(const Setup& setup) {
  using enum WriteOrder::Action;
  if (label_of(setup)) return kApply;
  if (op_of(setup) == WriteOp::kDelete) return kDelete;
  return op_of(setup) == WriteOp::kInsert ? kInsert : kChange;
}

// The key first.
Positions written_of(const Setup& setup) {
  const Fields& input = setup.inputs[0];
  Positions written = setup.positions("key");
  if (written.empty() && op_of(setup) != WriteOp::kInsert)
    throw setup.options.error("key", "key is empty", "name a field");
  const std::size_t key_size = written.size();
  const std::optional<std::size_t> label = label_of(setup);
  const Positions own = label ? Positions{*label, find_field(input, "_seq").value_or(*label)} : Positions();
  for (const std::size_t position :
       setup.options.has("fields") ? setup.positions("fields") : all_but(input, own)) {
    if (std::ranges::count(written, position) == 0 && op_of(setup) != WriteOp::kDelete)
      written.push_back(position);
  }
  if (written.size() == key_size && (op_of(setup) == WriteOp::kUpdate || written.empty()))
    throw setup.options.error("fields", "there is no field to write", "name one that is not in the key");
  return written;
}

void add_found_field(const Setup& setup, Fields& output) {
  if (setup.options.has("found_field")) output.push_back({setup.options.text("found_field"), {Kind::kBool}});
}

// A preview does not learn whether a row would be found.
class StandIn final : public Step {
 public:
  explicit StandIn(const Setup& setup) : Step(setup) { add_found_field(setup, output()); }

  void take(std::size_t /*input*/, Row row) override {
    values_.assign(row.begin(), row.end());
    values_.resize(fields().size());
    out(values_);
  }

 private:
  std::vector<Value> values_;
};

class Load final : public Step {
 public:
  explicit Load(const Setup& setup)
      : Step(setup),
        session_(setup.session()),
        name_(setup.definition.name),
        action_(action_of(setup)),
        checks_foreign_keys_(setup.options.text("foreign_keys") != "ignore"),
        op_(op_of(setup)),
        label_(label_of(setup)),
        written_(written_of(setup)),
        key_size_(setup.options.names("key").size()),
        is_whole_row_(written_ == all_of(fields())),
        clears_(setup.options.flag("clear")),
        tells_found_(setup.options.has("found_field")),
        ignores_missing_(setup.options.text("if_missing", tells_found_ ? "ignore" : "error") == "ignore"),
        commit_rows_(static_cast<std::uint64_t>(setup.options.number("commit_every"))),
        destination_(setup, pick(fields(), written_), key_size_,
                     op_ == WriteOp::kUpsert || op_ == WriteOp::kInsertIfNew),
        waiting_(context().scratch_folder),
        postponed_rows_(context().scratch_folder) {
    add_found_field(setup, output());
  }

  // It must be the only writer: a query that runs in the transaction would see what others write.
  bool absorb(const Relation& relation) override {
    const auto is_target = [&](const std::string& name) {
      return lower_case(name) == lower_case(destination_.name().table);
    };
    const bool may_read_target = !relation.tables || destination_.holds_other_tables() ||
                                 std::ranges::any_of(*relation.tables, is_target);
    if (op_ != WriteOp::kInsert || relation.session != &session_ || session_.writers() > 1 ||
        commit_rows_ > 0 || destination_.refers_to_itself() || (clears_ && may_read_target))
      return false;
    insertion_ = destination_.insertion(relation, written_).value_or("");
    return !insertion_.empty();
  }
  [[nodiscard]] std::string detail() const override { return insertion_; }

  void prepare() override {
    session_.define([&](db::Database& database) { destination_.create(database); });
  }

  void open() override {
    session_.define([&](db::Database& database) { destination_.open(database); });
    WriteOrder::Writer writer{.step = name_,
                              .session = &session_,
                              .action = action_,
                              .checks_foreign_keys = checks_foreign_keys_,
                              .table = destination_.identity(),
                              .ancestors = destination_.ancestors()};
    if (clears_) writer.clear = [this](db::Database& database) { clear(database); };
    writer_ = &context().write_order->add_writer(std::move(writer));
  }

  void take(std::size_t /*input*/, Row row) override {
    const WriteOp op = deed_for(row);
    const bool has_null_key = std::ranges::any_of(
        std::span(written_).first(key_size_), [&](std::size_t position) { return row[position].is_null(); });
    if (has_null_key && op != WriteOp::kClear && op != WriteOp::kNone) throw BadValue("its key has NULL");
    if (op == WriteOp::kNone && outlets()[0].receivers.empty()) {
      outlets()[0].rows.add();
      return;
    }
    if (!must_wait_) must_wait_ = context().write_order->must_wait(*writer_);
    if (*must_wait_) {
      waiting_.add(row, rows_seen());
    } else {
      add(op, row, rows_seen());
    }
  }

  void finish() override {
    reach(WriteOrder::Phase::kReceived);
    waiting_.each([&](Row row, std::uint64_t number) { add(deed_for(row), row, number); });
    if (clears_) with_database([](db::Database&) {});
    flush();
    if (!insertion_.empty())
      with_database([&](db::Database& database) {
        outlets()[0].rows.add(database.writing().execute_as_user(insertion_));
      });
    reach(WriteOrder::Phase::kWritten);
    may_postpone_ = false;
    std::vector<Value> values;
    for (const Postponed& each : take_postponed(nullptr))
      add(WriteOp::kDelete, read_row(values, row_of(each)), each.number);
    flush();
    reach(WriteOrder::Phase::kFinished);
  }

 private:
  // Its places in `bytes_`: the written fields, and then the whole row unless that is the same.
  struct Held {
    WriteOp op;
    std::size_t start;
    std::size_t middle;
    std::size_t end;
    std::uint64_t number;
  };

  // Its places in `postponed_rows_`.
  struct Postponed {
    std::uint64_t begin;
    std::uint64_t end;
    std::uint64_t number;
  };

  [[nodiscard]] WriteOp deed_for(Row row) const {
    if (!label_) return op_;
    const std::string word = lower_case(row[*label_].bytes);
    if (word == "new" || word == "changed") return op_;
    if (word == "deleted") return WriteOp::kDelete;
    if (word == "identical" || word == "reset") return word == "reset" ? WriteOp::kClear : WriteOp::kNone;
    throw BadValue("its label is none of identical, changed, new and deleted");
  }

  void reach(WriteOrder::Phase phase) {
    context().write_order->reach(*writer_, phase, context().stop.get_token());
  }

  // Tables are cleared no sooner, as a query of one may have been read only just now.
  void with_database(const Session::Use& use) {
    session_.write([&](db::Database& database) {
      context().write_order->clear_for(*writer_, database);
      database.writing().enforce_foreign_keys(checks_foreign_keys_);
      use(database);
    });
  }

  void clear(db::Database& database) {
    database.writing().enforce_foreign_keys(true);
    const std::optional<Rejection> rejection = try_write(database, [&] { destination_.clear(database); });
    if (rejection)
      throw Error(
          Fault::kOperatorAction,
          fmt::format("table {} cannot be emptied: {}", destination_.name().text(), rejection->reason),
          "if other tables refer to it, clear them too, or keep its rows and use upsert");
  }

  Held hold(WriteOp op, Row row, std::uint64_t number) {
    const std::size_t start = bytes_.size();
    put_row(bytes_, row, written_);
    const std::size_t middle = bytes_.size();
    if (!is_whole_row_) put_row(bytes_, row);
    return {op, start, middle, bytes_.size(), number};
  }

  [[nodiscard]] std::string_view written_part(const Held& held) const {
    return std::string_view(bytes_).substr(held.start, held.middle - held.start);
  }

  [[nodiscard]] std::string_view whole_row(const Held& held) const {
    return is_whole_row_ ? written_part(held)
                         : std::string_view(bytes_).substr(held.middle, held.end - held.middle);
  }

  void add(WriteOp op, Row row, std::uint64_t number) {
    constexpr std::size_t kBatchBytes = std::size_t{4} << 20U;
    batch_.push_back(hold(op, row, number));
    if (bytes_.size() + (64 * batch_.size()) >= kBatchBytes || uncommitted_ + batch_.size() == commit_rows_)
      flush();
  }

  // Those under the folded keys, or else all, in their order.
  std::vector<Postponed> take_postponed(const std::set<std::string>* keys) {
    std::vector<Postponed> taken;
    if (keys == nullptr) {
      for (const auto& [key, each] : postponed_) taken.push_back(each);
      postponed_.clear();
    } else {
      for (const std::string& key : *keys) {
        while (auto node = postponed_.extract(key)) taken.push_back(node.mapped());
      }
    }
    std::ranges::sort(taken, {}, &Postponed::number);
    return taken;
  }

  // It lasts until the next call.
  std::string_view row_of(const Postponed& postponed) {
    std::string_view row;
    postponed_cursor_.emplace(postponed_rows_, postponed.begin, postponed.end).next(row);
    return row;
  }

  void put_back(const std::vector<Postponed>& deletes) {
    for (const Postponed& each : deletes)
      batch_.push_back(hold(WriteOp::kDelete, read_row(values_, row_of(each)), each.number));
    std::ranges::sort(batch_, {}, &Held::number);
  }

  // A parent is deleted last, when its children have moved away or gone. Else the delete would be refused, or
  // would cascade to rows that are to stay. One that a later row or a reset builds on keeps its place.
  void postpone_deletes() {
    if (std::ranges::count(batch_, WriteOp::kClear, &Held::op) > 0) {
      put_back(take_postponed(nullptr));
      return;
    }
    std::set<std::string> written;
    for (const Held& each : batch_) {
      if (each.op == op_) written.insert(destination_.folded_key(written_part(each)));
    }
    for (const Held& each : std::exchange(batch_, {})) {
      if (each.op == WriteOp::kDelete) {
        const std::uint64_t begin = postponed_rows_.size();
        postponed_rows_.add(whole_row(each));
        postponed_.emplace(destination_.folded_key(written_part(each)),
                           Postponed{begin, postponed_rows_.size(), each.number});
      } else {
        batch_.push_back(each);
      }
    }
    put_back(take_postponed(&written));
  }

  void list_orders() {
    orders_.clear();
    for (const Held& each : batch_) orders_.push_back({each.op, written_part(each)});
  }

  void write_batch(db::Database& database) {
    list_orders();
    rejections_.clear();
    if (!postponed_.empty()) {
      const std::optional<Rejection> rejection = attempt(database, orders_);
      if (!rejection) return;
      // A row that is to be deleted may hold a unique value that another needs.
      if (rejection->is_collision) put_back(take_postponed(nullptr));
      list_orders();
    }
    write(database, orders_);
    if (has_inner_keys()) retry_rejected(database);
  }

  void flush() {
    if (may_postpone_ && label_ && checks_foreign_keys_ && (writer_->has_children || has_inner_keys()))
      postpone_deletes();
    if (!batch_.empty()) with_database([&](db::Database& database) { write_batch(database); });
    for (std::size_t at = 0; at < batch_.size(); ++at) pass_on(at);
    uncommitted_ += batch_.size();
    batch_.clear();
    bytes_.clear();
    if (commit_rows_ == 0 || uncommitted_ < commit_rows_) return;
    session_.commit();
    uncommitted_ = 0;
  }

  // Of the batch, once that is written.
  void pass_on(std::size_t at) {
    const Held& held = batch_[at];
    const Destination::Order& order = orders_[at];
    const auto row = [&] { return read_row(values_, whole_row(held)); };
    if (const auto found = rejections_.find(at); found != rejections_.end()) {
      reject(row(), fmt::format("row {}", held.number), found->second);
    } else if (order.is_missing && !ignores_missing_) {
      reject(row(), fmt::format("row {}", held.number), "the table has no row with its key",
             R"(to pass over such rows, write if_missing = "ignore")");
    } else if (outlets()[0].receivers.empty()) {
      out({});
    } else {
      row();
      if (tells_found_) values_.push_back(Value::of(Kind::kBool, order.is_missing ? 0 : 1));
      out(values_);
    }
  }

  // Whether a row of the table may need another of its rows.
  [[nodiscard]] bool has_inner_keys() const {
    return checks_foreign_keys_ && destination_.refers_to_itself();
  }

  std::optional<Rejection> attempt(db::Database& database, std::span<Destination::Order> orders) {
    return try_write(database, [&] { destination_.carry_out(database, orders); });
  }

  // The rejected orders that may be carried out late, as no later one has their key or empties the table.
  [[nodiscard]] std::vector<std::size_t> retriable() const {
    std::vector<std::size_t> found;
    std::set<std::string> later;
    for (std::size_t at = orders_.size(); at-- > 0;) {
      if (orders_[at].op == WriteOp::kClear) break;
      const bool is_last = key_size_ == 0 || later.insert(destination_.folded_key(orders_[at].row)).second;
      if (is_last && rejections_.contains(at)) found.push_back(at);
    }
    return found;
  }

  // A row may have come before its parent, or a delete before those of its children. The passes alternate in
  // direction, so that a long chain needs few of them whichever way it runs.
  void retry_rejected(db::Database& database) {
    if (rejections_.empty()) return;
    for (std::vector<std::size_t> left = retriable(); !left.empty(); std::ranges::reverse(left)) {
      const std::size_t before = left.size();
      for (const std::size_t at : std::exchange(left, {})) {
        if (attempt(database, {&orders_[at], 1})) {
          left.push_back(at);
        } else {
          rejections_.erase(at);
        }
      }
      if (left.size() == before) return;
    }
  }

  // Halves the rows until it has those that the table refuses.
  // NOLINTNEXTLINE(misc-no-recursion): each level halves them.
  void write(db::Database& database, std::span<Destination::Order> orders) {
    if (!rejections_.empty() && outlets()[1].receivers.empty() && !has_inner_keys()) return;
    const std::optional<Rejection> rejection = attempt(database, orders);
    if (rejection && orders.size() == 1)
      rejections_[static_cast<std::size_t>(orders.data() - orders_.data())] = rejection->reason;
    if (!rejection || orders.size() == 1) return;
    write(database, orders.first(orders.size() / 2));
    write(database, orders.subspan(orders.size() / 2));
  }

  Session& session_;
  std::string name_;
  WriteOrder::Action action_;
  bool checks_foreign_keys_;
  WriteOp op_;
  std::optional<std::size_t> label_;
  Positions written_;
  std::size_t key_size_;
  bool is_whole_row_;
  bool clears_;
  bool tells_found_;
  bool ignores_missing_;
  std::uint64_t commit_rows_;
  Destination destination_;
  std::string insertion_;

  const WriteOrder::Writer* writer_ = nullptr;
  std::optional<bool> must_wait_;
  WaitingRows waiting_;
  bool may_postpone_ = true;
  std::multimap<std::string, Postponed> postponed_;  // By their folded keys.
  Spool postponed_rows_;
  std::optional<Spool::Cursor> postponed_cursor_;

  std::string bytes_;
  std::vector<Held> batch_;
  std::vector<Destination::Order> orders_;
  std::map<std::size_t, std::string> rejections_;
  std::vector<Value> values_;
  std::uint64_t uncommitted_ = 0;
};

StepKind load_kind(StepKind kind) {
  using enum config::OptionType;
  using enum config::OptionRole;
  kind.options =
      config::concat({connection_option(),
                      {.name = "table", .required = true, .role = kTableName, .help = "The table to write."},
                      {.name = "commit_every",
                       .type = kCount,
                       .default_help = "Once, when the flow succeeds",
                       .help = "Commits after this many rows."}},
                     kind.options);
  kind.execution = ExecutionClass::kWrites;
  kind.make = make_step<Load>;
  kind.make_stand_in = make_step<StandIn>;
  return kind;
}

}  // namespace

StepKinds load_steps() {
  using enum config::OptionType;
  using enum config::OptionRole;
  const config::OptionSpec key{.name = "key",
                               .type = kNames,
                               .required = true,
                               .role = kField,
                               .help = "The fields that identify a row."};
  const config::OptionSpec fields{.name = "fields",
                                  .type = kNames,
                                  .role = kField,
                                  .default_help = "All",
                                  .help = "The fields to write."};
  const config::OptionSpec create{
      .name = "create", .type = kFlag, .help = "Creates the table if it is missing."};
  return {
      load_kind({.name = "insert",
                 .help = "Adds the rows to a table.",
                 .options = {fields,
                             create,
                             {.name = "clear", .type = kFlag, .help = "Deletes the table's rows first."}}}),
      load_kind({.name = "update",
                 .help = "Changes the table's rows that have the same key.",
                 .options = {key,
                             fields,
                             {.name = "if_missing",
                              .type = kChoice,
                              .choices = {"error", "ignore"},
                              .default_help = R"(`"error"`; with `found_field`, `"ignore"`)",
                              .help = "What happens to a row whose key the table lacks."},
                             {.name = "found_field",
                              .role = kNewField,
                              .help = "A field that tells whether the table had the key."}}}),
      load_kind({.name = "upsert",
                 .help = "Adds each row, or changes the one with its key. The key needs a unique index.",
                 .options = {key,
                             fields,
                             create,
                             {.name = "if_exists",
                              .type = kChoice,
                              .choices = {"update", "skip"},
                              .default_value = "update",
                              .help = "With `\"skip\"`, rows are only added."}}}),
      load_kind({.name = "delete",
                 .help = "Removes the table's rows whose key is spelt exactly as that of an input row.",
                 .options = {key}}),
      load_kind({.name = "apply",
                 .help = "Inserts, updates or deletes each row, as its label from `merge` or `changes` says.",
                 .options = {key,
                             fields,
                             create,
                             {.name = "label",
                              .role = kField,
                              .default_value = "_label",
                              .help = "The field that holds the label."},
                             {.name = "foreign_keys",
                              .type = kChoice,
                              .choices = {"check", "ignore"},
                              .default_value = "check",
                              .help = "Whether foreign keys are checked.",
                              .see = "flows.md#foreign-keys-and-triggers"}}})};
}

}  // namespace tailrace::flows
