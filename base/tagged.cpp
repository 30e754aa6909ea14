#include "base/tagged.h"

#include "base/bytes.h"

namespace tailrace {
namespace {

// A needlessly long varint, with which no record of format 1 starts. So each record tells its own format, and
// a migration that was interrupted can simply begin again.
constexpr std::string_view kRecordStart("\x80\x00", 2);

// The lowest bits of a field's head, as in Protocol Buffers.
constexpr unsigned kFormBits = 3;
constexpr std::uint64_t kNumberForm = 0;
constexpr std::uint64_t kBytesForm = 2;

}  // namespace

bool is_tagged_record(std::string_view bytes) { return bytes.starts_with(kRecordStart); }

std::string TaggedWriter::record() const {
  if (fields_.empty()) return {};
  std::string out(kRecordStart);
  put_string(out, fields_);
  return out;
}

void TaggedWriter::put_number(unsigned tag, std::uint64_t number, bool even_if_zero) {
  if (number == 0 && !even_if_zero) return;
  put_varint(fields_, (tag << kFormBits) | kNumberForm);
  put_varint(fields_, number);
}

void TaggedWriter::put_bytes(unsigned tag, std::string_view bytes, bool even_if_zero) {
  if (bytes.empty() && !even_if_zero) return;
  put_varint(fields_, (tag << kFormBits) | kBytesForm);
  put_string(fields_, bytes);
}

TaggedReader TaggedReader::of_record(std::string_view record) {
  if (record.empty()) return TaggedReader(record);
  ByteReader in(record);
  if (in.take(kRecordStart.size()) != kRecordStart) ByteReader::fail();
  const std::string_view fields = in.string();
  if (!in.done()) ByteReader::fail();
  return TaggedReader(fields);
}

TaggedReader::TaggedReader(std::string_view fields) {
  for (ByteReader in(fields); !in.done();) {
    const std::uint64_t head = in.varint();
    const std::uint64_t form = head & ((1U << kFormBits) - 1);
    if (form != kNumberForm && form != kBytesForm) ByteReader::fail();
    fields_.push_back(form == kNumberForm ? Field{.tag = head >> kFormBits, .number = in.varint()}
                                          : Field{.tag = head >> kFormBits, .bytes = in.string()});
  }
}

}  // namespace tailrace
