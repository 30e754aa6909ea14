#include "capture/wal/decoder.h"

#include <fmt/core.h>

#include <algorithm>

#include "capture/wal/generated/generated_values.h"

namespace tailrace::capture::wal {
namespace {

constexpr std::size_t kMostDeferredBytes = std::size_t{256} << 20U;

// Without whole old rows, the key was not deferrable at the time: the table could not have been updated.
bool may_defer_key(const Relation& relation, const Table& table) {
  if (!relation.has_full_identity) return false;
  const std::vector<std::string> key = table.schema->key_names();
  const std::optional<Definition>& former = table.definitions.former;
  return is_deferrable(table.plan.info, key) || (former && is_deferrable(former->info, key));
}

}  // namespace

void Decoder::watch(const std::vector<Table*>& tables, std::set<std::uint32_t> holders,
                    CatalogLookup lookup) {
  holders_ = std::move(holders);
  lookup_ = lookup;
  tables_.clear();
  for (Table* table : tables) {
    const db::TableInfo& info = table->plan.info;
    tables_.emplace(info.id, table);
    for (const std::uint32_t heir : info.heir_ids) tables_.emplace(heir, table);
    const std::optional<Definition>& former = table->definitions.former;
    if (former && former->info.id != info.id) tables_.emplace(former->info.id, table);
  }
  for (auto& [id, described] : relations_) {
    described.table = table_of(described.relation);
    described.bound_for = nullptr;
  }
}

bool Decoder::decode(std::string_view message) {
  try {
    return on_message(ByteReader(message));
  } catch (const Error& error) {
    if (error.fault() != Fault::kOperatorAction) throw;
    throw Error(error.fault(),
                fmt::format("the log cannot be read near {}: {}", commit_position_.text(), error.what()),
                "nothing was skipped; please report this with the server's version");
  }
}

bool Decoder::on_message(ByteReader in) {
  const auto type = static_cast<char>(in.byte());
  if (type != 'R' && type != 'Y') just_described_ = nullptr;
  switch (type) {
    case 'B':
      on_begin(in);
      break;
    case 'C':
      expect_transaction(true);
      in.take(1 + sizeof(Lsn));
      commit_.end = {in.fixed<std::uint64_t>()};
      while (!deferred_.empty()) report_deferred(*deferred_.begin()->second.first);
      in_transaction_ = false;
      return true;
    case 'R':
      on_relation(in);
      break;
    case 'I':
    case 'U':
    case 'D':
      on_row(type, in);
      break;
    case 'T':
      on_truncate(in);
      break;
    case 'O':  // The replication origin.
    case 'Y':  // The name of a type.
      break;
    default:
      throw Error(Fault::kOperatorAction,
                  fmt::format("a message is of the unknown type {}", static_cast<int>(type)));
  }
  return false;
}

void Decoder::expect_transaction(bool is_open) const {
  if (in_transaction_ == is_open) return;
  throw Error(Fault::kOperatorAction,
              is_open ? "a message stands outside any transaction" : "a transaction has no end");
}

void Decoder::on_begin(ByteReader& in) {
  expect_transaction(false);
  commit_position_ = {in.fixed<std::uint64_t>()};
  commit_.time = in.fixed<Instant>();
  commit_.xid = in.fixed<db::postgres::Xid>();
  in_transaction_ = true;
  origin_sent_ = false;
}

void Decoder::on_relation(ByteReader& in) {
  const Relation relation = Relation::read(in);
  Table* const table = table_of(relation);
  relations_[relation.id] = {relation, table};
  // A partition is described right after its table. One that the catalog never showed us may be dropped
  // again before the next look, and its rows with it.
  Table* const parent = std::exchange(just_described_, table);
  if (parent != nullptr && table == nullptr && parent->is_live() && !holders_.contains(relation.id) &&
      parent->departure == Departure::kNone)
    parent->lose_track(builder_);
}

// Where tables were renamed, one relation has fed several of ours, each while it had that name.
Table* Decoder::table_of(const Relation& relation) const {
  Table* found = nullptr;
  for (auto [each, end] = tables_.equal_range(relation.id); each != end; ++each) {
    Table& table = *each->second;
    if (table.plan.name == relation.name) return &table;
    const bool is_present =
        table.plan.info.id == relation.id || std::ranges::count(table.plan.info.heir_ids, relation.id) > 0;
    if (is_present && table.departure == Departure::kNone) found = &table;
  }
  return found;
}

Decoder::Described* Decoder::live_relation(std::uint32_t id) {
  expect_transaction(true);
  const auto found = relations_.find(id);
  if (found == relations_.end()) ByteReader::fail();
  return found->second.table != nullptr && found->second.table->is_live() ? &found->second : nullptr;
}

void Decoder::bind(Described& described) {
  Table& table = *described.table;
  const SchemaPtr before = table.schema;
  described.binding = wal::bind(described.relation, table, commit_.xid, lookup_);
  described.has_deferrable_key = may_defer_key(described.relation, table);
  if (generated_ != nullptr) generated_->prepare(described.relation, lookup_.is_binary);
  described.bound_for = table.schema;
  described.had_former = table.definitions.former.has_value();
  if (has_migration(table.phase.get())) pending_.drop_if_of(*before);
}

bool Decoder::is_bound(const Described& described) const {
  const Table& table = *described.table;
  return described.bound_for == table.schema && (!described.had_former || table.definitions.former) &&
         std::ranges::all_of(described.relation.computed, [&](const ComputedColumn& column) {
           return column.expression.applies_to(commit_.xid);
         });
}

void Decoder::on_row(char operation, ByteReader& in) {
  Described* const described = live_relation(in.fixed<std::uint32_t>());
  if (described == nullptr) return;
  Table& table = *described->table;
  if (!is_bound(*described)) bind(*described);
  if (!described->relation.computed.empty()) {
    message_ = in.rest();
    in = ByteReader(message_);
  }
  if (report_change(operation, in, *described)) return;
  if (described->binding && described->binding->is_adapted && table.adaptation == Adaptation::kConverting) {
    table.adaptation.apply(AdaptationEvent::kValueDidNotFit);
    bind(*described);
    if (report_change(operation, in, *described)) return;
  }
  table.lose_track(builder_);
}

// Returns false if the message does not tell the row's key, or if the row is too large or fits no version.
bool Decoder::report_change(char operation, ByteReader in, Described& described) {
  const Relation& relation = described.relation;
  change_.read(operation, in, relation.columns.size());
  if (!described.binding) return false;
  Table& table = *described.table;
  const Binding& binding = *described.binding;
  if (!relation.computed.empty()) generated_->append(relation, table, binding, commit_.xid, change_);
  old_key_.clear();
  if (binding.schema->key.empty()) return report_without_key(operation, binding);
  if (!change_.before.empty() && !encode_key(binding, change_.before, old_key_, lookup_.printer))
    return false;
  if (!change_.after.empty() && !encode_key(binding, change_.after, key_, lookup_.printer)) return false;
  if (described.has_deferrable_key) return defer_row(table, binding);
  if (!deferred_.empty()) report_deferred(table);
  return report_row(table, binding);
}

bool Decoder::report_row(const Table& table, const Binding& binding) {
  const Schema& schema = *binding.schema;
  if (change_.after.empty()) {
    batch().gone(schema.id, old_key_);
    record_removal(table, schema, old_key_);
    return true;
  }
  const std::optional<ReportKind> kind = encode_row(binding, change_.after, row_, lookup_.printer);
  if (!kind) return false;
  if (old_key_ == key_) old_key_.clear();
  batch().row(schema.id, key_, row_, old_key_, *kind);
  pending_.touch(schema, key_);
  if (!old_key_.empty()) record_removal(table, schema, old_key_);
  return true;
}

// A row without a key is its own key.
bool Decoder::report_without_key(char operation, const Binding& binding) {
  if (operation != 'I' &&
      (!change_.has_whole_before || !encode_row(binding, change_.before, old_key_, lookup_.printer)))
    return false;
  if (operation == 'D') {
    batch().gone(binding.schema->id, old_key_);
    return true;
  }
  const std::optional<ReportKind> kind = encode_row(binding, change_.after, row_, lookup_.printer);
  if (kind) batch().row(binding.schema->id, {}, row_, old_key_, *kind);
  return kind.has_value();
}

bool Decoder::defer_row(Table& table, const Binding& binding) {
  const TableId id = table.schema->table_id;
  // The server allows no ALTER while a key is repeated, so the rows before one can go on.
  if (const auto found = deferred_.find(id); found != deferred_.end()) {
    const std::optional<DeferredKeys>& earlier = found->second.second;
    if (earlier && earlier->schema().id != binding.schema->id) report_deferred(table);
  }
  std::optional<DeferredKeys>& keys = deferred_.try_emplace(id, &table, binding.schema).first->second.second;
  if (!keys) return true;
  std::string first_key;
  if (!change_.before.empty()) {
    if (!encode_row(binding, change_.before, row_, lookup_.printer)) return false;
    first_key = keys->remove(old_key_, row_);
  }
  if (!change_.after.empty()) {
    const std::optional<ReportKind> kind = encode_row(binding, change_.after, row_, lookup_.printer);
    if (!kind) return false;
    keys->add(key_, row_, *kind, std::move(first_key));
  }
  if (keys->bytes() > kMostDeferredBytes) {
    keys.reset();
    table.request_rescan(builder_, Deletes::kTrusted);
  }
  return true;
}

void Decoder::report_deferred(Table& table) {
  const auto node = deferred_.extract(table.schema->table_id);
  if (node.empty() || !table.is_live()) return;
  const std::optional<DeferredKeys>& keys = node.mapped().second;
  if (!keys) return;
  const Schema& schema = keys->schema();
  keys->report([&](const Report& report) {
    batch().add(report);
    pending_.touch(schema, report.key);
    if (report.kind == ReportKind::kGone) record_removal(table, schema, report.key);
    if (!report.old_key.empty()) record_removal(table, schema, report.old_key);
  });
}

void Decoder::record_removal(const Table& table, const Schema& schema, std::string_view key) {
  pending_.touch(schema, key);
  if (!table.plan.info.heir_ids.empty()) on_removed_(table, key);
}

void Decoder::on_truncate(ByteReader& in) {
  auto count = in.fixed<std::uint32_t>();
  in.byte();  // CASCADE and RESTART IDENTITY.
  for (; count > 0; --count) {
    const Described* const described = live_relation(in.fixed<std::uint32_t>());
    if (described == nullptr) continue;
    Table& table = *described->table;
    report_deferred(table);
    if (table.plan.info.heir_ids.empty()) {
      batch().truncate(table.schema->id);
    } else {  // Only a part of its rows is gone.
      table.request_rescan(builder_, Deletes::kTrusted);
    }
    pending_.drop_if_of(*table.schema);
  }
}

// The batch for the next row, with the transaction's origin in it.
ReportBatch& Decoder::batch() {
  if (builder_.spill_if_full()) origin_sent_ = false;
  if (!origin_sent_) {
    origin_sent_ = true;
    builder_.batch().origin(
        {.time = commit_.time, .position = commit_position_.text(), .tx = std::to_string(commit_.xid)});
  }
  return builder_.batch();
}

}  // namespace tailrace::capture::wal
