#include "capture/binlog/rows.h"

#include <algorithm>
#include <bit>

#include "capture/binlog/compression.h"
#include "model/row.h"

namespace tailrace::capture::binlog {
namespace {

using Operation = RowsEvent::Operation;

std::string_view take_bits(ByteReader& in, std::size_t count) {
  return in.take((count / 8) + (count % 8 == 0 ? 0 : 1));
}

bool has_bit(std::string_view bits, std::size_t at) {
  return ((static_cast<std::uint8_t>(bits[at / 8]) >> (at % 8)) & 1) != 0;
}

// A bit for each column that is present says whether it is NULL. The other values follow.
void read_image(ByteReader& in, const std::vector<LoggedColumn>& columns, std::string_view present,
                Image& image) {
  std::size_t count = 0;
  for (std::size_t at = 0; at < columns.size(); ++at) count += has_bit(present, at) ? 1U : 0U;
  const std::string_view nulls = take_bits(in, count);
  image.assign(columns.size(), {});
  for (std::size_t at = 0, seen = 0; at < columns.size(); ++at) {
    if (!has_bit(present, at)) continue;
    image[at] = has_bit(nulls, seen++) ? Cell{Form::kNull} : Cell{Form::kValue, columns[at].take_value(in)};
  }
}

// In front of it may stand a bit for each JSON column, which says whether its value is a list of edits.
void read_edited_image(ByteReader& in, const std::vector<LoggedColumn>& columns, std::string_view present,
                       Image& image) {
  const bool has_bits = (read_packed(in) & 1U) != 0;
  const auto count =
      static_cast<std::size_t>(std::ranges::count(columns, ColumnType::kJson, &LoggedColumn::type));
  const std::string_view edited = take_bits(in, has_bits ? count : 0);
  read_image(in, columns, present, image);
  for (std::size_t at = 0, seen = 0; has_bits && at < columns.size(); ++at) {
    if (columns[at].type == ColumnType::kJson && has_bit(edited, seen++) && image[at].form == Form::kValue)
      image[at].form = Form::kEdits;
  }
}

}  // namespace

// Each family of types has an insert, an update and a delete, in that order.
std::optional<RowsEvent> RowsEvent::parse(const LogEvent& event) {
  using enum EventType;
  const EventType type = event.type == kPartialUpdate ? kUpdate : event.type;
  for (const EventType family : {kInsertV1, kInsert, kCompressedInsertV1, kCompressedInsert}) {
    const int place = static_cast<int>(type) - static_cast<int>(family);
    if (place < 0 || place > 2) continue;
    ByteReader in(event.body);
    RowsEvent rows{.operation = static_cast<Operation>(place),
                   .is_compressed = family >= kCompressedInsertV1,
                   .has_json_edits = event.type == kPartialUpdate,
                   .table_id = in.little(6)};
    in.take(2);                                                                       // Flags.
    if (family == kInsert || family == kCompressedInsert) in.take(in.little(2) - 2);  // The partition.
    rows.columns = read_packed(in);
    if (rows.operation != Operation::kInsert) rows.in_before = take_bits(in, rows.columns);
    if (rows.operation != Operation::kDelete) rows.in_after = take_bits(in, rows.columns);
    rows.rows = in.rest();
    return rows;
  }
  return std::nullopt;
}

void RowImages::read(ByteReader& in, const RowsEvent& event, const std::vector<LoggedColumn>& columns) {
  if (event.columns != columns.size()) ByteReader::fail();
  const std::size_t unread = in.rest().size();
  if (event.operation != Operation::kInsert) read_image(in, columns, event.in_before, before);
  if (event.has_json_edits) {
    read_edited_image(in, columns, event.in_after, after);
  } else if (event.operation != Operation::kDelete) {
    read_image(in, columns, event.in_after, after);
  }
  if (!in.done() && in.rest().size() == unread) unreadable("an event has rows, but names no column of them");
}

void RowDecoder::describe(std::string_view description, const db::mysql::FilePosition& at) {
  if (description == description_ && !is_altered_) return;
  description_ = description;
  described_at_ = at;
  columns_ = read_columns(description, server_.is_mariadb).value_or(std::vector<LoggedColumn>());
  set_binding(columns_.empty() ? std::nullopt : bind(at));
}

void RowDecoder::set_binding(std::optional<Binding> binding) {
  sources_.clear();
  fit_ = columns_.empty() ? Result::kUnnamedColumns : Result::kOtherColumns;
  if (!binding) return;
  fit_ = Result::kReported;
  binding_ = std::move(*binding);
  for (const Binding::Input& input : binding_.inputs) {
    // MariaDB leaves out what REPLACE resets, and what a trigger sets in an upsert.
    const bool changes_unlogged =
        input.info.generated || (server_.is_mariadb && !binding_.schema->is_key(sources_.size()));
    Source& source = sources_.emplace_back(Source{input.position.value_or(0), changes_unlogged});
    if (input.position) source.converter.emplace(columns_[*input.position], input.info, server_.charsets);
  }
}

std::optional<Binding> RowDecoder::bind(const db::mysql::FilePosition& at) {
  const bool is_altered = std::exchange(is_altered_, false);
  std::optional<Binding> as_planned =
      Binding::as_planned(table_, [&](const db::ColumnInfo& column) -> std::optional<std::size_t> {
        const auto logged = std::ranges::find(columns_, column.name, &LoggedColumn::name);
        if (logged == columns_.end() || !Converter::fits(*logged, column)) return std::nullopt;
        return logged - columns_.begin();
      });
  std::vector<std::string> names;
  names.reserve(columns_.size());
  for (const LoggedColumn& column : columns_) names.push_back(column.name);
  const bool is_settled =
      !is_altered && !table_.definitions.former && names == table_.plan.info.column_names();
  if (server_.migrations == nullptr || (as_planned && is_settled)) return as_planned;
  if (is_altered || !table_.definitions.former) {
    if (!server_.migrations->look_again(table_, {}) ||
        (is_altered && table_.departure == Departure::kReshaped))
      return std::nullopt;
  }
  const db::TableInfo& present = table_.plan.info;
  const db::TableInfo& former = table_.definitions.former ? table_.definitions.former->info : present;
  return server_.migrations->bind(table_,
                                  match_by_names(names, former, present, server_.names.since(former, at),
                                                 server_.names.until(present, at)),
                                  [&](std::size_t position, const ColumnMatch& match) {
                                    return server_.types.describe(columns_[position], match);
                                  });
}

RowDecoder::Result RowDecoder::decode(const RowsEvent& event, Transaction& transaction) {
  if (fit_ != Result::kReported) return fit_;
  std::string expanded;
  ByteReader in(event.is_compressed ? expand(event.rows, expanded) : event.rows);
  // A row that is all defaults may take no bytes at all.
  do {
    images_.read(in, event, columns_);
    Result result = report(event.operation, transaction);
    if (result == Result::kOtherColumns && table_.adaptation == Adaptation::kConverting) {
      table_.adaptation.apply(AdaptationEvent::kValueDidNotFit);
      set_binding(bind(described_at_));
      if (fit_ == Result::kReported) result = report(event.operation, transaction);
    }
    if (result != Result::kReported) return result;
  } while (!in.done());
  return Result::kReported;
}

RowDecoder::Result RowDecoder::report(Operation operation, Transaction& transaction) {
  const SchemaId schema = binding_.schema->id;
  old_key_.clear();
  if (operation != Operation::kInsert && !encode_key(images_.before, old_key_)) return Result::kNoKey;
  if (operation == Operation::kDelete) {
    transaction.add(table_, {.kind = ReportKind::kGone, .schema = schema, .key = old_key_});
    return Result::kReported;
  }
  const std::optional<ReportKind> kind = encode_row(operation == Operation::kUpdate);
  if (!kind) return Result::kOtherColumns;
  if (!encode_key(images_.after, key_)) return Result::kNoKey;
  if (old_key_ == key_) old_key_.clear();
  transaction.add(table_, {.kind = *kind, .schema = schema, .key = key_, .row = row_, .old_key = old_key_});
  return Result::kReported;
}

bool RowDecoder::encode_key(const Image& image, std::string& key) {
  key.clear();
  return std::ranges::all_of(binding_.schema->key, [&](std::size_t position) {
    Source& source = sources_[position];
    const Cell& cell = image[source.position];
    return cell.form == Form::kValue && source.converter && source.converter->put(key, cell.stored);
  });
}

// What an update leaves out has usually stayed the same. What an insert leaves out has its default, which the
// log does not tell.
std::optional<ReportKind> RowDecoder::encode_row(bool is_update) {
  ReportKind kind = ReportKind::kRow;
  row_.clear();
  for (Source& source : sources_) {
    if (!source.converter) {
      put_value(row_, {});
      continue;
    }
    Cell& cell = images_.after[source.position];
    const bool is_same = cell.form == Form::kLeftOut && is_update && !source.changes_unlogged;
    if (is_same) cell = images_.before[source.position];
    if (cell.form == Form::kNull) {
      put_value(row_, {});
    } else if (cell.form != Form::kValue || !source.converter->put(row_, cell.stored)) {
      put_value(row_, {.kind = Kind::kUnchanged});
      kind = std::max(kind, is_same ? ReportKind::kPartialRow : ReportKind::kVagueRow);
    }
  }
  return binding_.is_adapted ? binding_.adapt(row_, kind) : kind;
}

}  // namespace tailrace::capture::binlog
