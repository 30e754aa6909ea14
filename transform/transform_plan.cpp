#include "transform/transform_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "config/target.h"
#include "model/row.h"
#include "model/row_id.h"
#include "transform/expression/casts.h"
#include "transform/hiding/inheritance.h"
#include "transform/options.h"
#include "transform/placed.h"
#include "transform/row_scope.h"
#include "transform/selection.h"

namespace tailrace::transform {
namespace {

constexpr int kLongestShard = 160;

OnFail action_named(const std::string& name) {
  if (name == "warn") return OnFail::kWarn;
  return name == "quarantine" ? OnFail::kQuarantine : OnFail::kStop;
}

class TransformPlanner {
 public:
  TransformPlanner(const config::Endpoint& source, db::Database& database, const config::Options& options,
                   const db::TableInfo& info)
      : source_(source),
        database_(database),
        options_(options),
        info_(info),
        scope_(info, db::enforces_types(source.engine),
               {source.name, info.name, read_hash_key(options, source.folder)}) {}

  TransformPlan run() {
    transform_.on_bad_value = action_named(options_.text("on_bad_value"));
    keep_columns();
    transform_.lookups.reserve(options_.parts("lookups").size());
    for (const config::Options& lookup : options_.parts("lookups")) add_lookup(lookup);
    note_checked(scope_.take_dependencies());
    add_filter();
    for (const std::string& name : options_.names("derive")) derive(name);
    for (const config::Options& rule : options_.parts("rules"))
      transform_.rules.push_back(
          {rule.text("name"), condition(rule, "check"), 0, action_named(rule.text("on_fail"))});
    note_checked(scope_.take_dependencies());
    for (const std::string& name : options_.names("types")) override_type(name);
    plan_input();
    plan_output();
    transform_.slots = scope_.slots();
    for (const Lookup& lookup : transform_.lookups) put_string(essence_, lookup.read.signature());
    put_string(essence_, transform_.input.signature() + transform_.output.signature());
    transform_.output.transform =
        digest(essence_ + scope_.surroundings().source + scope_.surroundings().hash_key);
    return std::move(transform_);
  }

 private:
  // A column of the output, under its name before any rename.
  struct Offer {
    std::string name;
    std::size_t slot = 0;
    std::optional<Expression> computed;  // Else it copies the source's column at `slot`.
    Dependencies dependencies;
  };

  // Every text goes through here, so that a change to any of them starts a scan.
  // Their digest is stored, so an on_fail that is not set stays empty instead of getting its default.
  template <typename Use>
  Expression expression(const config::Options& options, const std::string& option, Use use) {
    for (const std::string& text :
         {option, options.text(option), options.text("name"), options.text("on_fail", "")})
      put_string(essence_, text);
    return read_placed(options, option, [&](const std::string& text) { return use(parse_expression(text)); });
  }

  Expression condition(const config::Options& options, const std::string& option) {
    return expression(options, option, [&](const Term& term) { return as_condition(compile(term, scope_)); });
  }

  static void refuse_varying(const Expression& made, const config::Options& options,
                             const std::string& option) {
    if (made.varies)
      throw options.error(option,
                          option + " depends on the time, and a row is not looked at again as time passes",
                          "use a fixed date");
  }

  void keep_columns() {
    std::vector<std::string> known = info_.column_names();
    check_column_names(options_, "columns", known);
    std::ranges::copy(options_.names("derive"), std::back_inserter(known));
    for (const std::string_view option :
         {"exclude", "compare", "types", "rename", "target_key", "unique", "entity"})
      check_column_names(options_, option, known);
    for (std::size_t at = 0; at < info_.columns.size(); ++at) {
      if (is_kept(options_, info_.columns[at].name)) offers_.push_back({info_.columns[at].name, at});
    }
    essence_ = options_.text("on_bad_value", "stop");
  }

  db::TableInfo reference_table(const config::Options& lookup) {
    const std::string name = lookup.text("table");
    std::optional<db::TableInfo> table = database_.find_table({.table = name});
    if (const std::size_t dot = name.find('.'); !table && dot != std::string::npos)
      table = database_.find_table({name.substr(0, dot), name.substr(dot + 1)});
    if (table) return *table;
    std::vector<std::string> known;
    for (const db::ListedTable& each : database_.list_tables())
      known.push_back(each.in_default_space ? each.name.table : each.name.text());
    throw lookup.error("table", fmt::format(R"(the source has no table "{}")", name),
                       config::suggest(name, known));
  }

