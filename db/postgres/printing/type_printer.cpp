#include "db/postgres/printing/type_printer.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/text.h"
#include "model/report.h"

namespace tailrace::db::postgres {
namespace {

constexpr int kDeepestNesting = 32;

// The types $1 and all that they are made of, once for each part. Only a superuser can give a type its
// functions.
constexpr const char* kTypesAndParts = R"(
    WITH RECURSIVE used (whole, id) AS (
      SELECT 0::oid, unnest($1::oid[])
      UNION
      SELECT t.oid, part FROM used JOIN pg_type t ON t.oid = id, LATERAL (
        SELECT t.typbasetype
        UNION ALL SELECT t.typelem WHERE t.typsend = 'pg_catalog.array_send'::regproc
        UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0
        UNION ALL SELECT rngsubtype FROM pg_range WHERE rngtypid = t.oid
        UNION ALL SELECT rngtypid FROM pg_range WHERE rngmultitypid = t.oid) parts (part)
      WHERE part <> 0)
    SELECT t.oid, t.typtype = 'd', t.typdelim, output.prosrc, send.prosrc, part.id
    FROM (SELECT DISTINCT id FROM used) types JOIN pg_type t ON t.oid = types.id
    JOIN pg_proc output ON output.oid = t.typoutput LEFT JOIN pg_proc send ON send.oid = t.typsend
    LEFT JOIN used part ON part.whole = t.oid)";

// Encloses what follows `start` in quotes, if it is empty, has a space or a sign, or `must`.
void quote_part(std::string& out, std::size_t start, std::string_view signs, bool doubles_quotes, bool must) {
  const std::string_view part = std::string_view(out).substr(start);
  const auto is_special = [&](char each) {
    return each == '"' || each == '\\' || each == ' ' || (each >= '\t' && each <= '\r') ||
           std::ranges::find(signs, each) != signs.end();
  };
  if (!must && !part.empty() && std::ranges::none_of(part, is_special)) return;
  const std::string plain(part);
  out.resize(start);
  out += '"';
  for (const char each : plain) {
    if (each == '"' || each == '\\') out += doubles_quotes ? each : '\\';
    out += each;
  }
  out += '"';
}

// Nothing for NULL.
std::optional<std::string_view> next_part(ByteReader& in) {
  const auto size = in.fixed<std::int32_t>();
  return size < 0 ? std::nullopt : std::optional(in.take(static_cast<std::size_t>(size)));
}

}  // namespace

void TypePrinter::look_up(const std::vector<std::uint32_t>& types) {
  static const std::map<std::string_view, Form> forms = {{"", Form::kTextOnly},
                                                         {"array_send", Form::kArray},
                                                         {"record_send", Form::kRecord},
                                                         {"range_send", Form::kRange},
                                                         {"multirange_send", Form::kMultirange}};
  std::vector<std::string> ids;
  for (const std::uint32_t type : types) {
    if (!types_.contains(type)) ids.push_back(std::to_string(type));
  }
  if (ids.empty()) return;
  const Result result = connection_.run(kTypesAndParts, {array_literal(ids)});
  std::unordered_map<std::uint32_t, Description> found;
  for (int row = 0; row < result.rows(); ++row) {
    Description& type = found[result.oid(row, 0)];
    const std::string send = result.text(row, 4);
    type.delimiter = result.text(row, 2)[0];
    type.scalar = scalar_printer(result.text(row, 3), send);
    if (forms.contains(send)) type.form = forms.at(send);
    if (type.scalar != nullptr) type.form = Form::kScalar;
    if (result.flag(row, 1) && !send.empty()) type.form = Form::kDomain;
    if (result.oid(row, 5) != 0) type.parts.push_back(result.oid(row, 5));
  }
  types_.merge(found);
  for (const std::uint32_t type : types) types_.try_emplace(type);  // It may have been dropped.
}

const TypePrinter::Description& TypePrinter::describe(std::uint32_t type) {
  if (const auto found = types_.find(type); found != types_.end()) return found->second;
  look_up({type});
  return types_.at(type);
}

bool TypePrinter::can_read(const std::vector<std::uint32_t>& types) {
  look_up(types);
  std::vector<std::uint32_t> pending = types;
  std::erase_if(pending, [&](std::uint32_t type) { return describe(type).form == Form::kTextOnly; });
  std::set<std::uint32_t> seen;
  while (!pending.empty()) {
    const Description& description = describe(pending.back());
    pending.pop_back();
    if (description.form == Form::kUnknown || description.form == Form::kTextOnly) return false;
    for (const std::uint32_t part : description.parts) {
      if (seen.insert(part).second) pending.push_back(part);
    }
  }
  return true;
}

bool TypePrinter::print(std::string& out, std::uint32_t type, std::string_view binary) {
  depth_ = 0;
  return print_part(out, type, binary);
}

