// lookup: adds fields of the matching row of a second input, or of a table. Rows keep their order and number.

#include <fmt/core.h>

#include <unordered_map>

#include "flows/formulas.h"
#include "flows/spill/sort_key.h"
#include "flows/spill/spool.h"
#include "flows/sql/probe.h"

namespace tailrace::flows {
namespace {

class Lookup final : public Step {
 public:
  explicit Lookup(const Setup& setup)
      : Step(setup),
        formulas_(setup, fields()),
        if_missing_(setup.options.text("if_missing")),
        if_several_(setup.options.text("if_several")),
        missing_(add_outlet("missing", fields())),
        waiting_(context().scratch_folder) {
    if (setup.options.has("table") != (setup.inputs.size() == 1))
      throw setup.options.error("from", "a lookup needs either a table or a second input",
                                R"(write table = "...", or from = ["ROWS", "REFERENCE"])");
    context().add_shares(1);
    const db::TableInfo table = setup.inputs.size() == 1 ? table_of(setup) : db::TableInfo();
    const Fields theirs =
        setup.inputs.size() == 1 ? Relation::of(setup, setup.session(), table).fields : setup.inputs[1];
    const auto position = [&](const char* option, const std::string& name) {
      if (const std::optional<std::size_t> found = find_field(theirs, name)) return *found;
      throw setup.options.error(option,
                                fmt::format(R"({} names "{}", which the reference rows lack)", option, name),
                                config::suggest(name, names_of(theirs)));
    };
    for (const std::string& name : setup.options.names("on"))
      add_key(name, theirs[taken_.emplace_back(position("on", name))]);
    if (taken_.empty()) throw setup.options.error("on", "on is empty", R"(write on = { id = "city_id" })");
    Positions added = setup.options.has("fields") ? Positions() : all_but(theirs, taken_);
    for (const std::string& name : setup.options.names("fields")) added.push_back(position("fields", name));
    for (const Field& field : pick(theirs, added))
      output().push_back({setup.options.text("prefix") + field.name, field.type});
    taken_.insert(taken_.end(), added.begin(), added.end());
    if (setup.inputs.size() == 2) return;
    session_ = &setup.session();
    probe_.emplace(session_->dialect(), table, names_of(pick(theirs, taken_)), pick(theirs, taken_),
                   ours_.size());
  }

  void take(std::size_t input, Row row) override {
    if (input == 1) {
      values_.clear();
      for (const std::size_t position : taken_) values_.push_back(row[position]);
      remember(values_);
      return;
    }
    Frame& frame = formulas_.load(row);
    values_.clear();
    for (const transform::Expression& part : ours_) values_.push_back(part.run(frame));
    const std::string_view key = key_.has_null(values_) ? "" : key_.of(values_);
    if (has_reference_) {
      put(key, row);
      return;
    }
    try {
      if (probe_ && !key.empty() && matches_.try_emplace(std::string(key)).second) probe_->want(values_);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the table can hold no such key.
    }
    std::string record;
    put_string(record, key);
    put_row(record, row);
    waiting_.add(record);
    if (probe_ && (probe_->is_full() || waiting_.size() >= 2 * Spool::kBlockBytes)) release();
  }

  void end_of(std::size_t input) override {
    has_reference_ = has_reference_ || input == 1;
    if (input == 1 || probe_) release();
  }

  [[nodiscard]] Wanted needs(std::size_t input, const Wanted& wanted) const override {
    return input == 0 ? with_names(wanted, formulas_.used()) : std::nullopt;
  }

 private:
  struct Match {
    std::string row;
    bool is_found = false;
    bool is_ambiguous = false;
  };

  void add_key(const std::string& name, const Field& theirs) {
    transform::Expression ours = formulas_.formula("on." + name).expression;
    const Kind kind =
        transform::promotion_cost(theirs.type.kind, ours.type.kind) ? ours.type.kind : theirs.type.kind;
    formulas_.placed("on." + name, [&] { ours = transform::promoted(std::move(ours), kind); });
    key_.add({.position = ours_.size(), .as = kind});
    ours_.push_back(std::move(ours));
  }

