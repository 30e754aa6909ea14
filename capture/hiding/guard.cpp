#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "capture/hiding/former_names.h"
#include "capture/hiding/hiding.h"
#include "capture/hiding/suspects.h"
#include "capture/hiding/wildcard_names.h"

// Stops the tables into which hidden values may have moved.
namespace tailrace::capture {
namespace {

// For a table that was stored before its columns were remembered. The types of hidden ones are not known.
stream::SourceTable guess_source_table(const Schema& stored, const config::Options& options,
                                       const Plan* plan) {
  stream::SourceTable table{.name = stored.name};
  for (const Column& column : stored.columns) {
    const std::string& name = stored.transform.empty() ? column.name : column.replaces;
    if (name.empty()) continue;
    const bool is_hidden = !stream::derivation_of(column).empty();
    table.columns.push_back({name, 0, column.type.kind, is_hidden ? "" : column.type.declared, is_hidden});
  }
  const std::vector<std::string> now =
      plan == nullptr ? std::vector<std::string>() : plan->info.column_names();
  for (const std::string& name : options.names("exclude")) {
    const auto found = std::ranges::find(now, lower_case(name), lower_case);
    const std::string& spelt = found == now.end() ? name : *found;
    if (table.column(spelt) != nullptr || options.has("derive." + name)) continue;
    const std::ptrdiff_t place = found == now.end() ? std::ssize(table.columns) : found - now.begin();
    table.columns.insert(table.columns.begin() + std::min(place, std::ssize(table.columns)),
                         {.name = spelt, .is_hidden = true});
  }
  return table;
}

config::FileError suspect_error(const Plan& plan, const std::vector<Suspect>& suspects) {
  const Suspect& first = suspects.front();
  std::vector<std::string> names;
  for (const Suspect& suspect : suspects) {
    const std::string quoted = enclose(suspect.column, '"');
    if (std::ranges::count(names, quoted) == 0) names.push_back(quoted);
  }
  return plan.options.error(
      "name",
      fmt::format(R"({} {} may hold what was hidden as "{}"{})", names.size() == 1 ? "column" : "columns",
                  join(names), first.hidden,
                  first.table == plan.name ? "" : " in table " + first.table.text()),
      fmt::format(R"(in an entry for "{0}", hide it with exclude = [{1}] or with derive; if it may be seen, )"
                  R"(write include = [{1}])",
                  plan.info.in_default_space ? plan.name.table : plan.name.text(), join(names)));
}

class HidingGuard {
 public:
  HidingGuard(const SourceContext& context, const stream::Stream& stream, std::vector<Plan>& plans)
      : context_(context), stream_(stream), plans_(plans) {
    for (const Plan& plan : plans) planned_[plan.name] = &plan;
    for (stream::SourceTable& table : stream.hidden().source_tables()) known_[table.name] = std::move(table);
    for (const SchemaPtr& stored : stream.catalog().newest()) {
      if (!known_.contains(stored->name)) guess(*stored);
    }
    for (const auto& [name, table] : known_) {
      if (table.hides_any()) hiding_.push_back(&table);
    }
  }

  // Returns the tables that pass, and differ from what is remembered.
  std::vector<stream::SourceTable> run() {
    std::vector<stream::SourceTable> changed;
    std::vector<Plan*> all;
    all.reserve(plans_.size());
    for (Plan& plan : plans_) all.push_back(&plan);
    check_each(all, [&](const Plan& plan) {
      check_heirs(plan);
      const auto known = known_.find(plan.name);
      const stream::SourceTable* const before = known == known_.end() ? nullptr : &known->second;
      stream::SourceTable now = source_table_of(plan, before);
      if (before != nullptr && *before == now && !guessed_.contains(plan.name)) return;
      check(plan, before, now);
      changed.push_back(std::move(now));
    });
    check_each(all, [&](const Plan& plan) { check_lookups(plan); });
    return changed;
  }

 private:
  void guess(const Schema& stored) {
    std::optional<config::Options> options;
    try {
      options = context_.config.table_options(context_.source.name, stored.name, stored.in_default_space);
    } catch (const Error&) {
      options.reset();  // Entries compete for the table, and its plan says so.
    }
    const auto plan = planned_.find(stored.name);
    known_[stored.name] = guess_source_table(stored, options.value_or(config::Options()),
                                             plan == planned_.end() ? nullptr : plan->second);
    guessed_.insert(stored.name);
  }

