#include "capture/hiding/wildcard_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "config/values.h"
#include "transform/hiding/inheritance.h"

namespace tailrace::capture {
namespace {

class WildcardNames {
 public:
  WildcardNames(const SourceContext& context, const config::TableEntry& entry, std::vector<Plan>& plans)
      : context_(context), entry_(entry) {
    for (Plan& plan : plans) {
      if (plan.info.columns.empty() || !entry.names(plan.name, plan.info.in_default_space)) continue;
      selected_.push_back(&plan);
      add(plan.info.column_names());
      derived_.push_back(plan.options.names("derive"));
    }
  }

  // Returns whether a table has the name.
  bool check(std::string_view option, const std::string& name) {
    if (has(option, name)) return true;
    std::optional<Error> problem;
    try {
      if (!selected_.empty()) ask_other_sources();
    } catch (const Error& error) {
      problem = error.within(fmt::format(R"(looking for column "{}" in the other sources)", name));
    }
    if (has(option, name)) return true;
    for (Plan* plan : selected_) {
      if (plan->problem) continue;
      plan->problem = problem.value_or(entry_.options.error(
          option, fmt::format(R"({} names "{}", but no selected table has such a column)", option, name),
          config::suggest(name, {known_.begin(), known_.end()})));
    }
    return false;
  }

 private:
  void add(const std::vector<std::string>& names) {
    for (const std::string& name : names) known_.insert(lower_case(name));
  }

  [[nodiscard]] bool has(std::string_view option, const std::string& name) const {
    const auto derives = [&](const std::vector<std::string>& names) {
      return std::ranges::count(names, lower_case(name), lower_case) > 0;
    };
    return known_.contains(lower_case(name)) ||
           (option != "derive" && std::ranges::any_of(derived_, derives));
  }

  void ask_other_sources() {
    if (has_asked_) return;
    for (const config::Endpoint& source : context_.config.sources) {
      if (source.name == context_.source.name || source.reads_topics() ||
          !config::matches(entry_.source, source.name))
        continue;
      const std::unique_ptr<db::Database> database = db::connect(source, db::Purpose::kSource, context_.stop);
      std::vector<TableName> names;
      for (const db::ListedTable& table : database->list_tables()) {
        if (entry_.names(table.name, table.in_default_space)) names.push_back(table.name);
      }
      for (const db::TableInfo& table : database->describe(names)) add(table.column_names());
    }
    has_asked_ = true;
  }

  const SourceContext& context_;
  const config::TableEntry& entry_;
  std::vector<Plan*> selected_;
  std::set<std::string> known_;
  std::vector<std::vector<std::string>> derived_;
  bool has_asked_ = false;
};

}  // namespace

std::map<std::string, std::string> check_wildcard_names(const SourceContext& context,
                                                        const stream::Stream* stream,
                                                        std::vector<Plan>& plans) {
  std::map<std::string, std::string> entries;
  for (const config::TableEntry* entry : context.config.entries(context.source.name)) {
    std::optional<WildcardNames> names;
    const auto check = [&](std::string_view option, const std::string& name) {
      // It was no typing error, so dropping the last such column must not stop the other tables.
      const std::string entry_key = "hidden_name/" + lower_case(name);
      if (stream != nullptr && stream->metadata(entry_key)) return;
      if (!names) names.emplace(context, *entry, plans);
      if (names->check(option, name)) entries[entry_key] = "1";
    };
    for (const std::string& name : entry->options.names("include")) check("include", name);
    if (!entry->is_wildcard()) continue;
    for (const std::string& name : entry->options.names("exclude")) check("exclude", name);
    for (const std::string& name : entry->options.names("derive")) {
      if (transform::reads_own_name(entry->options, name)) check("derive", name);
    }
  }
  return entries;
}

}  // namespace tailrace::capture
