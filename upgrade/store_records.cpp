// The tags are those of docs/formats.md.

#include <algorithm>
#include <array>

#include "model/schema.h"
#include "upgrade/format_1.h"
#include "upgrade/positional.h"

namespace tailrace::upgrade {
namespace {

void convert_table_state(ByteReader& in, TaggedWriter& out) {
  out(1, nested(in, "vvvv"));
  copy_fields(in, "vvbvvvbvvb", 2, out);
  if (!in.done()) copy_fields(in, "v", 12, out);
  while (!in.done()) add(out, 13, nested(in, "sv"));
}

void convert_progress(ByteReader& in, TaggedWriter& out) {
  copy_fields(in, "sbsttb", 1, out);
  in.byte();  // It released a table's deletes, which now lasts only for one command.
  copy_fields(in, "v", 7, out);
  if (!in.done()) copy_fields(in, "ssv", 8, out);
}

void convert_token_and_names(ByteReader& in, TaggedWriter& out) {
  out(1, in.string());
  while (!in.done()) add(out, 2, in.string());
}

void convert_cursor(ByteReader& in, TaggedWriter& out) {
  copy_fields(in, "ss", 1, out);
  TaggedWriter reach;
  copy_fields(in, "ttt", 1, reach);
  for (std::uint64_t left = in.varint(); left > 0; --left) add(reach, 4, nested(in, "ts"));
  out(3, reach.fields());
  if (in.done()) return;
  TaggedWriter candidate;
  copy_fields(in, "ttb", 1, candidate);
  TaggedWriter fence;
  copy_fields(in, "v", 1, fence);
  for (std::uint64_t left = in.varint(); left > 0; --left) add(fence, 2, in.string());
  candidate(4, fence.fields());
  add(out, 4, candidate.fields());
}

void convert_binlog_position(ByteReader& in, TaggedWriter& out) {
  copy_fields(in, "ssvv", 1, out);
  if (in.byte() != 0) add(out, 5, in.string());
}

// Format 1 names each table by one of its versions.
void convert_followed_tables(ByteReader& in, TaggedWriter& out, const ReadRecord& read) {
  while (!in.done()) {
    std::string key = "schema/";
    put_fixed(key, in.varint<SchemaId>());
    const TableId table = Schema::decode(schema_record(read(key))).table_id;
    add(out, 1, std::pair(table, nested(in, "sb")));
  }
}

void convert_prepared(ByteReader& in, TaggedWriter& out) {
  while (!in.done()) {
    const std::string_view xid = in.string();
    TaggedWriter held;
    held(1, in.string());
    for (const unsigned tag : {2U, 3U}) {
      for (std::uint64_t left = in.varint(); left > 0; --left) add(held, tag, in.varint());
    }
    add(out, 1, std::pair(xid, held.fields()));
  }
}

std::string convert_sink_status(ByteReader& in) {
  TaggedWriter sink;
  sink(1, in.varint());
  sink(2, nested(in, "vvvv"));
  sink(3, nested(in, "st"));
  for (std::uint64_t left = in.varint(); left > 0; --left) {
    const std::uint64_t table = in.varint();
    TaggedWriter held;
    if (const std::uint64_t past_cursor = in.varint(); past_cursor > 0) add(held, 1, past_cursor - 1);
    held(2, in.string());
    add(sink, 4, std::pair(table, held.fields()));
  }
  return sink.fields();
}

void convert_status(ByteReader& in, TaggedWriter& out) {
  in.fixed<std::int64_t>();  // When it was stored, which nothing needs.
  out(1, nested(in, "st"));
  for (std::uint64_t left = in.varint(); left > 0; --left) {
    const std::string name = nested(in, "ss");
    TaggedWriter table;
    table(1, name);
    copy_fields(in, "sbt", 2, table);
    table(5, nested(in, "st"));
    add(out, 2, std::pair(name, table.fields()));
  }
  while (!in.done()) {
    const std::string_view name = in.string();
    add(out, 3, std::pair(name, convert_sink_status(in)));
  }
}

void convert_quarantined(ByteReader& in, TaggedWriter& out) {
  TaggedWriter event;
  copy_fields(in, "vbvsss", 1, event);
  event(7, nested(in, "tssb"));
  out(1, event.fields());
  copy_fields(in, "sb", 2, out);
}

void convert_list(ByteReader& in, std::string_view layout, TaggedWriter& out) {
  while (!in.done()) add(out, 1, nested(in, layout));
}

struct StoreLayout {
  std::string_view key;  // A prefix if it ends in a slash.
  void (*convert)(ByteReader& in, TaggedWriter& out);
};

constexpr std::array kStoreLayouts = {
    StoreLayout{"head", [](ByteReader& in, TaggedWriter& out) { copy_fields(in, "vvvvt", 1, out); }},
    StoreLayout{"spool", [](ByteReader& in, TaggedWriter& out) { copy_fields(in, "vvv", 1, out); }},
    StoreLayout{"schema/", [](ByteReader& in, TaggedWriter& out) { out = convert_schema(in); }},
    StoreLayout{"table/", convert_table_state},
    StoreLayout{"note/table/", convert_progress},
    StoreLayout{"note/storage/", convert_token_and_names},
    StoreLayout{"note/cursor/", convert_cursor},
    StoreLayout{"note/binlog/position", convert_binlog_position},
    StoreLayout{"note/binlog/prepared", convert_prepared},
    StoreLayout{"note/status", convert_status},
    StoreLayout{"note/paused", [](ByteReader& in, TaggedWriter& out) { convert_list(in, "ss", out); }},
    StoreLayout{"note/replay/", [](ByteReader& in, TaggedWriter& out) { convert_list(in, "vs", out); }},
    StoreLayout{"note/quarantine/", convert_quarantined},
    StoreLayout{"note/released/", convert_token_and_names}};

}  // namespace

std::string store_record(std::string_view key, std::string_view value, const ReadRecord& read) {
  if (value.empty() || is_tagged_record(value)) return std::string(value);
  const auto* const layout = std::ranges::find_if(kStoreLayouts, [&](const StoreLayout& each) {
    return each.key.ends_with('/') ? key.starts_with(each.key) : key == each.key;
  });
  ByteReader in(value);
  TaggedWriter out;
  if (layout != kStoreLayouts.end()) {
    layout->convert(in, out);
  } else if (key == "note/binlog/roster") {
    convert_followed_tables(in, out, read);
  } else {
    return std::string(value);
  }
  if (!in.done()) ByteReader::fail();
  return out.record();
}

}  // namespace tailrace::upgrade
