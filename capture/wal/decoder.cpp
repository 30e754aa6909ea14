#include "capture/wal/decoder.h"

#include <fmt/core.h>

#include <algorithm>

#include "db/postgres/types.h"
#include "model/row.h"

namespace tailrace::capture::wal {
namespace {

template <typename Tuple>
void read_tuple(ByteReader& in, Tuple& tuple) {
  tuple.resize(in.fixed<std::uint16_t>());
  for (auto& cell : tuple) {
    cell.form = static_cast<char>(in.byte());
    if (cell.form == 't' || cell.form == 'b') {
      cell.data = in.take(in.fixed<std::uint32_t>());
    } else if (cell.form != 'n' && cell.form != 'u') {
      ByteReader::fail();
    }
  }
}

void put_cell(std::string& row, const db::ColumnInfo& column, char form, std::string_view data) {
  if (form == 'b') {
    if (column.type.kind == Kind::kOther) ByteReader::fail();  // With such a column, we ask for text.
    db::postgres::put_from_binary(row, column, data);
  } else if (form == 't') {
    db::postgres::put_from_text(row, column, data);
  } else {
    put_value(row, {.kind = form == 'u' ? Kind::kUnchanged : Kind::kNull});
  }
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
  described.binding = wal::bind(described.relation, table, std::to_string(commit_.xid), lookup_);
  described.bound_for = table.schema;
  if (has_migration(table.phase.get())) pending_.drop_if_of(*before);
}

void Decoder::on_row(char operation, ByteReader& in) {
  Described* const described = live_relation(in.fixed<std::uint32_t>());
  if (described == nullptr) return;
  old_tuple_.clear();
  new_tuple_.clear();
  while (!in.done()) {
    Tuple& tuple = in.byte() == 'N' ? new_tuple_ : old_tuple_;
    read_tuple(in, tuple);
    if (tuple.size() != described->relation.columns.size()) ByteReader::fail();
  }
  if ((operation == 'D' ? old_tuple_ : new_tuple_).empty()) ByteReader::fail();
  Table& table = *described->table;
  if (described->bound_for != table.schema) bind(*described);
  const auto report = [&] { return described->binding && report_row(operation, table, *described->binding); };
  if (report()) return;
  if (described->binding && described->binding->is_adapted && table.adaptation == Adaptation::kConverting) {
    table.adaptation.apply(AdaptationEvent::kValueDidNotFit);
    bind(*described);
    if (report()) return;
  }
  table.lose_track(builder_);
}

// Returns false if the message does not tell the row's key, or if the row is too large or fits no version.
bool Decoder::report_row(char operation, const Table& table, const Binding& binding) {
  const Schema& schema = *binding.schema;
  const auto record_removal = [&] {
    pending_.touch(schema, old_key_);
    if (!table.plan.info.heir_ids.empty()) on_removed_(table, old_key_);
  };
  old_key_.clear();
  if (!old_tuple_.empty() && !encode_key(binding, old_tuple_, old_key_)) return false;
  if (operation == 'D') {
    batch().gone(schema.id, old_key_);
    record_removal();
    return true;
  }

  // An unchanged value that is stored out of line (TOAST) is left out. The old tuple may have it; a NULL
  // there means only "not sent".
  std::optional<ReportKind> kind = ReportKind::kRow;
  row_.clear();
  for (const Binding::Input& input : binding.inputs) {
    if (!input.position) {
      put_value(row_, {});
      continue;
    }
    Cell& cell = new_tuple_[*input.position];
    if (cell.form == 'u' && !old_tuple_.empty() && old_tuple_[*input.position].form != 'n')
      cell = old_tuple_[*input.position];
    if (cell.form == 'u') kind = ReportKind::kPartialRow;
    put_cell(row_, input.info, cell.form, cell.data);
  }
  if (binding.is_adapted) kind = binding.adapt(row_, *kind);
  if (!kind || row_.size() > kMostRowBytes || !encode_key(binding, new_tuple_, key_)) return false;
  if (old_key_ == key_) old_key_.clear();
  batch().row(schema.id, key_, row_, old_key_, *kind);
  pending_.touch(schema, key_);
  if (!old_key_.empty()) record_removal();
  return true;
}

bool Decoder::encode_key(const Binding& binding, const Tuple& tuple, std::string& key) {
  key.clear();
  for (const std::size_t part : binding.schema->key) {
    const Binding::Input& input = binding.inputs[part];
    if (!input.position) return false;
    const Cell& cell = tuple[*input.position];
    if (cell.form == 'n' || cell.form == 'u') return false;
    put_cell(key, input.info, cell.form, cell.data);
  }
  return true;
}

void Decoder::on_truncate(ByteReader& in) {
  auto count = in.fixed<std::uint32_t>();
  in.byte();  // CASCADE and RESTART IDENTITY.
  for (; count > 0; --count) {
    const Described* const described = live_relation(in.fixed<std::uint32_t>());
    if (described == nullptr) continue;
    Table& table = *described->table;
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