// Each level doubles the quotes of those below it, so a few bytes can stand for more text than fits in
// memory. NOLINTBEGIN(misc-no-recursion): the depth is limited.
bool TypePrinter::print_part(std::string& out, std::uint32_t type, std::string_view binary) {
  if (depth_ == kDeepestNesting) return false;
  ++depth_;
  const bool is_printed = print_by_form(out, type, binary);
  --depth_;
  return is_printed && out.size() <= kMostRowBytes;
}

bool TypePrinter::print_by_form(std::string& out, std::uint32_t type, std::string_view binary) {
  const Description& description = describe(type);
  const ByteReader in(binary);
  switch (description.form) {
    case Form::kScalar:
      return description.scalar(out, in);
    case Form::kDomain:
      return print_part(out, description.parts.at(0), binary);
    case Form::kArray:
      return print_array(out, in);
    case Form::kRecord:
      return print_record(out, in);
    case Form::kRange:
      return print_range(out, in, description.parts.at(0));
    case Form::kMultirange:
      return print_multirange(out, in, description.parts.at(0));
    default:
      return false;
  }
}

bool TypePrinter::print_array(std::string& out, ByteReader in) {
  std::array<Dimension, 6> room{};
  const auto count = in.fixed<std::uint32_t>();
  if (count > room.size()) return false;
  in.fixed<std::uint32_t>();  // Whether it has a NULL.
  const auto element = in.fixed<std::uint32_t>();
  const std::span dimensions(room.data(), count);
  for (Dimension& each : dimensions) each = {in.fixed<std::int32_t>(), in.fixed<std::int32_t>()};
  if (in.done()) {
    out += "{}";
    return true;
  }
  if (std::ranges::any_of(dimensions, [](const Dimension& each) { return each.first != 1; })) {
    for (const Dimension& each : dimensions)
      out += fmt::format("[{}:{}]", each.first, std::int64_t{each.first} + each.size - 1);
    out += '=';
  }
  return count > 0 && print_elements(out, in, element, dimensions);
}

bool TypePrinter::print_elements(std::string& out, ByteReader& in, std::uint32_t type,
                                 std::span<const Dimension> dimensions) {
  const std::array signs = {describe(type).delimiter, '{', '}'};
  out += '{';
  for (std::int32_t at = 0; at < dimensions[0].size; ++at) {
    if (at > 0) out += signs[0];
    if (dimensions.size() > 1) {
      if (!print_elements(out, in, type, dimensions.subspan(1))) return false;
    } else if (const std::optional<std::string_view> element = next_part(in)) {
      const std::size_t start = out.size();
      if (!print_part(out, type, *element)) return false;
      const bool reads_as_null = out.size() == start + 4 && lower_case(out.substr(start)) == "null";
      quote_part(out, start, {signs.data(), signs.size()}, false, reads_as_null);
    } else {
      out += "NULL";
    }
  }
  out += '}';
  return true;
}

// Each value names the types of its fields, so one from before an ALTER TYPE is printed as it was.
bool TypePrinter::print_record(std::string& out, ByteReader in) {
  out += '(';
  for (auto left = in.fixed<std::uint32_t>(); left > 0; --left) {
    const auto type = in.fixed<std::uint32_t>();
    if (const std::optional<std::string_view> field = next_part(in)) {
      const std::size_t start = out.size();
      if (!print_part(out, type, *field)) return false;
      quote_part(out, start, "(),", true, false);
    }
    if (left > 1) out += ',';
  }
  out += ')';
  return true;
}

bool TypePrinter::print_range(std::string& out, ByteReader in, std::uint32_t bound) {
  enum : std::uint8_t { kEmpty = 1, kHasLower = 2, kHasUpper = 4, kNoLowerBound = 8, kNoUpperBound = 16 };
  const unsigned flags = in.byte();
  if ((flags & kEmpty) != 0) {
    out += "empty";
    return true;
  }
  out += (flags & kHasLower) != 0 ? '[' : '(';
  for (const unsigned unbounded : {kNoLowerBound, kNoUpperBound}) {
    if ((flags & unbounded) == 0) {
      const std::size_t start = out.size();
      if (!print_part(out, bound, in.take(in.fixed<std::uint32_t>()))) return false;
      quote_part(out, start, "()[],", true, false);
    }
    if (unbounded == kNoLowerBound) out += ',';
  }
  out += (flags & kHasUpper) != 0 ? ']' : ')';
  return true;
}

bool TypePrinter::print_multirange(std::string& out, ByteReader in, std::uint32_t range) {
  out += '{';
  for (auto left = in.fixed<std::uint32_t>(); left > 0; --left) {
    if (!print_part(out, range, in.take(in.fixed<std::uint32_t>()))) return false;
    if (left > 1) out += ',';
  }
  out += '}';
  return true;
}
// NOLINTEND(misc-no-recursion)

}  // namespace tailrace::db::postgres
