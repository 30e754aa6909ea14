#include "flows/files/encoding.h"

#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>

#include "base/text.h"
#include "flows/files/input_file.h"
#include "flows/files/spelling.h"

namespace tailrace::flows {
namespace {

// The end of the last character that is whole, if all are UTF-8.
std::size_t whole_characters(std::string_view bytes) {
  for (std::size_t back = 1; back <= std::min<std::size_t>(3, bytes.size()); ++back) {
    const int length = std::countl_one(static_cast<unsigned char>(bytes[bytes.size() - back]));
    if (length != 1) return std::cmp_greater(length, back) ? bytes.size() - back : bytes.size();
  }
  return bytes.size();
}

// The encoding that a byte-order mark declares, by a name under which iconv takes the order from that mark.
std::string marked_encoding(std::string_view start, const std::string& fallback) {
  using namespace std::string_view_literals;
  if (start.starts_with("\xff\xfe\0\0"sv) || start.starts_with("\0\0\xfe\xff"sv)) return "UTF-32";
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) return "UTF-16";
  return start.starts_with(kByteOrderMark) ? "UTF-8" : fallback;
}

}  // namespace

Encoding::Encoding(const config::Options& options, Way way)
    : name_(options.text("encoding", "UTF-8")), member_(options.text("member")) {
  if (!options.has("encoding")) return;
  iconv_t opened =
      way == Way::kRead ? iconv_open("UTF-8", name_.c_str()) : iconv_open(name_.c_str(), "UTF-8");
  if (reinterpret_cast<std::intptr_t>(opened) == -1)
    throw options.error("encoding", fmt::format(R"(there is no encoding "{}")", name_),
                        R"(name one such as "GBK", "windows-1252" or "UTF-16"; `iconv --list` has them all)");
  converter_.reset(opened, iconv_close);
}

Encoding Encoding::declared_as(const std::string& name) const {
  Encoding other = *this;
  other.name_ = name;
  other.converter_.reset();
  if (lower_case(name) == "utf-8") return other;
  iconv_t opened = iconv_open("UTF-8", name.c_str());
  if (reinterpret_cast<std::intptr_t>(opened) == -1) return *this;
  other.converter_.reset(opened, iconv_close);
  return other;
}

bool Encoding::convert(std::string_view& bytes, std::string& out) {
  if (!converter_) {
    const std::string_view whole = bytes.substr(0, whole_characters(bytes));
    if (is_utf8(whole)) {
      out += whole;
      bytes.remove_prefix(whole.size());
      return true;
    }
    for (const std::string_view line : split(whole, '\n')) {
      if (!is_utf8(line)) break;
      (out += line) += '\n';
    }
    return false;
  }
  std::size_t left = bytes.size();
  std::size_t room = (4 * left) + 8;
  out.resize(out.size() + room);
  char* from = const_cast<char*>(bytes.data());
  char* to = &out[out.size() - room];
  const bool has_failed = iconv(converter_.get(), &from, &left, &to, &room) == SIZE_MAX && errno != EINVAL;
  out.resize(out.size() - room);
  bytes.remove_prefix(bytes.size() - left);
  return !has_failed;
}

void read_text(const std::filesystem::path& file, const Encoding& encoding,
               const std::function<bool(std::string_view)>& visit) {
  constexpr std::size_t kPieceBytes = std::size_t{256} << 10U;
  InputFile input(file, encoding.member());
  Encoding actual = encoding;
  std::string raw;
  std::string text;
  std::uint64_t lines = 0;
  for (bool is_first = true;; is_first = false) {
    const std::size_t kept = raw.size();
    raw.resize(kept + kPieceBytes);
    const std::size_t got = input.read(std::span(raw).subspan(kept));
    if (got == 0 && kept == 0) return;
    std::string_view rest(raw.data(), kept + got);
    if (is_first) actual = encoding.declared_as(marked_encoding(rest, encoding.name()));
    text.clear();
    const bool is_sound = got > 0 && actual.convert(rest, text);
    lines += line_at(text, std::min(text.find('\0'), text.size())) - 1;
    if (!is_sound || text.find('\0') != std::string::npos)
      throw Error(
          Fault::kOperatorAction,
          fmt::format("{}:{}: this is no {} text{}", file.string(), lines + 1, actual.name(),
                      is_sound ? ", as it has a zero byte" : ""),
          raw.starts_with("PK\3\4")
              ? R"(for a workbook, write kind = "xlsx"; the name of another ZIP file must end in .zip)"
              : R"(name the file's encoding, such as encoding = "windows-1252", "GBK" or "UTF-16")");
    raw = std::string(rest);
    const std::size_t start = is_first && text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
    if (!visit(std::string_view(text).substr(start))) return;
  }
}

std::string whole_text(const std::filesystem::path& file, const Encoding& encoding, std::size_t most_bytes) {
  std::string text;
  read_text(file, encoding, [&](std::string_view piece) {
    if (text.size() + piece.size() > most_bytes)
      throw Error(Fault::kOperatorAction,
                  fmt::format("{} has more than {} MiB", file.string(), most_bytes >> 20U),
                  "divide it into several files; CSV and JSON Lines may have any size");
    text += piece;
    return true;
  });
  return text;
}

std::uint64_t line_at(std::string_view text, std::size_t offset) {
  std::uint64_t line = 1;
  text = text.substr(0, offset);
  for (std::size_t at = text.find('\n'); at != std::string_view::npos; at = text.find('\n', at + 1)) ++line;
  return line;
}

}  // namespace tailrace::flows
