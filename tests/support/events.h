#pragma once

#include <string>

#include "stream/checkpoint.h"
#include "tests/support/rows.h"

namespace tailrace::test {

// An event such as "changed (1) (1,tea) (1,milk)": its label, key, before and after.
inline std::string show(const Event& event) {
  return join({std::string(label_name(event.label)), show(event.key), show(event.before), show(event.after)},
              " ");
}

// What a reader sees past `after`. Throws if the numbers have a gap.
inline Lines events_of(const stream::Stream& stream, Seq after = 0) {
  Lines lines;
  for (const stream::Segment& segment : stream.log().read(after, stream.log().head().whole, SIZE_MAX)) {
    stream::Segment::Reader reader(segment);
    while (const Event* event = reader.next()) {
      if (event->seq <= after) continue;
      if (event->seq != after + lines.size() + 1) ByteReader::fail();
      lines.push_back(show(*event));
    }
  }
  return lines;
}

// Adds a new row (id, "x") for each id from `first` to `last`.
inline void add_rows(stream::Checkpoint& checkpoint, const Schema& schema, int first, int last) {
  static constexpr Origin kOrigin;
  for (int id = first; id <= last; ++id) {
    checkpoint.add(
        schema, kOrigin,
        {.schema = schema.id, .key = key_of(id), .after = row_of({Value::integer(id), Value::text("x")})});
  }
}

// The same, in a checkpoint of their own.
inline void store_rows(stream::Stream& stream, const Schema& schema, int first, int last, bool whole = true,
                       Instant now = 0) {
  stream::Checkpoint checkpoint(stream, now);
  add_rows(checkpoint, schema, first, last);
  checkpoint.commit(whole);
}

}  // namespace tailrace::test
