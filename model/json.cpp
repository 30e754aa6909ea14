#include "model/json.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <functional>

#include "base/text.h"
#include "model/row.h"
#include "model/value_text.h"

namespace tailrace {
namespace {

std::string member_name(std::string_view name, bool is_first) {
  return (is_first ? "{" : ",") + json_string(name) + ":";
}

void put_object(std::string& out, const auto& members, auto name_of, std::string_view row) {
  if (row.empty()) {
    out += "null";
    return;
  }
  RowReader reader(row);
  for (const auto& member : members) put_json_value(out += std::invoke(name_of, member), reader.next());
  out += '}';
}

void put_string_or_null(std::string& out, std::string_view text) {
  if (text.empty()) {
    out += "null";
  } else {
    put_json_string(out, text);
  }
}

}  // namespace

// Appends to a string through a pointer, as most pieces are so short that a call costs more than their copy.
// The string has spare bytes at its end until finish().
class EventJson::Line {
 public:
  Line(std::string& out, std::size_t likely_size) : out_(out) { grow(out.size(), likely_size); }

  void put(std::string_view text) {
    need(text.size());
    if (text.size() < sizeof(std::uint64_t) || text.size() > 2 * sizeof(std::uint64_t)) {
      std::memcpy(at_, text.data(), text.size());
    } else {
      const std::size_t last = text.size() - sizeof(std::uint64_t);
      std::memcpy(at_, text.data(), sizeof(std::uint64_t));
      std::memcpy(at_ + last, &text[last], sizeof(std::uint64_t));
    }
    at_ += text.size();
  }

  void put_number(auto number) {
    constexpr std::size_t kLongestNumber = 20;
    need(kLongestNumber);
    at_ = std::to_chars(at_, end_, number).ptr;
  }

  void put_value(const Value& value) {
    if (value.kind == Kind::kInt) {
      put_number(value.number);
    } else if ((value.kind == Kind::kText || value.kind == Kind::kDecimal) && is_plain_ascii(value.bytes)) {
      put("\"");
      put(value.bytes);
      put("\"");
    } else if (value.bytes.size() > kMostCopiedBytes) {
      finish();
      put_json_value(out_, value);
      grow(out_.size(), 0);
    } else {
      static thread_local std::string text;
      text.clear();
      put_json_value(text, value);
      put(text);
    }
  }

  void finish() { out_.resize(size()); }

 private:
  // A larger value is written in place, or the thread would keep a buffer of its size for good.
  static constexpr std::size_t kMostCopiedBytes = 4096;

  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(at_ - out_.data()); }

  void need(std::size_t bytes) {
    constexpr std::size_t kSpareBytes = 256;
    if (static_cast<std::size_t>(end_ - at_) < bytes) grow(size(), bytes + kSpareBytes);
  }

  void grow(std::size_t used, std::size_t more) {
    out_.resize(used + more);
    at_ = out_.data() + used;
    end_ = at_ + more;
  }

  std::string& out_;
  char* at_ = nullptr;
  char* end_ = nullptr;
};

EventJson::EventJson(std::string_view source, const Schema& schema)
    : names_(fmt::format(R"(,"source":{},"table":{},"label":")", json_string(source),
                         json_string(schema.name.text()))) {
  for (const Column& column : schema.columns)
    row_members_.push_back({.name = member_name(column.name, row_members_.empty())});
  for (const std::size_t position : schema.key)
    key_members_.push_back({.name = member_name(schema.columns[position].name, key_members_.empty())});
}

void EventJson::put(std::string& out, const Event& event) {
  const Origin& origin = event.origin;
  if (ending_.empty() || origin.time != time_ || origin.position != position_ || origin.tx != tx_ ||
      origin.scan != scan_)
    describe(origin);
  Line line(out, 512 + event.before.size() + event.after.size());
  line.put(R"({"seq":)");
  line.put_number(event.seq);
  line.put(names_);
  line.put(label_name(event.label));
  line.put(R"(","key":)");
  put_row(line, key_members_, event.key);
  line.put(R"(,"before":)");
  put_row(line, row_members_, event.before);
  line.put(R"(,"after":)");
  put_row(line, row_members_, event.after);
  line.put(ending_);
  line.finish();
}

void EventJson::put_row(Line& line, std::vector<Member>& members, std::string_view row) {
  if (row.empty()) {
    line.put("null");
    return;
  }
  RowReader reader(row);
  for (Member& member : members) {
    line.put(member.name);
    const Value value = reader.next();
    if (value.kind < Kind::kDate || value.kind > Kind::kTimestampTz) {
      line.put_value(value);
      continue;
    }
    if (value.kind != member.time.kind || value.number != member.time.number) {
      member.time = value;
      member.time_text.clear();
      put_json_value(member.time_text, value);
    }
    line.put(member.time_text);
  }
  line.put("}");
}

void EventJson::describe(const Origin& origin) {
  time_ = origin.time;
  position_ = origin.position;
  tx_ = origin.tx;
  scan_ = origin.scan;
  put_instant(ending_ = R"(,"time":")", origin.time);
  put_string_or_null(ending_ += R"(","position":)", origin.position);
  put_string_or_null(ending_ += R"(,"tx":)", origin.tx);
  ending_ += origin.scan ? ",\"scan\":true}\n" : ",\"scan\":false}\n";
}

void EventJson::put_key(std::string& out, std::string_view key) const {
  put_object(out, key_members_, &Member::name, key);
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
  members.reserve(names.size());
  for (const std::string& name : names) members.push_back(member_name(name, members.empty()));
  std::string out;
  put_object(out, members, std::identity(), row);
  return out;
}

}  // namespace tailrace
