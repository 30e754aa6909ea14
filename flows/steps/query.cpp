// query, query_each and sql: a user's own SQL.

#include "flows/steps/query.h"

#include <fmt/core.h>

#include "base/text.h"
#include "flows/sql/statement.h"
#include "flows/sql/waiting_rows.h"
#include "flows/sql/write_order.h"
#include "model/value_text.h"

namespace tailrace::flows {
namespace {

// A statement with the fields that its marks stand for.
class Parameterised {
 public:
  explicit Parameterised(const Setup& setup)
      : dialect_(setup.session().dialect()),
        statement_(setup.definition, "sql", dialect_, !setup.inputs.empty()) {
    if (setup.inputs.empty()) return;
    positions_ = setup.options.has("with") ? setup.positions("with") : all_of(setup.inputs[0]);
    if (statement_.marks() == 0 && !setup.options.has("with")) positions_.clear();
    if (statement_.marks() != positions_.size())
      throw setup.options.error(
          "sql", fmt::format("sql has {} mark(s) for {} field(s)", statement_.marks(), positions_.size()),
          R"(name one field for each ?, in order: with = ["..."])");
    for (const std::size_t position : positions_)
      types_.push_back(setup.inputs[0][position].type.column_type());
  }

  [[nodiscard]] bool has_marks() const { return !positions_.empty(); }
  [[nodiscard]] const Statement& statement() const { return statement_; }

  // Without a row, each is NULL. Text has no type, so that it can meet a column of any.
  [[nodiscard]] std::vector<std::string> literals(Row row) const {
    std::vector<std::string> all;
    try {
      for (const Type& type : types_) {
        const Value value = row.empty() ? Value() : row[positions_[all.size()]];
        all.push_back(type.kind == Kind::kText ? dialect_.literal(value)
                                               : dialect_.typed_literal(value, type));
      }
    } catch (const Error& error) {
      throw BadValue(error.what());
    }
    return all;
  }

 private:
  const db::Dialect& dialect_;
  Statement statement_;
  Positions positions_;
  std::vector<Type> types_;
};

class QueryEach final : public Step {
 public:
  explicit QueryEach(const Setup& setup)
      : Step(setup),
        session_(setup.session()),
        sql_(setup),
        keeps_row_(setup.options.flag("outer")),
        found_(context().scratch_folder) {
    table_ = session_.describe(sql_.statement().text(sql_.literals({})));
    ending_ = table_.query.substr(sql_.statement().text(sql_.literals({})).size());
    added_ = Relation::of(setup, session_, table_).fields;
    for (const Field& field : added_)
      output().push_back({setup.options.text("prefix") + field.name, field.type});
  }

  void take(std::size_t /*input*/, Row row) override {
    table_.query = sql_.statement().text(sql_.literals(row)) + ending_;
    found_.clear();
    session_.read([&](db::Database& database) {
      ResultReader(database, table_, table_.column_names(), added_).read({}, [&](Row each) {
        std::string encoded;
        put_row(encoded, each);
        found_.add(encoded);
      });
    });
    std::vector<Value> values(row.begin(), row.end());
    values.resize(fields().size());
    if (found_.size() == 0 && keeps_row_) out(values);
    Spool::Cursor cursor(found_);
    for (std::string_view each; cursor.next(each); out(values)) {
      values.resize(row.size());
      add_values(values, each);
    }
  }

 private:
  Session& session_;
  Parameterised sql_;
  bool keeps_row_;
  db::TableInfo table_;
  std::string ending_;  // What the engine has added to the query.
  Fields added_;
  Spool found_;
};

class RunSql final : public Step {
 public:
  explicit RunSql(const Setup& setup)
      : Step(setup),
        session_(setup.session()),
        sql_(setup),
        has_input_(!setup.inputs.empty()),
        name_(setup.definition.name),
        waiting_(context().scratch_folder) {
    for (const std::string& each : sql_.statement().parts(sql_.literals({}))) {
      const std::string words = lower_case(trimmed(each));
      if (words == "begin" || words.starts_with("begin transaction") ||
          words.starts_with("start transaction") || words == "commit" || words == "rollback")
        throw setup.options.error("sql", "sql begins or ends a transaction",
                                  "remove that: the statements already run in one");
    }
    session_.add_writer(true);
  }

  void open() override {
    if (has_input_) {
      writer_ = &context().write_order->add_writer({.step = name_, .session = &session_});
    } else {
      outlets()[0].rows.add(run({}));
    }
  }

  void take(std::size_t /*input*/, Row row) override {
    if (!sql_.has_marks()) {
      out(row);
    } else if (context().write_order->must_wait(*writer_)) {
      waiting_.add(row, rows_seen());
    } else {
      run_for(row, rows_seen());
    }
  }

  void finish() override {
    if (!has_input_) return;
    WriteOrder& order = *context().write_order;
    const std::stop_token stop = context().stop.get_token();
    order.reach(*writer_, WriteOrder::Phase::kReceived, stop);
    waiting_.each([&](Row row, std::uint64_t number) { run_for(row, number); });
    if (!sql_.has_marks()) run({});
    order.reach(*writer_, WriteOrder::Phase::kWritten, stop);
    order.reach(*writer_, WriteOrder::Phase::kFinished, stop);
  }