  void add_lookup(const config::Options& options) {
    Lookup& lookup = transform_.lookups.emplace_back(Lookup{
        .name = options.text("name"), .table = reference_table(options), .every = options.duration("every")});
    lookup.read = {.engine = source_.engine, .name = lookup.table.name};
    if (options.names("on").empty())
      throw options.error("on", "on is empty", R"(write on = { id = "city_id" })");
    for (const std::string& name : options.names("on")) {
      Expression theirs = scope_.reference_column(lookup, named_column(options, "on", name, lookup.table));
      lookup.ours.push_back(expression(options, "on." + name, [&](const Term& term) {
        Expression ours = compile(term, scope_);
        if (promotion_cost(theirs.type.kind, ours.type.kind))
          theirs = promoted(std::move(theirs), ours.type.kind);
        return promoted(std::move(ours), theirs.type.kind);
      }));
      refuse_varying(lookup.ours.back(), options, "on." + name);
      lookup.theirs.push_back(std::move(theirs));
    }
    scope_.add_lookup(lookup);
  }

  void note_checked(const Dependencies& dependencies) {
    transform_.checked_slots.insert(dependencies.slots.begin(), dependencies.slots.end());
  }

  void add_filter() {
    if (options_.text("where").empty()) return;
    const Expression& filter = transform_.filter.emplace(condition(options_, "where"));
    const Dependencies dependencies = scope_.take_dependencies();
    note_checked(dependencies);
    transform_.filter_looks_up = std::ranges::any_of(
        dependencies.slots, [&](std::size_t slot) { return slot >= info_.columns.size(); });
    refuse_varying(filter, options_, "where");
  }

  Offer* find_offer(const std::string& name) {
    const auto found = std::ranges::find(offers_, name, &Offer::name);
    return found == offers_.end() ? nullptr : &*found;
  }

  void derive(const std::string& name) {
    std::optional<std::size_t> copied;
    Step step{.name = "derive." + name, .slot = scope_.new_slot()};
    scope_.take_dependencies();
    step.expression = expression(options_, step.name, [&](const Term& term) {
      copied = scope_.copied_by(term);
      return compile(term, scope_);
    });
    // A target's column would pad the decimals, and then differ from what was emitted.
    if (const ValueType type = step.expression.type; !copied && type.kind == Kind::kDecimal && type.size > 0)
      step.expression.run = [run = std::move(step.expression.run), type](Frame& frame) {
        return cast(run(frame), type, frame);
      };
    Expression result = step.expression;
    if (!copied) {
      result.run = [slot = step.slot](Frame& frame) { return frame.slots[slot]; };
      transform_.columns.push_back(step);
    }
    Dependencies dependencies = scope_.take_dependencies();
    dependencies.formula =
        digest(dependencies.formula + options_.text(step.name) + scope_.surroundings().hash_key);
    scope_.add_derived(name, {result.type, result.run, result.varies}, dependencies);
    if (std::ranges::count(options_.names("exclude"), name) > 0) return;
    const Offer offer = copied ? Offer{name, *copied} : Offer{name, step.slot, step.expression, dependencies};
    if (Offer* const replaced = find_offer(name)) {
      *replaced = offer;
    } else {
      offers_.push_back(offer);
    }
  }

  Offer& needed_offer(const std::string& name, std::string_view user) {
    if (Offer* const offer = find_offer(name)) return *offer;
    throw left_out(options_, name, user);
  }

  void override_type(const std::string& name) {
    Offer& offer = needed_offer(name, "types");
    const std::string option = "types." + name;
    Expression from = offer.computed ? *offer.computed : scope_.source_column(offer.slot);
    const ValueType type = read_placed(options_, option, [&](const std::string& text) {
      const ValueType wanted = parse_type(text);
      if (can_cast(from.type.kind, wanted.kind)) return wanted;
      throw Mistake(0, fmt::format("{} cannot become {}", from.type.text(), wanted.text()),
                    "derive the column instead");
    });
    // Text holds even those of MySQL's dates that no calendar has, which an expression cannot read.
    const bool keeps_spelling = is_dated(from.type.kind) && type.kind == Kind::kText;
    if (offer.computed || keeps_spelling || !db::enforces_types(source_.engine))
      from.run = [slot = offer.slot](Frame& frame) { return frame.slots[slot]; };
    if (!offer.computed) offer.dependencies = {.slots = {offer.slot}};
    offer.slot = scope_.new_slot();
    offer.computed = {
        type,
        [run = std::move(from.run), type](Frame& frame) { return cast_exactly(run(frame), type, frame); },
        from.varies};
    transform_.columns.push_back({option, *offer.computed, offer.slot});
  }

