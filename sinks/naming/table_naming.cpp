#include "sinks/naming/table_naming.h"

#include <algorithm>
#include <cctype>
#include <iterator>
#include <tuple>

#include "config/target.h"
#include "sinks/capabilities.h"
#include "sinks/delivery/target_state.h"
#include "sinks/topic_loader/topic_metadata.h"
#include "stream/catalog/arrivals.h"

namespace tailrace::sinks {
namespace {

// Names that can collide in any style have the same.
std::string loose_name(std::string_view name) {
  std::string loose = fold_case(name);
  std::erase_if(loose, [](unsigned char each) { return each < 0x80 && std::isalnum(each) == 0; });
  return loose;
}

std::string prefixed_loose_name(const Schema& schema) {
  return loose_name(schema.in_default_space ? schema.name.table : schema.name.text());
}

}  // namespace

TableNaming::TableNaming(const Route& route, const Sink& sink, bool has_spaces)
    : naming_route_(route), sink_(sink), has_spaces_(has_spaces), style_(name_style(route.sink.options)) {}

TableNaming::Known& TableNaming::entry_for(const Schema& schema) const {
  ByLooseSpace& tables = known_tables_[loose_name(schema.name.table)][schema.name.table];
  const std::string space = loose_name(schema.name.space);
  const auto [first, end] = tables.equal_range(space);
  auto found =
      std::find_if(first, end, [&](const auto& each) { return each.second.schema.name == schema.name; });
  if (found == end) found = tables.emplace(space, Known());
  found->second.schema = {.engine = schema.engine,
                          .name = schema.name,
                          .in_default_space = schema.in_default_space,
                          .source_id = schema.source_id,
                          .shard = schema.shard};
  return found->second;
}

void TableNaming::introduce(const Schema& schema, bool is_present) const {
  entry_for(schema).is_present = is_present;
}

TableName TableNaming::fill(const std::string& pattern, const TableName& table, NameStyle style) const {
  return config::fill_target(pattern, naming_route_.source.name,
                             {in_style(table.space, style), in_style(table.table, style)}, has_spaces_);
}

TableNaming::Spellings TableNaming::spell(const std::string& pattern, const TableName& table,
                                          NameStyle style) const {
  const AllowsName allows = allows_name();
  const TableName unstyled = fill(pattern, table, NameStyle::kKeep);
  TableName plain = adapt_name(fill(pattern, table, style));
  if (pattern.find('{') == std::string::npos) return {unstyled, plain, plain};  // A person has chosen it.
  if (allows != nullptr && !plain.space.empty() && !allows(plain.space))
    plain.space = distinct_name(plain.space, unstyled.space, allows);
  const TableName distinct{plain.space, distinct_name(plain.table, unstyled.text(), allows)};
  return {unstyled, allows == nullptr || allows(plain.table) ? plain : distinct, distinct};
}

TableName TableNaming::usual_target(const Schema& schema, const config::Options& table) const {
  return adapt_name(fill(target_pattern(schema, table), schema.name, style_));
}

bool TableNaming::is_in_style(const Schema& schema, const config::Options& table,
                              const TableName& target) const {
  const Spellings names = spell(target_pattern(schema, table), schema.name, style_);
  return target == names.plain || target == names.distinct;
}

bool TableNaming::has_loaded(const Schema& schema, const TableName& target) const {
  if (TargetState::of(sink_, {.schema = &schema, .target = target}).table_name == schema.name.text())
    return true;
  const std::optional<StoredVersion> of_topic = StoredVersion::of(sink_.all_metadata(), target);
  return of_topic && of_topic->schema.name == schema.name;
}

std::vector<TableName> TableNaming::loaded_names(const Schema& schema, const std::string& pattern) const {
  std::vector<TableName> names;
  for (const NameStyle style : {style_, NameStyle::kKeep, NameStyle::kLower, NameStyle::kSnakeCase}) {
    const Spellings spellings = spell(pattern, schema.name, style);
    for (const TableName& name : {spellings.plain, spellings.distinct}) {
      if (std::ranges::count(names, name) == 0) names.push_back(name);
    }
  }
  std::erase_if(names, [&](const TableName& name) { return !has_loaded(schema, name); });
  return names;
}

std::vector<TableName> TableNaming::loaded_targets(const Schema& schema, const config::Options& table) const {
  return loaded_names(schema, target_pattern(schema, table));
}

// Dropping a target of another style is how a person asks for the present one.
std::optional<TableName> TableNaming::loaded_target(const Schema& schema, const std::string& pattern) const {
  const std::vector<TableName> loaded = loaded_names(schema, pattern);
  if (loaded.empty()) return std::nullopt;
  const Spellings present = spell(pattern, schema.name, style_);
  const bool has_present_style = loaded[0] == present.plain || loaded[0] == present.distinct;
  if (has_present_style && loaded.size() == 1) return loaded[0];
  const auto found = std::ranges::find_if(loaded, [&](const TableName& name) { return has_target(name); });
  if (found != loaded.end()) return *found;
  return has_present_style ? std::optional(loaded[0]) : std::nullopt;
}

// Shards in different schemas are meant for one target, however each is spelt.
std::vector<const TableNaming::Known*> TableNaming::namesakes(const Schema& schema) const {
  const std::string space = loose_name(schema.name.space);
  std::vector<const Known*> found;
  for (const auto& [spelling, tables] : known_tables_.at(loose_name(schema.name.table))) {
    const bool spans_spaces = spelling != schema.name.table && schema.shard.empty();
    const auto [first, end] =
        spans_spaces ? std::pair(tables.begin(), tables.end()) : tables.equal_range(space);
    for (auto each = first; each != end; ++each) {
      if (each->second.schema.name != schema.name) found.push_back(&each->second);
    }
  }
  std::ranges::copy(prefixed_namesakes(schema), std::back_inserter(found));
  return found;
}

// Where a schema becomes a prefix, "sales.orders" meets "sales_orders".
std::vector<const TableNaming::Known*> TableNaming::prefixed_namesakes(const Schema& schema) const {
  if (!schema.shard.empty()) return {};
  std::vector<const Known*> found;
  const std::string whole = prefixed_loose_name(schema);
  for (std::size_t at = 0; at < whole.size(); ++at) {
    const auto ending = known_tables_.find(whole.substr(at));
    if (ending == known_tables_.end() || ending->first == loose_name(schema.name.table)) continue;
    for (const auto& [spelling, tables] : ending->second) {
      for (const auto& [its_space, other] : tables) {
        if (other.schema.shard.empty() && prefixed_loose_name(other.schema) == whole) found.push_back(&other);
      }
    }
  }
  return found;
}

bool TableNaming::gives_way(const Known& own, const Spellings& wanted, const Known& other) const {
  const config::Config& config = naming_route_.config;
  const Schema& rival = other.schema;
  const std::optional<config::Options> options =
      config.table_options(naming_route_.source.name, rival.name, rival.in_default_space);
  const bool contends = other.is_present && options && config::goes_to(*options, naming_route_.sink);
  const std::string pattern = target_pattern(rival, options.value_or(config.table_defaults));
  const Spellings its = spell(pattern, rival.name, style_);
  const bool meets_by_prefix = loose_name(rival.name.table) != loose_name(own.schema.name.table);
  if (its.unstyled == wanted.unstyled && !meets_by_prefix) return false;
  const auto is_wanted = [&](const TableName& name) { return fold_name(name) == fold_name(wanted.plain); };
  // A table that was renamed goes on in the target of its old name.
  const bool is_itself = rival.source_id != 0 && rival.source_id == own.schema.source_id;
  if (const std::optional<TableName> loaded = loaded_target(rival, pattern))
    return is_wanted(*loaded) && !(is_itself && *loaded == wanted.plain) && (contends || has_target(*loaded));
  if (!contends || is_itself || !is_wanted(its.plain) || own.given == wanted.plain) return false;
  if (other.given) return is_wanted(*other.given);
  // Without the metadata, the targets themselves still tell which table gave way.
  if (has_target(wanted.distinct) || its.plain == its.distinct) return true;
  const auto rank = [](const Spellings& each, const Schema& table) {
    return std::tuple(each.plain == each.unstyled, each.unstyled, table.name.table.size());
  };
  return !has_target(its.distinct) && rank(wanted, own.schema) < rank(its, rival);
}

TableName TableNaming::new_target(const Known& own, const std::string& pattern) const {
  const Schema& schema = own.schema;
  const Spellings wanted = spell(pattern, schema.name, style_);
  // A shard joins the others, also in a target from before `names` was set.
  if (!schema.shard.empty() && style_ != NameStyle::kKeep) {
    const TableName kept = spell(pattern, schema.name, NameStyle::kKeep).plain;
    if (fold_name(kept) != fold_name(wanted.plain) && !has_target(wanted.plain) && has_target(kept))
      return kept;
  }
  if (pattern.find("{table}") == std::string::npos && pattern.find("{qualified}") == std::string::npos)
    return wanted.plain;
  const bool has_rival = std::ranges::any_of(
      namesakes(schema), [&](const Known* other) { return gives_way(own, wanted, *other); });
  return has_rival ? wanted.distinct : wanted.plain;
}

TableName TableNaming::name_target(const Schema& schema, const config::Options& table) const {
  const std::string pattern = target_pattern(schema, table);
  Known& own = entry_for(schema);
  const std::optional<TableName> loaded = loaded_target(schema, pattern);
  const TableName target = loaded ? *loaded : new_target(own, pattern);
  own.given = target;
  return target;
}

// A table is announced before it is stored, so in this order none is missed.
void introduce_tables(Sink& sink, const stream::Stream& stream) {
  const auto* const naming = capability<TableNaming>(sink);
  if (naming == nullptr) return;
  for (const Schema& schema : stream::announced_arrivals(stream)) naming->introduce(schema);
  const stream::Catalog& catalog = stream.catalog();
  for (const SchemaPtr& schema : catalog.newest())
    naming->introduce(*schema, !catalog.is_retired(schema->table_id));
}

}  // namespace tailrace::sinks