  void check(const Plan& plan, const stream::SourceTable* before, const stream::SourceTable& now) {
    const bool is_same_table = before != nullptr && before->id != 0 && before->id == now.id;
    // A table that we know can have been swapped for another, but then its hidden column is new here.
    const auto is_new = [&](const std::string& column) {
      return before == nullptr || before->column(column) == nullptr;
    };
    const bool may_be_copy = !is_same_table && std::ranges::any_of(now.columns, [&](const auto& column) {
      return !column.is_hidden && is_new(column.name);
    });
    std::vector<Suspect> suspects;
    for (const stream::SourceTable* other : hiding_) {
      if (other == before || (other->id != 0 && other->id == now.id && !is_same_table)) {
        std::ranges::copy(suspects_after_change(context_, stream_, plan, *other, now),
                          std::back_inserter(suspects));
      } else if (may_be_copy) {
        std::ranges::copy_if(suspects_in_copy(*other, !planned_.contains(other->name), now),
                             std::back_inserter(suspects), is_new, &Suspect::column);
      }
    }
    refuse(plan, std::move(suspects));
  }

  // An inheriting table that is no longer captured by itself gives its rows to its parent.
  void check_heirs(const Plan& plan) {
    if (plan.info.heir_ids.empty()) return;
    std::vector<Suspect> suspects;
    for (const stream::SourceTable* heir : hiding_) {
      if (std::ranges::count(plan.info.heir_ids, heir->id) == 0) continue;
      for (const auto& column : source_table_of(plan, nullptr).columns) {
        const stream::SourceTable::Column* const theirs = heir->column(column.name);
        if (!column.is_hidden && theirs != nullptr && theirs->is_hidden)
          suspects.push_back({column.name, heir->name, column.name});
      }
    }
    refuse(plan, std::move(suspects));
  }

  // Throws unless the plan includes them all.
  void refuse(const Plan& plan, std::vector<Suspect> suspects) {
    const std::vector<std::string> included = plan.options.names("include");
    std::erase_if(suspects, [&](const Suspect& suspect) {
      return std::ranges::count(included, lower_case(suspect.column), lower_case) > 0;
    });
    if (suspects.empty()) return;
    suspects_[plan.name] = suspects;
    throw suspect_error(plan, suspects);
  }

  void check_lookups(const Plan& plan) const {
    if (!plan.transform) return;
    for (const transform::Lookup& lookup : plan.transform->lookups) {
      const auto found = suspects_.find(lookup.table.name);
      if (found == suspects_.end()) continue;
      const auto is_read = [&](const Suspect& suspect) {
        return std::ranges::count(lookup.read.columns, suspect.column, &Column::name) > 0;
      };
      if (std::ranges::any_of(found->second, is_read))
        throw suspect_error(*planned_.at(found->first), found->second).within("lookup " + lookup.name);
    }
  }

  const SourceContext& context_;
  const stream::Stream& stream_;
  std::vector<Plan>& plans_;
  std::map<TableName, const Plan*> planned_;
  std::map<TableName, stream::SourceTable> known_;
  std::set<TableName> guessed_;
  std::vector<const stream::SourceTable*> hiding_;
  std::map<TableName, std::vector<Suspect>> suspects_;
};

}  // namespace

void check_hiding(const SourceContext& context, const stream::Stream* stream, std::vector<Plan>& plans) {
  check_wildcard_names(context, stream, plans);
  if (stream != nullptr) HidingGuard(context, *stream, plans).run();
}

void accept_hiding(const SourceContext& context, stream::Stream& stream, std::vector<Plan>& plans) {
  stream.save_metadata(check_wildcard_names(context, &stream, plans));
  const std::vector<stream::SourceTable> changed = HidingGuard(context, stream, plans).run();
  // First, since a table that is remembered no longer counts as changed after a crash.
  hide_under_former_names(stream, plans, changed);
  stream.hidden().remember(changed);
}

}  // namespace tailrace::capture
