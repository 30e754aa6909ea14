#include "capture/binlog/decoder.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "capture/binlog/compression.h"

namespace tailrace::capture::binlog {
namespace {

using db::mysql::FilePosition;

std::string mapped_name(const TableName& name) {
  std::string out;
  for (const std::string& part : {name.space, name.table}) {
    put_little(out, part.size(), 1);
    out += part + '\0';
  }
  return out;
}

bool says_nothing_of_rows(EventType type) {
  using enum EventType;
  switch (type) {
    case kStop:
    case kRotate:
    case kIntVariable:
    case kAppendBlock:
    case kDeleteFile:
    case kRandomSeed:
    case kUserVariable:
    case kBeginLoad:
    case kHeartbeat:
    case kIgnorable:
    case kRowsQuery:
    case kPreviousGtids:
    case kTransactionContext:
    case kViewChange:
    case kHeartbeatV2:
    case kAnnotation:
    case kCheckpoint:
    case kGtidList:
    case kStartEncryption:
      return true;
    default:
      return false;
  }
}

}  // namespace

Decoder::Decoder(std::string source, Server server, Transaction::Parts parts, Prepared& prepared)
    : source_(std::move(source)),
      server_(std::move(server)),
      followed_(parts.followed),
      prepared_(prepared),
      transaction_(std::move(parts)),
      charsets_(server_.query),
      types_(server_.query) {}

void Decoder::watch() {
  tables_.clear();
  ancestors_.clear();
  for (Table* table : followed_.tables()) {
    tables_.try_emplace(mapped_name(table->plan.name), *table,
                        RowDecoder::Server{server_.is_mariadb, charsets_, types_, names_, server_.migrations,
                                           server_.layouts});
    for (const Cause& cause : table->plan.cascades.causes) {
      const LoggedColumns columns(cause.table, server_.is_mariadb, server_.layouts);
      ancestors_.try_emplace(mapped_name(cause.table), columns).first->second.add_heir(*table, cause);
    }
  }
}

void Decoder::decode(const LogEvent& event, const FilePosition& at) {
  if (event.type == EventType::kPayload) {
    each_inner_event(event, [&](const LogEvent& inner) { on_event(inner, at); });
  } else {
    on_event(event, at);
  }
}

void Decoder::on_event(const LogEvent& event, const FilePosition& at) {
  using enum EventType;
  switch (event.type) {
    case kGtid:
    case kAnonymousGtid:
    case kTaggedGtid:
    case kMariaGtid:
      open(Opening::parse(event), at);
      break;
    case kFormat:
      if (server_.layouts != nullptr) server_.layouts->begin_file();
      drop_cut_transaction();
      break;
    case kTableMap:
      on_table_map(event, at);
      break;
    case kQuery:
    case kCompressedQuery:
      on_query(event, at);
      break;
    case kExecuteLoad:
      on_statement({Statement::Effect::kWrite}, event);
      break;
    case kCommit:
      commit();
      break;
    case kPrepare:
      on_prepare(event);
      break;
    case kIncident:
      if (!opening_) open({}, at);
      rescan_all("the server says that its log misses changes");
      if (!opening().begins) commit();
      break;
    default:
      if (const std::optional<RowsEvent> rows = RowsEvent::parse(event)) {
        on_rows(*rows);
      } else if (!says_nothing_of_rows(event.type) && !event.may_be_ignored()) {
        unreadable(fmt::format("an event is of the unknown type {}", static_cast<int>(event.type)));
      }
  }
}

void Decoder::open(Opening opening, const FilePosition& at) {
  drop_cut_transaction();
  transaction_.begin(opening.time, at.text(), opening.gtid.prefix.empty() ? at.text() : opening.gtid.text());
  if (opening.is_xa) transaction_.expect_prepare();
  opening_ = std::move(opening);
}

// A crash can leave the start of a transaction at the end of a file.
void Decoder::drop_cut_transaction() {
  if (!opening_) return;
  transaction_.give_up();
  commit();
  ended_.reset();
}

void Decoder::on_table_map(const LogEvent& event, const FilePosition& at) {
  opening();
  ByteReader in(event.body);
  const MapOrigin origin{.table_id = in.little(6), .at = at, .seconds = event.seconds};
  if (server_.layouts != nullptr) server_.layouts->pass(at);
  Mapped& mapped = mapped_[origin.table_id] = {};
  in.take(2);  // Flags.
  const std::string_view start = in.rest();
  for (int part = 0; part < 2; ++part) in.take(std::size_t{in.byte()} + 1);
  const std::string_view name = start.substr(0, start.size() - in.rest().size());
  if (const auto found = ancestors_.find(name); found != ancestors_.end()) {
    mapped.ancestor = &found->second;
    mapped.ancestor->describe(in.rest(), origin);
  }
  const auto found = tables_.find(name);
  if (found == tables_.end() || !followed_.hears(found->second.table())) return;
  mapped.decoder = &found->second;
  const Table& table = mapped.decoder->table();
  const SchemaPtr before = table.schema;
  mapped.decoder->describe(in.rest(), origin);
  if (has_migration(table.phase.get())) transaction_.drop_chunk_of(*before);
}

void Decoder::on_rows(const RowsEvent& event) {
  const auto found = mapped_.find(event.table_id);
  if (found == mapped_.end() && event.rows.empty()) return;  // It only ends a statement.
  if (found == mapped_.end()) unreadable("rows come without a description of their table");
  const auto [decoder, ancestor] = found->second;
  if (ancestor != nullptr) ancestor->decode(event, transaction_);
  if (decoder == nullptr) return;
  Table& table = decoder->table();
  const auto leave_to_scan = [&](Unknown unknown, std::string_view reason) {
    transaction_.cannot_tell(table, unknown);
    warn_once(fmt::format("table {}: {}, so it is scanned for differences", table.plan.name.text(), reason));
  };
  switch (decoder->decode(event, transaction_)) {
    case RowDecoder::Result::kReported:
      break;
    case RowDecoder::Result::kUnnamedColumns:
      leave_to_scan(Unknown::kRows,
                    "rows were logged under a definition that is not known, or with an unknown type");
      break;
    case RowDecoder::Result::kOtherColumns:
      leave_to_scan(Unknown::kIdentity, "rows were logged with columns that cannot be matched to its own");
      break;
    case RowDecoder::Result::kNoKey:
      leave_to_scan(Unknown::kRows, "a session without binlog_row_image = FULL left the key out of the log");
      break;
  }
}

void Decoder::on_query(const LogEvent& event, const FilePosition& at) {
  const Statement statement = Statement::of(event);
  names_.add(statement, event, at);
  on_statement(statement, event);
  if (server_.layouts != nullptr && statement.effect != Statement::Effect::kBegin)
    server_.layouts->follow(event, at);
}

void Decoder::on_statement(const Statement& statement, const LogEvent& event) {
  using enum Statement::Effect;
  bool& goes_on = opening().begins;
  switch (statement.effect) {
    case kNone:
      break;
    case kXaStart:
      transaction_.expect_prepare();
      [[fallthrough]];
    case kBegin:
      goes_on = true;
      break;
    case kRollback:
      transaction_.give_up();
      [[fallthrough]];
    case kCommit:
      goes_on = false;
      break;
    case kSavepoint:
      transaction_.set_savepoint(statement.name);
      break;
    case kRollbackTo:
      transaction_.roll_back_to(statement.name);
      break;
    case kXaEnd:
      xid_ = statement.name;
      break;
    case kXaCommit:
      if (!transaction_.replay(prepared_.find(statement.name))) {
        warn_once(
            "an XA transaction was prepared before capture began, or is too large to hold, so tables are "
            "scanned for differences");
      }
      [[fallthrough]];
    case kXaRollback:
      prepared_.remove(statement.name);
      goes_on = false;
      break;
    case kTruncate:
    case kAlter:
    case kRename:
    case kRemove:
      on_table_statement(statement, event);
      break;
    case kWrite:
      rescan_all("a session without binlog_format = ROW logged a statement in place of its rows");
      break;
  }
  if (!goes_on) commit();
}

// This counts for muted tables too: their columns were read from the catalog before the log got here.
void Decoder::on_table_statement(const Statement& statement, const LogEvent& event) {
  using enum Statement::Effect;
  for (Table* table : followed_.tables()) {
    // An ancestor may have other names or ancestors now. Emptying it sets off no cascade.
    const auto is_named = [&](const Cause& cause) { return statement.may_name(cause.table); };
    if (!table->is_live()) continue;
    if (!statement.may_name(table->plan.name)) {
      if (statement.effect != kTruncate && std::ranges::any_of(table->plan.cascades.causes, is_named))
        transaction_.cannot_tell(*table, Unknown::kColumns);
      continue;
    }
    if (statement.effect != kTruncate) {
      transaction_.cannot_tell(*table, statement.effect == kRemove ? Unknown::kIdentity : Unknown::kColumns);
      if (statement.empties_partition) transaction_.empty_partition_of(*table);
      tables_.at(mapped_name(table->plan.name)).expect_migration();
    } else if (event.uses_temporary_table() || server_.resolve(statement.tables[0]) != table->plan.name) {
      transaction_.cannot_tell(*table, Unknown::kRows);
    } else if (followed_.hears(*table)) {
      transaction_.add(*table, {.kind = ReportKind::kTruncate, .schema = table->schema->id});
    }
  }
}

void Decoder::on_prepare(const LogEvent& event) {
  if (const bool is_one_phase = ByteReader(event.body).byte() != 0; is_one_phase) {
    commit();
    return;
  }
  prepared_.add(xid_, transaction_.prepare(prepared_));
  close();
}

void Decoder::rescan_all(const std::string& reason) {
  for (Table* table : followed_.tables()) {
    if (!followed_.hears(*table)) continue;
    transaction_.cannot_tell(*table, Unknown::kRows);
    warn_once(reason + ", so every table is scanned for differences");
  }
}

void Decoder::commit() {
  transaction_.commit();
  close();
}

void Decoder::close() {
  ended_ = std::move(opening().gtid);
  opening_.reset();
  mapped_.clear();
}

Opening& Decoder::opening() {
  if (!opening_) unreadable("an event stands outside any transaction");
  return *opening_;
}

void Decoder::warn_once(const std::string& message) {
  if (warned_.insert(message).second) log::warn(fmt::format("source \"{}\": {}", source_, message));
}

}  // namespace tailrace::capture::binlog
