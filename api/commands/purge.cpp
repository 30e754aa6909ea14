// `tailrace purge`.

#include "sinks/hiding/purge.h"

#include <fmt/core.h>

#include <algorithm>

#include "api/commands.h"
#include "base/json_builder.h"
#include "capture/hiding/former_tables.h"
#include "sinks/quarantine/quarantine.h"
#include "transform/selection.h"

namespace tailrace::api {
namespace {

// The purge of one column of one table.
class ColumnPurge {
 public:
  ColumnPurge(const config::Config& config, SourceSupervisor& supervisor, const Schema& table,
              std::string column, bool views_only = false)
      : config_(config),
        supervisor_(supervisor),
        name_(table.name),
        column_(std::move(column)),
        views_only_(views_only),
        options_(config.table_options(supervisor.source().name, table.name, table.in_default_space)) {}

  // Changes nothing. Throws if the column may not be purged.
  void survey() {
    trace();
    look_at_sinks(false);
  }

  [[nodiscard]] bool knows_column() const {
    const auto is_in_a_target = [](const auto& each) { return !each.second.targets.empty(); };
    return !traced_.ids.empty() || !failures_.empty() ||
           (options_ && std::ranges::count(options_->names("exclude"), column_) > 0) ||
           (!sinks::original_of_copy(column_).empty() && std::ranges::any_of(holdings_, is_in_a_target));
  }

  // The state folder comes first, so that no retained event can bring a value back into a target. Each step
  // can be repeated.
  void erase() {
    const SourceSupervisor::Turn turn(supervisor_);
    if (awaits_capture_) capture(turn);
    const std::vector<stream::HiddenColumn> columns = stored_columns();
    check_key(columns);
    erase_stored(turn.stream(), newest_.table_id, columns);
    if (!views_only_) erase_under_former_names(turn.stream());
    look_at_sinks(true);
  }

  void add_rows(std::vector<std::vector<std::string>>& rows) const {
    const std::string& source = supervisor_.source().name;
    if (!stored_columns().empty()) rows.push_back({source, name_.text(), "state folder", column_, "all"});
    for (const auto& [sink, holdings] : holdings_) {
      for (const sinks::Holdings::InTarget& each : holdings.targets) {
        rows.push_back(
            {source, name_.text(), sink + ":" + each.target.text(), each.column,
             fmt::format(
                 "{}{}{}{}", each.values, each.spares_rows ? ", less those in rows of others" : "",
                 each.takes_rows ? ", with their rows" : "",
                 each.views.empty() ? "" : "; views that move to the loaded column: " + join(each.views))});
      }
    }
  }

  [[nodiscard]] Json json() const {
    std::vector<Json> targets;
    for (const auto& [sink, holdings] : holdings_) {
      for (const sinks::Holdings::InTarget& each : holdings.targets) {
        targets.emplace_back(JsonObject{{"sink", sink},
                                        {"target", each.target.text()},
                                        {"column", each.column},
                                        {"values", each.values},
                                        {"spares_rows", each.spares_rows},
                                        {"deletes_rows", each.takes_rows},
                                        {"moves_views", each.views}});
      }
    }
    return JsonObject{{"source", supervisor_.source().name},
                      {"table", name_.text()},
                      {"column", column_},
                      {"state_folder", !stored_columns().empty()},
                      {"targets", Json::array(targets)},
                      {"out_of_reach", out_of_reach()}};
  }

  [[nodiscard]] std::vector<std::string> out_of_reach() const {
    std::vector<std::string> places;
    for (const auto& [sink, holdings] : holdings_)
      std::ranges::copy(holdings.out_of_reach, std::back_inserter(places));
    std::ranges::copy(doubts_, std::back_inserter(places));
    places.emplace_back("backups of the state folder, and the targets' own backups and logs");
    return places;
  }

  [[nodiscard]] const std::vector<Error>& failures() const { return failures_; }