  void plan_input() {
    std::vector<std::string> read;
    for (std::size_t at = 0; at < info_.columns.size(); ++at) {
      if (scope_.is_used(at) || std::ranges::count(offers_, at, &Offer::slot) > 0)
        read.push_back(info_.columns[at].name);
    }
    if (read.empty() && !info_.columns.empty()) read.push_back(info_.columns.at(0).name);
    transform_.input = schema_to_read(options_, info_, source_.engine, read);
    for (const Column& column : transform_.input.columns) {
      transform_.input_slots.push_back(
          static_cast<std::size_t>(info_.column(column.name) - info_.columns.data()));
      transform_.is_used.push_back(scope_.is_used(transform_.input_slots.back()));
    }
  }

  void emit(const std::string& name, const Offer& offer, std::string_view option) {
    Schema& output = transform_.output;
    if (std::ranges::count(output.column_names(), lower_case(name), lower_case) > 0)
      throw options_.error(option, fmt::format(R"(two columns would be called "{}")", name),
                           "rename or exclude one of them");
    Column& column = output.columns.emplace_back(Column{.id = ++output.last_column_id, .name = name});
    if (offer.computed) {
      column.type = offer.computed->type.column_type();
      column.formula = offer.dependencies.formula;
    } else {
      const db::ColumnInfo& copied = info_.columns[offer.slot];
      column.type = copied.type;
      column.copy_of = copied.name;
      if (offer.name == copied.name) column.number = copied.number;
    }
    if (info_.column(offer.name) != nullptr) column.replaces = offer.name;
    transform_.output_slots.push_back(offer.slot);
    transform_.output_reads.push_back(offer.computed ? offer.dependencies.slots : std::set{offer.slot});
  }

  // Whether only the passing of time could change it while the copied columns stay the same.
  [[nodiscard]] bool only_ages(const Offer& offer) const {
    const auto is_copied = [&](std::size_t slot) {
      return std::ranges::count(offers_, slot, &Offer::slot) > 0;
    };
    return offer.computed && offer.computed->varies &&
           std::ranges::all_of(offer.dependencies.slots, is_copied);
  }

  void plan_output() {
    Schema& output = transform_.output = transform_.input;
    output.columns.clear();
    output.key.clear();
    output.compared.clear();
    output.last_column_id = 0;
    const std::vector<std::string> compared = options_.names("compare");
    for (const std::string& name : compared) needed_offer(name, "compare");
    for (const std::string& name : options_.names("rename")) needed_offer(name, "rename");
    for (const Offer& offer : offers_) {
      const bool counts = compared.empty() ? !only_ages(offer) : std::ranges::count(compared, offer.name) > 0;
      if (counts) output.compared.push_back(output.columns.size());
      emit(options_.text("rename." + offer.name, offer.name), offer,
           options_.has("rename") ? "rename" : "derive");
    }
    if (output.columns.empty())
      throw options_.error("name", "there is no column to capture", "keep at least one");
    if (needs_row_ids(options_, info_)) {
      add_row_id();
    } else {
      plan_key();
    }
    if (!options_.text("source_column").empty()) add_shard();
  }

  void plan_key() {
    Schema& output = transform_.output;
    const std::vector<std::string> source_key = transform_.input.key_names();
    const std::vector<std::string> key =
        options_.names("target_key").empty() ? source_key : options_.names("target_key");
    std::vector<std::string> copied;
    for (const std::string& name : key) {
      const Offer& offer = needed_offer(name, "the key");
      if (offer.computed) refuse_varying(*offer.computed, options_, "derive." + name);
      output.key.push_back(static_cast<std::size_t>(&offer - offers_.data()));
      copied.push_back(output.columns[output.key.back()].copy_of);
    }
    if (copied == source_key) return;
    output.source_key = source_key.empty() ? std::vector<std::string>{"row"} : source_key;
    if (output.fingerprints) {
      throw options_.error("remember",
                           "the target's key is not the source's, which fingerprints cannot follow",
                           R"(write remember = "rows")");
    }
    for (const std::string& name : source_key) {
      if (std::ranges::count(output.columns, name, &Column::copy_of) > 0) continue;
      transform_.notes.push_back(fmt::format(
          R"(column "{}" is in the source's key, so the state folder and messages hold its values although no sink gets them; if they are secret, choose another key)",
          name));
    }
  }

