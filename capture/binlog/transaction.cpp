#include "capture/binlog/transaction.h"

#include <algorithm>

namespace tailrace::capture::binlog {

void Transaction::begin(Instant time, std::string position, std::string name) {
  time_ = time;
  position_ = std::move(position);
  name_ = std::move(name);
}

void Transaction::add(Table& table, const Report& report) {
  if (batch_.weight() >= BatchBuilder::kSpillWeight) make_room();
  // The scan tells what is wrong with a row that is too large. A prepared one would be stored untransformed.
  if (is_given_up_ || (may_prepare_ && (table.plan.transform || report.schema != table.schema->id)) ||
      report.row.size() > kMostRowBytes) {
    cannot_tell(table, Unknown::kRows);
    return;
  }
  changed_.insert(&table);
  if (!has_origin_) {
    has_origin_ = true;
    batch_.origin({.time = time_, .position = position_, .tx = name_});
  }
  const SchemaId schema = report.schema;
  if (report.kind == ReportKind::kTruncate) {
    batch_.truncate(schema);
  } else if (report.kind == ReportKind::kGone) {
    batch_.gone(schema, report.key);
  } else {
    batch_.row(schema, report.key, report.row, report.old_key, report.kind);
  }
}

void Transaction::make_room() {
  if (may_prepare_) {
    give_up();
    return;
  }
  if (!has_spilled_) {
    has_spilled_ = true;
    parts_.send_earlier();
  }
  parts_.pending.hear(batch_);
  parts_.builder.batch().append(std::exchange(batch_, {}));
  parts_.builder.spill_if_full();
  has_origin_ = false;
  savepoints_.clear();
}

void Transaction::cannot_tell(Table& table, Unknown unknown) {
  Unknown& gravest = unknowns_[&table];
  gravest = std::max(gravest, unknown);
}

bool Transaction::replay(const PreparedTransaction& transaction) {
  std::map<SchemaId, Table*> complete;
  for (Table* table : parts_.followed.tables()) {
    if (transaction.cascaded.contains(table->schema->id)) cascade_into(*table);
    if (!parts_.followed.hears(*table)) continue;
    if (transaction.complete.contains(table->schema->id)) {
      complete[table->schema->id] = table;
    } else {
      cannot_tell(*table, Unknown::kRows);
    }
  }
  for (const Report& report : Reports::decode(transaction.reports).items) {
    if (complete.contains(report.schema)) add(*complete[report.schema], report);
  }
  return unknowns_.empty();
}

void Transaction::set_savepoint(const std::string& name) { savepoints_[name] = batch_.extent(); }

// The server cuts such rows from the log itself, unless a table without transactions was written too.
void Transaction::roll_back_to(const std::string& name) {
  const auto found = savepoints_.find(name);
  if (found == savepoints_.end()) {
    give_up();
    return;
  }
  const ReportBatch::Extent kept = found->second;
  batch_.cut_to(kept);
  std::erase_if(savepoints_, [&](const auto& each) { return each.second.bytes > kept.bytes; });
  has_origin_ = false;
}

void Transaction::commit() {
  parts_.pending.hear(batch_);
  parts_.builder.batch().append(batch_);
  for (Table* table : cascaded_) table->request_deferred_rescan(parts_.builder);
  for (const auto& [table, unknown] : unknowns_) {
    if (unknown == Unknown::kRows) {
      table->request_rescan(parts_.builder);
    } else if (unknown == Unknown::kColumns && parts_.followed.hears(*table)) {
      table->notice_migration(parts_.builder);
      drop_chunk_of(*table->schema);
    } else {
      table->lose_track(parts_.builder);
    }
  }
  clear();
}

PreparedTransaction Transaction::prepare(const Prepared& others) {
  if (has_spilled_ || !others.has_room(batch_.bytes().size())) give_up();
  PreparedTransaction transaction{.reports = std::string(batch_.bytes())};
  for (Table* table : parts_.followed.tables()) {
    if (parts_.followed.hears(*table) && !unknowns_.contains(table))
      transaction.complete.insert(table->schema->id);
  }
  for (const Table* table : cascaded_) transaction.cascaded.insert(table->schema->id);
  withdraw();
  clear();
  return transaction;
}

void Transaction::give_up() {
  for (Table* table : changed_) cannot_tell(*table, Unknown::kRows);
  withdraw();
  is_given_up_ = true;
}

void Transaction::withdraw() {
  if (has_spilled_) {
    has_spilled_ = false;
    parts_.builder.abandon();
    // A waiting chunk has left out the keys of those rows.
    for (const Table* table : changed_) parts_.pending.drop_if_of(*table->schema);
  }
  batch_ = {};
  savepoints_.clear();
}

void Transaction::clear() {
  batch_ = {};
  may_prepare_ = has_origin_ = has_spilled_ = is_given_up_ = false;
  savepoints_.clear();
  changed_.clear();
  cascaded_.clear();
  unknowns_.clear();
}

}  // namespace tailrace::capture::binlog