  // The same purge of each table that this one was before a rename, unless the request names that itself.
  // Where the rename is in doubt, the other table's targets are only named.
  [[nodiscard]] std::vector<ColumnPurge> of_former_tables(const PurgeRequest& request) {
    std::vector<ColumnPurge> purges;
    if (traced_.ids.empty() && !is_hidden_by_options(column_)) return purges;
    for (const auto& [former, is_proven] : capture::former_tables(supervisor_.stream(), name_)) {
      if (request.names(former->name, former->in_default_space)) continue;
      ColumnPurge purge(config_, supervisor_, *former, name_in(*former));
      purge.survey();
      if (!is_proven) {
        purge.name_targets(name_, doubts_);
      } else if (purge.knows_column()) {
        purges.push_back(std::move(purge));
      }
    }
    return purges;
  }

 private:
  // The column may have been renamed after its table.
  [[nodiscard]] std::string name_in(const Schema& former) const {
    const Schema& first = supervisor_.stream().catalog().schema(newest_.table_id);
    const auto found = std::ranges::find_if(first.columns, [&](const Column& column) {
      return traced_.ids.contains(column.id) &&
             std::ranges::count(former.columns, sinks::source_name(column), sinks::source_name) > 0;
    });
    return found == first.columns.end() ? column_ : sinks::source_name(*found);
  }

  void name_targets(const TableName& successor, std::vector<std::string>& places) const {
    for (const config::Endpoint& sink : config_.sinks) {
      if (!holdings_.contains(sink.name)) continue;
      for (const sinks::Holdings::InTarget& each : holdings_.at(sink.name).targets) {
        if (each.values == 0) continue;
        places.push_back(fmt::format("target {} of table {}; if that is a former name of {}, run `{}`",
                                     each.target.text(), name_.text(), successor.text(),
                                     sinks::purge_command(supervisor_.route(sink), newest_, column_)));
      }
    }
  }

  static void erase_stored(stream::Stream& stream, TableId table,
                           const std::vector<stream::HiddenColumn>& columns) {
    if (columns.empty()) return;
    sinks::erase_from_quarantine(stream, table, columns);
    stream.erase_columns(table, columns);
  }

  // A renamed table's earlier events belong to a retired table, in which capture has hidden the column too.
  // No reader gets such values, so none is the worse if that table was in fact another.
  void erase_under_former_names(stream::Stream& stream) const {
    for (const SchemaPtr& former : stream.catalog().newest()) {
      if (former->name == name_ || !stream.catalog().is_retired(former->table_id)) continue;
      std::vector<stream::HiddenColumn> columns = stream.hidden().of(former->table_id);
      std::erase_if(columns, [&](const stream::HiddenColumn& column) {
        return column.name != column_ || !column.is_confirmed;
      });
      erase_stored(stream, former->table_id, columns);
    }
  }

  // Finds what the table is like without the column.
  void trace() {
    newest_ = *supervisor_.stream().catalog().newest(name_);
    const bool is_captured = options_ && !supervisor_.stream().catalog().is_retired(newest_.table_id);
    awaits_capture_ = false;
    for (auto at = newest_.columns.begin(); at != newest_.columns.end(); ++at) {
      const std::string& source_name = sinks::source_name(*at);
      if ((at->name != column_ && source_name != column_) || sinks::is_mask(*at)) continue;
      if (!newest_.shard.empty() && at + 1 == newest_.columns.end())
        throw Error(Fault::kConfig, fmt::format(R"(column "{}" only names the origin of rows)", column_));
      if (is_captured && !is_hidden_by_options(source_name)) {
        if (is_name_reused()) break;
        throw still_captured();
      }
      awaits_capture_ = is_captured;
      newest_.columns.erase(at);
      break;
    }
    traced_ = sinks::trace_column(&supervisor_.stream(), newest_, column_);
  }