  // It has the key, and then the added fields.
  void remember(Row reference) {
    constexpr std::size_t kBytesPerMatch = 120;
    if (key_.has_null(reference)) return;
    const std::string key(key_.of(reference));
    if (probe_ && !matches_.contains(key)) return;
    Match& match = matches_[key];
    std::string row;
    put_row(row, reference.subspan(ours_.size()));
    match.is_ambiguous = match.is_ambiguous || (match.is_found && match.row != row && if_several_ == "error");
    if (!match.is_found) bytes_ += key.size() + row.size() + kBytesPerMatch;
    if (!match.is_found || if_several_ == "last") match.row = std::move(row);
    match.is_found = true;
    if (!probe_ && bytes_ > context().share_bytes())
      throw Error(Fault::kOperatorAction, "the reference rows do not fit in memory",
                  "use a join, which goes to disk, or raise memory");
  }

  void release() {
    if (probe_)
      session_->read(
          [&](db::Database& database) { probe_->find(database, std::bind_front(&Lookup::remember, this)); });
    std::vector<Value> row;
    Spool::Cursor cursor(waiting_);
    for (std::string_view record; cursor.next(record);) {
      ByteReader in(record);
      const std::string_view key = in.string();
      put(key, read_row(row, in.rest()));
    }
    waiting_.clear();
    if (!probe_ || bytes_ + (100 * matches_.size()) < context().share_bytes()) return;
    matches_.clear();
    bytes_ = 0;
  }

  void put(std::string_view key, Row row) {
    ++rows_;
    const auto found = matches_.find(std::string(key));
    const bool is_found = found != matches_.end() && found->second.is_found;
    if (!is_found) missing_.put(row);
    if (is_found ? found->second.is_ambiguous : if_missing_ == "error") {
      reject(row, fmt::format("row {}", rows_),
             is_found ? "several reference rows match, and differ" : "no reference row matches",
             is_found ? R"(name more fields in on, or write if_several = "first" or "last")" : "");
    } else if (is_found || if_missing_ == "null") {
      joined_.assign(row.begin(), row.end());
      if (is_found) add_values(joined_, found->second.row);
      joined_.resize(fields().size());
      out(joined_);
    }
  }

  Formulas formulas_;
  std::string if_missing_;
  std::string if_several_;
  Outlet& missing_;
  std::vector<transform::Expression> ours_;
  Positions taken_;  // Of the reference rows.
  SortKey key_;
  Session* session_ = nullptr;
  std::optional<Probe> probe_;
  std::unordered_map<std::string, Match> matches_;  // Of a table, those that were asked for lately.
  std::size_t bytes_ = 0;
  bool has_reference_ = false;
  Spool waiting_;
  std::uint64_t rows_ = 0;
  std::vector<Value> values_;
  std::vector<Value> joined_;
};

}  // namespace

StepKinds lookup_steps() {
  using enum config::OptionType;
  using enum config::OptionRole;
  return {
      {.name = "lookup",
       .help = "Adds the fields of the matching row of a table, or of a second input that fits in memory.",
       .ports = {.most_inputs = 2, .inputs = {"rows", "reference"}, .outlets = {"missing"}},
       .execution = ExecutionClass::kWaits,
       .options = {{.name = "on",
                    .type = kPairs,
                    .required = true,
                    .role = kExpression,
                    .help = "Each field of the table with the expression that it must equal, as in `{ id = "
                            "\"city_id\" }`."},
                   connection_option(),
                   {.name = "table",
                    .role = kTableName,
                    .help = "The table to look in, if there is no second input."},
                   types_option(),
                   {.name = "fields",
                    .type = kNames,
                    .role = kField,
                    .default_help = "All but those in `on`",
                    .help = "The fields to add."},
                   prefix_option(),
                   {.name = "if_missing",
                    .type = kChoice,
                    .choices = {"null", "drop", "error"},
                    .default_value = "null",
                    .help = "What happens to a row without a match."},
                   {.name = "if_several",
                    .type = kChoice,
                    .choices = {"error", "first", "last"},
                    .default_value = "error",
                    .help = "What happens to a row with several matches."}},
       .make = make_step<Lookup>}};
}

}  // namespace tailrace::flows