  // A row is found again by its values, so all of them must count, and must come out the same each time.
  void add_row_id() {
    const auto refuse = [&](const std::string& option, std::string_view fault) {
      return options_.error(
          option, fmt::format("{} {}, and the table has none", option, fault),
          R"(name the columns that tell rows apart with key = ["..."], or write capture = "reload")");
    };
    for (const char* option : {"compare", "target_key"}) {
      if (!options_.names(option).empty()) throw refuse(option, "needs a key");
    }
    if (const std::string load = options_.text("load"); load == "history" || load == "soft_delete") {
      throw options_.error("load", fmt::format(R"(load = "{}" needs a key, and the table has none)", load),
                           R"(name one with key = ["..."], or choose "upsert" or "append")");
    }
    for (const Offer& offer : offers_) {
      if (offer.computed && offer.computed->varies && !only_ages(offer))
        throw refuse("derive." + offer.name, "depends on the time and on a hidden column, which needs a key");
    }
    // A row that went on would count as a held one later, and its delete would not find it.
    for (const Step& rule : transform_.rules) {
      if (rule.expression.varies && rule.on_fail != OnFail::kWarn) {
        throw options_.error(
            "rules",
            fmt::format(R"(rule "{}" depends on the time, which needs a key, and the table has none)",
                        rule.name),
            R"(name one with key = ["..."], or write on_fail = "warn")");
      }
    }
    Schema& output = transform_.output;
    if (std::ranges::count(output.column_names(), kRowIdName, lower_case) > 0)
      throw options_.error("name", fmt::format(R"(two columns would be called "{}")", kRowIdName),
                           "the table has no key, and so gets one of that name: rename or exclude its own");
    output.key.push_back(output.columns.size());
    output.compared.push_back(output.columns.size());
    output.columns.emplace_back(row_id_column()).id = ++output.last_column_id;
    transform_.output_slots.push_back(scope_.new_slot());
    transform_.output_reads.emplace_back();
  }

  void add_shard() {
    Schema& output = transform_.output;
    const std::string pattern = config::fit_to_space(options_.text("source_value"), info_.in_default_space);
    output.shard = config::fill_target(pattern, source_.name, info_.name, false).table;
    if (output.shard.empty() || output.shard.size() > kLongestShard)
      throw options_.error("source_value", fmt::format("source_value must have 1 to {} bytes", kLongestShard),
                           R"(write "{source}.{table}", or a name)");
    const Step& step = transform_.columns.emplace_back(
        Step{"source_column",
             {{Kind::kText, kLongestShard}, [shard = output.shard](Frame&) { return Value::text(shard); }},
             scope_.new_slot()});
    if (!output.key.empty()) output.key.insert(output.key.begin(), output.columns.size());
    output.compared.push_back(output.columns.size());
    emit(options_.text("source_column"), {{}, step.slot, step.expression}, "source_column");
  }

  const config::Endpoint& source_;
  db::Database& database_;
  const config::Options& options_;
  const db::TableInfo& info_;
  RowScope scope_;
  TransformPlan transform_;
  std::vector<Offer> offers_;
  std::string essence_;
};

}  // namespace

void TransformPlan::put_reported_key(std::string& out, std::string_view source_key) const {
  if (!output.shard.empty() && !computes_key() && !input.key.empty())
    put_value(out, Value::text(output.shard));
  out += source_key;
}

std::string_view TransformPlan::source_key(std::string_view reported_key) const {
  if (output.shard.empty() || computes_key() || input.key.empty()) return reported_key;
  return reported_key.substr(RowReader(reported_key).next_encoded().size());
}

TransformPlanPtr plan_transform(const config::Endpoint& source, db::Database& database,
                                const config::Options& options, const db::TableInfo& info) {
  const config::Options fitted = fit_hiding(options, info.column_names());
  if (!is_transformed(fitted) && !needs_row_ids(fitted, info)) return nullptr;
  return std::make_shared<TransformPlan>(TransformPlanner(source, database, fitted, info).run());
}

}  // namespace tailrace::transform