  [[nodiscard]] bool is_hidden_by_options(const std::string& name) const {
    return options_ &&
           (!transform::is_kept(*options_, name) ||
            std::ranges::count(options_->names("derive"), name) > 0) &&
           std::ranges::none_of(newest_.columns, [&](const Column& column) {
             return column.name == name && !column.formula.empty() && transform::is_kept(*options_, name);
           });
  }

  // Whether the name is that of a hidden column, and `rename` has given it to another.
  [[nodiscard]] bool is_name_reused() const {
    return std::ranges::count(supervisor_.stream().hidden().of(newest_.table_id), column_,
                              &stream::HiddenColumn::name) > 0 &&
           std::ranges::none_of(newest_.columns,
                                [&](const Column& column) { return sinks::source_name(column) == column_; });
  }

  [[nodiscard]] Error still_captured() const {
    return {
        Fault::kOperatorAction,
        fmt::format(R"(column "{}" of table {} is still captured in the clear)", column_, name_.text()),
        "hide it first, with exclude or derive, and have a running daemon reload. If the source has dropped "
        "it, let Tailrace run first"};
  }

  // The configuration hides the column, but the stream is yet to learn that.
  void capture(const SourceSupervisor::Turn& turn) {
    const std::optional<Error> error =
        turn.catch_up([&](const capture::Plan& plan) { return plan.name == name_; });
    trace();
    if (awaits_capture_) throw error.value_or(still_captured());
  }

  // Erasing a key makes the stream forget the table's rows, and with them the deletes that are held.
  void check_key(const std::vector<stream::HiddenColumn>& columns) const {
    const stream::Catalog& catalog = supervisor_.stream().catalog();
    const stream::TableState state = catalog.table(newest_.table_id);
    if (state.held_deletes == 0 || state.scanned_as == 0 || !options_) return;
    const Schema& indexed = catalog.schema(state.scanned_as);
    const auto is_erased = [&](std::size_t position) {
      return std::ranges::count(columns, indexed.columns[position].id, &stream::HiddenColumn::id) > 0;
    };
    if (std::ranges::none_of(indexed.key, is_erased)) return;
    throw Error(Fault::kOperatorAction,
                fmt::format(R"(column "{}" is in the key of table {}, which max_deletes holds)", column_,
                            name_.text()),
                "mend what makes the rows go missing, or run `tailrace resync --allow-deletes` with --table "
                "and this table; then purge again");
  }

  void look_at_sinks(bool applies) {
    failures_.clear();
    for (const config::Endpoint& sink : config_.sinks) {
      const sinks::Route route = supervisor_.route(sink);
      try {
        holdings_[sink.name] =
            sinks::purge_sink(route, supervisor_.stream(), newest_, traced_, {applies, views_only_});
        for (const Error& error : holdings_[sink.name].failures)
          failures_.push_back(error.within(route.describe()));
      } catch (const Error& error) {
        holdings_.erase(sink.name);
        failures_.push_back(error.within(route.describe()));
      }
    }
  }

  [[nodiscard]] std::vector<stream::HiddenColumn> stored_columns() const {
    if (views_only_) return {};
    std::set<std::uint32_t> ids = traced_.ids;
    for (const auto& [sink, holdings] : holdings_) ids.insert(holdings.ids.begin(), holdings.ids.end());
    const std::vector<stream::HiddenColumn> hidden = supervisor_.stream().hidden().of(newest_.table_id);
    std::vector<stream::HiddenColumn> columns;
    for (const std::uint32_t id : ids) {
      const auto known = std::ranges::find(hidden, id, &stream::HiddenColumn::id);
      if (known != hidden.end()) {
        columns.push_back(*known);
      } else if (newest_.column(id) == nullptr) {
        columns.push_back({.id = id, .name = column_});
      }
    }
    return columns;
  }