 private:
  void run_for(Row row, std::uint64_t number) {
    try {
      run(row);
    } catch (const BadValue& failure) {
      reject(row, fmt::format("row {}", number), failure.what());
      return;
    } catch (const Error& error) {
      if (error.fault() != Fault::kRejected) throw;
      reject(row, fmt::format("row {}", number), error.what());
      return;
    }
    out(row);
  }

  // Returns how many rows it has changed.
  std::uint64_t run(Row row) {
    std::uint64_t changed = 0;
    const std::vector<std::string> literals = sql_.literals(row);
    const Statement& statement = sql_.statement();
    session_.write([&](db::Database& database) {
      const auto execute = [&] {
        for (const std::string& each : session_.dialect().syntax().runs_many_statements
                                           ? std::vector{statement.text(literals)}
                                           : statement.parts(literals))
          changed += database.writing().execute_as_user(each);
      };
      database.writing().enforce_foreign_keys(true);
      if (row.empty() || outlets()[1].receivers.empty()) {
        execute();
      } else if (const std::optional<Rejection> rejection = try_write(database, execute)) {
        throw BadValue(rejection->reason);
      }
    });
    return changed;
  }

  Session& session_;
  Parameterised sql_;
  bool has_input_;
  std::string name_;
  WaitingRows waiting_;
  const WriteOrder::Writer* writer_ = nullptr;
};

}  // namespace

Query::Query(const Setup& setup, Relation relation) : Step(setup), relation_(std::move(relation)) {
  Fields spelt = output() = relation_.fields;
  for (Field& field : spelt) field.type = kTextType;
  rejects(std::move(spelt));
}

void Query::read(db::Database& database, const std::function<void(Outlet&, Row)>& visit) {
  const db::TableInfo table = database.describe_query(relation_.select());
  Outlet& errors = outlets()[1];
  const ResultReader::Refuse refuse = [&](Row row, const BadValue& failure) {
    Frame frame;
    std::vector<Value> spelt;
    for (const Value& value : row)
      spelt.push_back(value.is_null() ? value : frame.copy(Kind::kText, to_text(value)));
    spelt.push_back(Value::text(failure.what()));
    visit(errors, spelt);
  };
  ResultReader(database, table, table.column_names(), fields())
      .read({}, [&](Row row) { visit(outlets()[0], row); }, errors.receivers.empty() ? nullptr : refuse);
}

void Query::open() {
  if (!relation_.session->locks_readers_out()) return;
  Spool& spool = early_.emplace(context().scratch_folder);
  std::string record;
  relation_.session->write([&](db::Database& database) {
    read(database, [&](const Outlet& outlet, Row row) {
      record.assign(1, outlet.name.empty() ? 0 : 1);
      put_row(record, row);
      spool.add(record);
    });
  });
}

void Query::finish() {
  if (!early_) {
    read(*relation_.session->connect(db::Purpose::kSource), &Outlet::put);
    return;
  }
  Spool::Cursor cursor(*early_);
  std::vector<Value> values;
  for (std::string_view record; cursor.next(record);)
    outlets()[record[0] == 0 ? 0 : 1].put(read_row(values, record.substr(1)));
}

StepKinds query_steps() {
  using enum config::OptionType;
  using enum config::OptionRole;
  const config::OptionSpec with{.name = "with",
                                .type = kNames,
                                .role = kField,
                                .default_help = "All, in order",
                                .help = "The fields that take the place of each `?`."};
  return {
      {.name = "query",
       .help = "Gives the rows of a table or of a SELECT. In SQLite, the first 100 values give an expression "
               "its type.",
       .ports = {.least_inputs = 0, .most_inputs = 0},
       .execution = ExecutionClass::kWaits,
       .options = {connection_option(),
                   {.name = "table", .role = kTableName, .help = "The table to read, in place of `sql`."},
                   {.name = "sql", .role = kSql, .help = "The SELECT."},
                   types_option()},
       .make = [](const Setup& setup) { return std::make_unique<Query>(setup, Relation::of(setup)); }},
      {.name = "query_each",
       .help = "Runs a query for each row, and joins the row with its results.",
       .execution = ExecutionClass::kWaits,
       .options =
           {connection_option(),
            {.name = "sql",
             .required = true,
             .role = kSql,
             .help =
                 "The SELECT. Each `?` takes the next field of `with`, and `??` stands for the character."},
            with,
            types_option(),
            {.name = "outer", .type = kFlag, .help = "Keeps a row whose query gives nothing."},
            prefix_option()},
       .make = make_step<QueryEach>},
      {.name = "sql",
       .help = "Runs SQL. Without `from`, it runs before any row flows. With `from`, it runs for each row if "
               "it has a `?`, and otherwise after the last row.",
       .ports = {.least_inputs = 0},
       .execution = ExecutionClass::kWrites,
       .options = {connection_option(),
                   {.name = "sql", .required = true, .role = kSql, .help = "The statements."},
                   with},
       .make = make_step<RunSql>}};
}

}  // namespace tailrace::flows
