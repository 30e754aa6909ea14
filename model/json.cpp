#include "model/json.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "model/row.h"
#include "model/value_text.h"

namespace tailrace {
namespace {

void put_json_row(std::string& out, const std::vector<std::string>& members, std::string_view row) {
  if (row.empty()) {
    out += "null";
    return;
  }
  RowReader reader(row);
  for (const std::string& member : members) put_json_value(out += member, reader.next());
  out += '}';
}

void add_member(std::vector<std::string>& members, std::string_view name) {
  members.push_back((members.empty() ? "{" : ",") + json_string(name) + ":");
}

void put_string_or_null(std::string& out, std::string_view text) {
  if (text.empty()) {
    out += "null";
  } else {
    put_json_string(out, text);
  }
}

}  // namespace

EventJson::EventJson(std::string_view source, const Schema& schema)
    : names_(fmt::format(R"(,"source":{},"table":{},"label":")", json_string(source),
                         json_string(schema.name.text()))) {
  for (const Column& column : schema.columns) add_member(row_members_, column.name);
  for (const std::size_t position : schema.key) add_member(key_members_, schema.columns[position].name);
}

void EventJson::put(std::string& out, const Event& event) {
  const fmt::format_int seq(event.seq);
  out.append(R"({"seq":)").append(seq.data(), seq.size()).append(names_).append(label_name(event.label));
  put_key(out += R"(","key":)", event.key);
  put_json_row(out += R"(,"before":)", row_members_, event.before);
  put_json_row(out += R"(,"after":)", row_members_, event.after);
  scratch_.clear();
  event.origin.encode(scratch_);
  if (scratch_ != origin_) describe(event.origin);
  out += ending_;
}

void EventJson::describe(const Origin& origin) {
  origin_ = scratch_;
  put_instant(ending_ = R"(,"time":")", origin.time);
  put_string_or_null(ending_ += R"(","position":)", origin.position);
  put_string_or_null(ending_ += R"(,"tx":)", origin.tx);
  ending_ += origin.scan ? ",\"scan\":true}\n" : ",\"scan\":false}\n";
}

void EventJson::put_key(std::string& out, std::string_view key) const {
  put_json_row(out, key_members_, key);
}

void put_json_value(std::string& out, const Value& value) {
  if (value.is_null()) {
    out += "null";
  } else if ((value.kind == Kind::kText || value.kind == Kind::kDecimal) && is_plain_ascii(value.bytes)) {
    ((out += '"') += value.bytes) += '"';
  } else if (value.kind == Kind::kText && !is_utf8(value.bytes)) {
    // SQLite takes any bytes as text. JSON cannot, and replacing them would lose the value.
    out.append(R"({"hex":")").append(to_hex(value.bytes)).append(R"("})");
  } else if (value.kind == Kind::kText || value.kind == Kind::kJson) {
    put_json_string(out, value.bytes);
  } else if (holds_bytes(value.kind)) {
    put_json_string(out, to_text(value));
  } else {
    const bool is_bare = value.is_float() ? std::isfinite(value.real()) : value.kind <= Kind::kUnsigned;
    if (!is_bare) out += '"';
    put_text(out, value);
    if (!is_bare) out += '"';
  }
}

std::string json_row(const std::vector<std::string>& names, std::string_view row) {
  std::vector<std::string> members;
  for (const std::string& name : names) add_member(members, name);
  std::string out;
  put_json_row(out, members, row);
  return out;
}

}  // namespace tailrace
