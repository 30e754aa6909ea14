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

void RowDecoder::describe(std::string_view description, const MapOrigin& origin) {
  if (!columns_.describe(description, origin) && !is_altered_) return;
  described_at_ = origin.at;
  set_binding(columns_.get().empty() ? std::nullopt : bind(origin.at));
}

void RowDecoder::find_unique_positions() {
  unique_positions_.clear();
  for (const std::size_t part : binding_.schema->key) unique_positions_.push_back(sources_[part].position);
  for (const db::UniqueKey& key : table_.plan.info.keys) {
    for (std::size_t at = 0; at < columns_.get().size(); ++at) {
      if (std::ranges::count(key.columns, columns_.get()[at].name) > 0) unique_positions_.push_back(at);
    }
  }
}

void RowDecoder::set_binding(std::optional<Binding> binding) {
  sources_.clear();
  fit_ = columns_.get().empty() ? Result::kUnnamedColumns : Result::kOtherColumns;
  if (!binding) return;
  fit_ = Result::kReported;
  binding_ = std::move(*binding);
  for (const Binding::Input& input : binding_.inputs) {
    // MariaDB leaves out what REPLACE resets, and what a trigger sets in an upsert.
    const bool may_be_reset = server_.is_mariadb && !binding_.schema->is_key(sources_.size());
    Source& source =
        sources_.emplace_back(Source{input.position.value_or(0), input.info.generated, may_be_reset});
    if (input.position)
      source.converter.emplace(columns_.get()[*input.position], input.info, server_.charsets);
  }
  find_unique_positions();
}

std::optional<Binding> RowDecoder::bind(const db::mysql::FilePosition& at) {
  const std::vector<LoggedColumn>& columns = columns_.get();
  const bool is_altered = std::exchange(is_altered_, false);
  std::optional<Binding> as_planned =
      Binding::as_planned(table_, [&](const db::ColumnInfo& column) -> std::optional<std::size_t> {
        const auto logged = std::ranges::find(columns, column.name, &LoggedColumn::name);
        if (logged == columns.end()) return std::nullopt;
        const bool fits = server_.migrations == nullptr ? Converter::fits(*logged, column)
                                                        : server_.types.has_type(*logged, &column);
        return fits ? std::optional<std::size_t>(logged - columns.begin()) : std::nullopt;
      });
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const LoggedColumn& column : columns) names.push_back(column.name);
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
                                    return server_.types.describe(columns[position], match);
                                  });
}

RowDecoder::Result RowDecoder::decode(const RowsEvent& event, Transaction& transaction) {
  if (fit_ != Result::kReported) return fit_;
  std::string expanded;
  ByteReader in(event.is_compressed ? expand(event.rows, expanded) : event.rows);
  // A row that is all defaults may take no bytes at all.
  do {
    images_.read(in, event, columns_.get());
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
  if (binding_.schema->key.empty()) return report_without_key(operation, transaction);
  const SchemaId schema = binding_.schema->id;
  old_key_.clear();
  if (operation != Operation::kInsert && !encode_key(images_.before, old_key_)) return Result::kNoKey;
  if (operation == Operation::kDelete) {
    transaction.add(table_, {.kind = ReportKind::kGone, .schema = schema, .key = old_key_});
    return Result::kReported;
  }
  const std::optional<ReportKind> kind = encode_row(images_.after, operation == Operation::kUpdate, row_);
  if (!kind) return Result::kOtherColumns;
  if (!encode_key(images_.after, key_)) return Result::kNoKey;
  if (old_key_ == key_) old_key_.clear();
  transaction.add(table_, {.kind = *kind, .schema = schema, .key = key_, .row = row_, .old_key = old_key_});
  return Result::kReported;
}

// Such a row is its own key.
RowDecoder::Result RowDecoder::report_without_key(Operation operation, Transaction& transaction) {
  const SchemaId schema = binding_.schema->id;
  old_key_.clear();
  if (operation != Operation::kInsert && !encode_row(images_.before, false, old_key_))
    return Result::kOtherColumns;
  if (operation == Operation::kDelete) {
    transaction.add(table_, {.kind = ReportKind::kGone, .schema = schema, .key = old_key_});
    return Result::kReported;
  }
  const std::optional<ReportKind> kind = encode_row(images_.after, operation == Operation::kUpdate, row_);
  if (!kind) return Result::kOtherColumns;
  transaction.add(table_, {.kind = *kind, .schema = schema, .row = row_, .old_key = old_key_});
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

// A REPLACE or an upsert becomes an update only by naming a unique value that the row has already.
bool RowDecoder::may_be_upsert() const {
  return std::ranges::any_of(unique_positions_, [&](std::size_t at) {
    const Cell& before = images_.before[at];
    const Cell& after = images_.after[at];
    return after.form == Form::kValue && (before.form != Form::kValue || before.stored == after.stored);
  });
}

// What an update leaves out has usually stayed the same. What an insert leaves out has its default, which the
// log does not tell.
std::optional<ReportKind> RowDecoder::encode_row(Image& image, bool is_update, std::string& row) {
  ReportKind kind = ReportKind::kRow;
  const bool is_plain_update = is_update && !(server_.is_mariadb && may_be_upsert());
  row.clear();
  for (Source& source : sources_) {
    if (!source.converter) {
      put_value(row, {});
      continue;
    }
    Cell& cell = image[source.position];
    const bool is_same =
        cell.form == Form::kLeftOut && is_update && !source.is_generated &&
        (!source.may_be_reset || (is_plain_update && images_.before[source.position].form != Form::kLeftOut));
    if (is_same) cell = images_.before[source.position];
    if (cell.form == Form::kNull) {
      put_value(row, {});
    } else if (cell.form != Form::kValue || !source.converter->put(row, cell.stored)) {
      put_value(row, {.kind = Kind::kUnchanged});
      kind = std::max(kind, is_same ? ReportKind::kPartialRow : ReportKind::kVagueRow);
    }
  }
  return binding_.is_adapted ? binding_.adapt(row, kind) : kind;
}

}  // namespace tailrace::capture::binlog
