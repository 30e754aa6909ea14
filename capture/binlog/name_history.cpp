#include "capture/binlog/name_history.h"

#include <poll.h>

#include "base/text.h"
#include "capture/binlog/log_reader.h"
#include "capture/binlog/query_event.h"
#include "capture/schema/definitions.h"

namespace tailrace::capture::binlog {
namespace {

using db::mysql::FilePosition;

TableName folded_name(const TableName& name) { return {lower_case(name.space), lower_case(name.table)}; }

}  // namespace

void NameHistory::add(const Statement& statement, const LogEvent& event, const FilePosition& at) {
  if (statement.columns.empty() || QueryEvent::parse(event).session().alters_nothing_yet) return;
  statements_[folded_name(statement.tables.at(0))][at] = statement.columns;
}

void NameHistory::add_ahead(const LogEvent& event, const FilePosition& at, bool is_mariadb) {
  const Statement statement = Statement::of(event);
  if (statement.effect == Statement::Effect::kBegin) return;
  add(statement, event, at);
  if (std::vector<Ddl> parts = ddl_of(event, is_mariadb); !parts.empty()) ddl_[at] = std::move(parts);
}

bool NameHistory::read_ahead(db::mysql::Mysql& database, const Position& from, std::uint32_t replica_id) {
  const FilePosition goal = log_end(database);
  ddl_.erase(ddl_.begin(), ddl_.lower_bound(from.place.at));
  if (goal == end()) return true;
  const std::unique_ptr<LogReader> reader =
      LogReader::open(database, from.place.at < end() ? read_ : from, replica_id);
  if (!reader) return false;
  while (reader->next() < goal) {
    check_stop(database.connection().stop());
    const std::optional<LogEvent> event = reader->receive();
    if (!event) {
      const bool has_come = wait_for_io(reader->descriptor(), POLLIN, Clock::now() + std::chrono::seconds(1),
                                        database.connection().stop());
      if (!has_come && log_end(database) < goal) throw Error(Fault::kTransient, "the binary log was reset");
      continue;
    }
    if (event->type == EventType::kQuery || event->type == EventType::kCompressedQuery)
      add_ahead(*event, reader->next(), database.is_mariadb());
    reader->pass(*event, false);
  }
  reader->settle({});
  read_ = reader->position();
  return true;
}

void NameHistory::reflect(const db::TableInfo& definition) {
  definitions_[{definition.name, digest_of(definition)}] = end();
}

std::vector<NameChanges> NameHistory::since(const db::TableInfo& definition,
                                            const FilePosition& until) const {
  return between(definition.name, place_of(definition), until);
}

std::vector<NameChanges> NameHistory::until(const db::TableInfo& definition,
                                            const FilePosition& since) const {
  return between(definition.name, since, place_of(definition));
}

// One that an earlier process has seen comes before all statements that this one knows.
FilePosition NameHistory::place_of(const db::TableInfo& definition) const {
  const auto found = definitions_.find({definition.name, digest_of(definition)});
  return found == definitions_.end() ? FilePosition() : found->second;
}

std::vector<NameChanges> NameHistory::between(const TableName& table, const FilePosition& first,
                                              const FilePosition& last) const {
  std::vector<NameChanges> changes;
  const auto found = statements_.find(folded_name(table));
  if (found == statements_.end()) return changes;
  for (auto each = found->second.lower_bound(first); each != found->second.end() && each->first < last;
       ++each)
    changes.push_back(each->second);
  return changes;
}

}  // namespace tailrace::capture::binlog