  const config::Config& config_;
  SourceSupervisor& supervisor_;
  TableName name_;
  std::string column_;
  bool views_only_;
  std::optional<config::Options> options_;
  Schema newest_;
  sinks::TracedColumn traced_;
  bool awaits_capture_ = false;
  std::map<std::string, sinks::Holdings> holdings_;
  std::vector<Error> failures_;
  std::vector<std::string> doubts_;
};

Error unknown_column(const PurgeRequest& request, const std::vector<SchemaPtr>& tables) {
  std::vector<std::string> names;
  for (const SchemaPtr& table : tables) {
    if (request.names(table->name, table->in_default_space))
      std::ranges::copy(table->column_names(), std::back_inserter(names));
  }
  return {Fault::kConfig,
          fmt::format(R"(table {} has never had a column "{}")", join(request.tables), request.column),
          config::suggest(request.column, names)};
}

std::string format_purges(const std::deque<ColumnPurge>& purges, const PurgeRequest& request, bool json) {
  std::vector<std::vector<std::string>> rows = {{"source", "table", "place", "column", "values"}};
  std::vector<Json> objects;
  std::vector<std::string> places;
  for (const ColumnPurge& each : purges) {
    each.add_rows(rows);
    objects.push_back(each.json());
    for (const std::string& place : each.out_of_reach()) {
      std::erase(places, place);
      places.push_back(place);
    }
  }
  if (json)
    return JsonObject{{"erased", request.yes && !request.views_only}, {"tables", Json::array(objects)}}
        .line();
  if (request.views_only) return format_table(rows);
  return fmt::format("{}\nOut of Tailrace's reach:\n  {}\n", format_table(rows), join(places, "\n  "));
}

// Every table is looked at before any is changed, so that a refusal leaves all as they were.
std::deque<ColumnPurge> survey_tables(Service& service, const PurgeRequest& request) {
  const std::vector<SourceSupervisor*> supervisors = service.supervisors(request.source);
  request.check_tables(daemon::tables_in(supervisors));
  std::deque<ColumnPurge> purges;
  for (SourceSupervisor* supervisor : supervisors) {
    for (const SchemaPtr& table : supervisor->stream().catalog().newest()) {
      if (!request.names(table->name, table->in_default_space)) continue;
      ColumnPurge purge(service.config(), *supervisor, *table, request.column, request.views_only);
      purge.survey();
      if (!purge.knows_column()) continue;
      if (!request.views_only) std::ranges::move(purge.of_former_tables(request), std::back_inserter(purges));
      purges.push_back(std::move(purge));
    }
  }
  if (purges.empty()) throw unknown_column(request, daemon::tables_in(supervisors));
  return purges;
}

std::string_view purge_outcome(const PurgeRequest& request, bool has_failed) {
  if (request.views_only) {
    if (!request.yes) return "nothing was changed; add --yes to move these views";
    return has_failed ? "views may be left in the sinks that failed; mend those, and run this again"
                      : "these views were moved, and no value was erased";
  }
  if (!request.yes) return "nothing was erased; add --yes to erase these values for good";
  return has_failed ? "values may be left in the sinks that failed; mend those, and purge again"
                    : "these values were erased";
}

}  // namespace

Reply execute(const PurgeRequest& request, const Call& call) {
  if (request.views_only && sinks::original_of_copy(request.column).empty()) {
    throw Error(Fault::kConfig,
                fmt::format(R"(--views-only needs a copy, and column "{}" is none)", request.column),
                "give --column the NAME_dropped_N that the views read");
  }
  std::deque<ColumnPurge> purges = survey_tables(call.service, request);
  Reply reply;
  for (ColumnPurge& each : purges) {
    if (request.yes) each.erase();
    for (const Error& failure : each.failures()) {
      reply.say(failure.describe());
      reply.status = std::max(reply.status, daemon::exit_status(failure.fault()));
    }
  }
  call.output(format_purges(purges, request, call.json));
  reply.say(purge_outcome(request, reply.status != 0));
  return reply;
}

}  // namespace tailrace::api
