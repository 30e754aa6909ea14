#include "db/postgres/write/copy_data.h"

#include "db/postgres/types.h"
#include "model/row.h"
#include "model/value_text.h"

namespace tailrace::db::postgres {
namespace {

// What follows the backslash for a character that COPY's text format gives a meaning, or else 0.
char copy_escape(char each) {
  switch (each) {
    case '\\':
      return '\\';
    case '\t':
      return 't';
    case '\n':
      return 'n';
    case '\r':
      return 'r';
    default:
      return 0;
  }
}

void put_copy_text(std::string& out, std::string_view text) {
  std::size_t done = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char escape = copy_escape(text[at]);
    if (escape == 0) continue;
    out.append(text, done, at - done).append({'\\', escape});
    done = at + 1;
  }
  out.append(text, done);
}

}  // namespace

std::string_view CopyData::next() {
  using namespace std::string_view_literals;
  constexpr std::size_t kPieceBytes = std::size_t{128} * 1024;
  piece_.clear();
  if (!has_begun_ && !plan_.copies_text) piece_ = "PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0"sv;
  has_begun_ = true;
  for (; !rest_.empty() && piece_.size() < kPieceBytes; rest_ = rest_.subspan(1)) {
    if (plan_.copies_text) {
      put_text_row(rest_[0].row);
    } else {
      put_binary_row(rest_[0].row);
      if (rest_.size() == 1) put_fixed(piece_, std::int16_t{-1});
    }
  }
  return piece_;
}

void CopyData::put_binary_row(std::string_view row) {
  put_fixed(piece_, static_cast<std::int16_t>(plan_.row.size()));
  RowReader reader(row);
  for (Encoder& encoder : plan_.row) encoder.put_field(piece_, reader.next());
}

void CopyData::put_text_row(std::string_view row) {
  RowReader reader(row);
  for (Encoder& encoder : plan_.row) {
    put_text_field(encoder, reader.next());
    piece_ += '\t';
  }
  piece_.back() = '\n';
}

// The text is made from the binary field, so both formats check and convert a value alike.
void CopyData::put_text_field(Encoder& encoder, const Value& value) {
  field_.clear();
  encoder.put_field(field_, value);
  const std::string_view binary = std::string_view(field_).substr(sizeof(std::int32_t));
  const Kind kind = encoder.column().type.kind;
  if (value.is_null()) {
    piece_ += "\\N";
  } else if (encoder.needs_cast() || kind == Kind::kText) {
    put_copy_text(piece_, binary);
  } else if (value.kind == kind && holds_number(kind)) {
    put_text(piece_, value);
  } else {
    converted_.clear();
    put_from_binary(converted_, encoder.column(), binary);
    field_.clear();
    put_text(field_, RowReader(converted_).next());
    put_copy_text(piece_, field_);
  }
}

}  // namespace tailrace::db::postgres
