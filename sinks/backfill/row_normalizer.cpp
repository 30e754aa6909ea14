#include "sinks/backfill/row_normalizer.h"

#include <algorithm>

#include "base/text.h"
#include "db/exact.h"
#include "db/spelt_values.h"
#include "model/array_text.h"
#include "model/normal_json.h"
#include "model/row.h"
#include "model/value_text.h"

namespace tailrace::sinks {
namespace {

bool is_temporal(Kind kind) { return kind >= Kind::kDate && kind <= Kind::kTimestampTz; }
bool is_number(Kind kind) {
  return (kind >= Kind::kBool && kind <= Kind::kFloat64) || kind == Kind::kDecimal;
}
bool is_textual(const Value& value) { return value.kind == Kind::kText || value.kind == Kind::kOther; }

bool is_padded(const Type& type) { return type.is(TypeFamily::kPaddedText); }

}  // namespace

RowNormalizer::RowNormalizer(const Schema& schema, const Contents& target, std::vector<std::size_t> positions)
    : schema_(schema), positions_(std::move(positions)) {
  for (std::size_t at = 0; at < schema.columns.size(); ++at) {
    const Type& type = schema.columns[at].type;
    rules_.push_back(
        schema.engine == target.engine && type == target.types[at] ? Rule() : choose(type, target.types[at]));
  }
  is_as_is_ = positions_.size() == rules_.size() &&
              std::ranges::count(rules_, Form::kAsIs, &Rule::form) == std::ssize(rules_);
}

RowNormalizer::Rule RowNormalizer::choose(const Type& source, const Type& target) {
  if (source.family == TypeFamily::kMoney || target.family == TypeFamily::kMoney) return {Form::kMoney};
  if (db::is_stored_geometry(source) && target.kind == Kind::kOther) return {Form::kGeometry};
  for (const Kind kind : {source.kind, target.kind}) {
    if (is_temporal(kind)) return {Form::kTemporal, kind};
    if (is_number(kind)) return {Form::kNumber, kind};
    if (kind == Kind::kUuid) return {Form::kUuid};
  }
  if (target.kind == Kind::kJson) return {Form::kJson};
  if (source.kind == Kind::kBytes || target.kind == Kind::kBytes) return {Form::kBytes};
  return {is_padded(target) ? Form::kPadded : Form::kText};
}

PartitionedHashFile::Line RowNormalizer::line(std::string_view row) {
  spelling_.clear();
  project_row(row, schema_.key, spelling_);
  if (!is_as_is_) {
    split_row(row, cells_);
    row_.clear();
    for (const std::size_t position : positions_)
      put(row_, rules_[position], RowReader(cells_[position]).next());
    row = row_;
  }
  const std::array<char, 16> hash = fingerprint(row);
  const std::string_view hash_bytes(hash.data(), hash.size());
  if (schema_.key.empty()) return {.key = key_ = hash_bytes};
  return {
      .key = key(spelling_), .spelling = spelling_, .hash = ByteReader(hash_bytes).fixed<std::uint64_t>()};
}

std::string_view RowNormalizer::key(std::string_view spelling) {
  if (is_as_is_) return spelling;
  key_.clear();
  RowReader reader(spelling);
  for (const std::size_t position : schema_.key) put(key_, rules_[position], reader.next());
  return key_;
}

void RowNormalizer::put(std::string& out, const Rule& rule, const Value& value) {
  if (rule.form == Form::kAsIs || value.is_null()) {
    put_value(out, value);
    return;
  }
  if (rule.form == Form::kNumber) {
    put_number(out, rule.kind, value);
    return;
  }
  if (rule.form == Form::kMoney) {
    put_money(out, value);
    return;
  }
  if (rule.form == Form::kTemporal) {
    // A time may lie outside a day, and is then known only by its text.
    const bool is_read = is_textual(value) || value.kind == Kind::kTime;
    const std::optional<Value> time = is_read ? parse_temporal(rule.kind, to_text(value)) : value;
    if (time && is_temporal(time->kind)) {
      put_value(out, Value::integer(time->number));
      return;
    }
  }
  std::string_view text = holds_bytes(value.kind) ? value.bytes : std::string_view(scratch_ = to_text(value));
  if (rule.kind == Kind::kTime) text = without_last_zeros(text);
  if (rule.form == Form::kPadded) text = text.substr(0, text.find_last_not_of(' ') + 1);
  if (rule.form == Form::kUuid && is_textual(value))
    text = scratch_ = from_hex(text).value_or(std::string(text));
  if (rule.form == Form::kJson) text = scratch_ = normal_json(text);
  if (rule.form == Form::kGeometry && value.kind == Kind::kBytes)
    text = scratch_ = db::extended_wkb(text).value_or(std::string(text));
  put_value(out, Value::text(text));
}

void RowNormalizer::put_money(std::string& out, const Value& value) {
  const auto plain = [](std::string_view text) {
    const std::optional<std::string> amount = db::money_amount(text);
    return std::string(amount ? without_last_zeros(*amount) : text);
  };
  const std::string_view text = db::decimal_digits(value, scratch_);
  put_value(out, Value::text(text.ends_with('}') ? map_elements(text, plain) : plain(text)));
}

void RowNormalizer::put_number(std::string& out, Kind kind, Value value) {
  if (kind == Kind::kBool) value = db::as_boolean(value);
  if (is_textual(value)) {
    const std::string_view text = value.bytes;
    value.kind = Kind::kDecimal;
    if (kind == Kind::kBool && (text == "true" || text == "false"))
      value = Value::integer(text == "true" ? 1 : 0);
    if (const auto whole = kind == Kind::kUnsigned ? parse_number<std::uint64_t>(text) : std::nullopt)
      value = Value::of(Kind::kUnsigned, static_cast<std::int64_t>(*whole));
    if (const auto real = kind == Kind::kFloat32 ? parse_number<float>(text) : std::nullopt)
      value = Value::float32(*real);
    if (const auto real = kind == Kind::kFloat64 ? parse_number<double>(text) : std::nullopt)
      value = Value::float64(*real);
  }
  if (const std::optional<std::int64_t> whole = db::exact_integer(value)) {
    put_value(out, Value::integer(*whole));
    return;
  }
  put_value(out, Value::text(without_last_zeros(db::decimal_digits(value, scratch_))));
}

}  // namespace tailrace::sinks
