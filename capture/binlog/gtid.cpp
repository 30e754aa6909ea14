#include "capture/binlog/gtid.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "base/text.h"
#include "model/value_text.h"

namespace tailrace::capture::binlog {
namespace {

constexpr std::size_t kUuidLength = 36;

std::string prefix_of(std::string_view uuid) { return to_text(Value::of(Kind::kUuid, uuid)) + ":"; }

Instant from_unix(std::uint64_t micros) {
  if (micros > INT64_MAX) ByteReader::fail();
  return kUnixEpoch + static_cast<Instant>(micros);
}

// Anything else would not be read back from the text of a position.
bool is_tag(std::string_view tag) {
  constexpr std::size_t kLongestTag = 32;
  const auto is_digit = [](char each) { return each >= '0' && each <= '9'; };
  const auto is_allowed = [&](char each) {
    return is_digit(each) || each == '_' || (each >= 'a' && each <= 'z');
  };
  return tag.size() <= kLongestTag && !is_digit(tag[0]) && std::ranges::all_of(lower_case(tag), is_allowed);
}

void read_mariadb(ByteReader& in, const LogEvent& event, Opening& opening) {
  opening.gtid.number = in.little(8);
  opening.gtid.prefix = fmt::format("{}-{}-", in.little(4), event.server_id);
  const std::uint8_t flags = in.byte();
  opening.begins = (flags & 0x01U) == 0;
  opening.is_xa = (flags & 0x40U) != 0;
}

void read_mysql(ByteReader& in, const LogEvent& event, Opening& opening) {
  constexpr std::size_t kOrderingBytes = 17;
  constexpr std::size_t kTimeBytes = 7;
  constexpr std::uint64_t kTimeMask = (std::uint64_t{1} << 55U) - 1;
  in.byte();  // Flags.
  const std::string_view uuid = in.take(kUuidBytes);
  const std::uint64_t number = in.little(8);
  if (event.type == EventType::kGtid) opening.gtid = {prefix_of(uuid), number};
  if (in.rest().size() < kOrderingBytes + kTimeBytes) return;
  in.take(kOrderingBytes);
  opening.time = from_unix(in.little(kTimeBytes) & kTimeMask);
}

// The low bits of the first byte count the bytes that follow it.
std::uint64_t read_stretched(ByteReader& in) {
  const std::uint8_t first = in.byte();
  const auto more = static_cast<std::size_t>(std::countr_one(first));
  return more == 8 ? in.little(8) : (in.little(more) << (7 - more)) | (std::uint64_t{first} >> (more + 1));
}

// Fields stand behind their numbers. Signed ones have the sign as their lowest bit.
void read_tagged(ByteReader& in, Opening& opening) {
  const auto field = [&](std::uint64_t number) {
    if (read_stretched(in) != number) ByteReader::fail();
    return read_stretched(in);
  };
  for (int skipped = 0; skipped < 3; ++skipped) read_stretched(in);  // The version, a size and a count.
  field(0);                                                          // Flags.
  std::string uuid(1, static_cast<char>(field(1)));
  while (uuid.size() < kUuidBytes) uuid += static_cast<char>(read_stretched(in));
  opening.gtid = {prefix_of(uuid), field(2) >> 1U};
  if (const std::string_view tag = in.take(field(3)); !tag.empty()) {
    if (!is_tag(tag)) ByteReader::fail();
    opening.gtid.prefix.append(tag).append(":");
  }
  field(4);  // These two order parallel replicas.
  field(5);
  opening.time = from_unix(field(6));
}

}  // namespace

Opening Opening::parse(const LogEvent& event) {
  Opening opening{.time = kUnixEpoch + (event.seconds * kMicrosPerSecond)};
  ByteReader in(event.body);
  if (event.type == EventType::kMariaGtid) {
    read_mariadb(in, event, opening);
  } else if (event.type == EventType::kTaggedGtid) {
    read_tagged(in, opening);
  } else {
    read_mysql(in, event, opening);
  }
  return opening;
}

Gtids Gtids::parse(std::string_view text) {
  std::string plain(text);
  std::erase(plain, '\n');
  Gtids gtids;
  if (plain.empty()) return gtids;
  for (const std::string_view entry : split(plain, ',')) {
    const std::vector<std::string_view> parts = split(entry, ':');
    if (parts.size() == 1) gtids.last_[std::string(entry.substr(0, entry.find('-')))] = entry;
    std::string prefix = fmt::format("{}:", parts[0]);
    for (std::size_t at = 1; at < parts.size(); ++at) {
      const std::vector<std::string_view> ends = split(parts[at], '-');
      if (const auto first = parse_number<std::uint64_t>(ends.front())) {
        gtids.ranges_[prefix][*first] = parse_number<std::uint64_t>(ends.back()).value_or(*first);
      } else {
        prefix = fmt::format("{}:{}:", parts[0], parts[at]);
      }
    }
  }
  return gtids;
}

void Gtids::add(const Gtid& gtid) {
  if (gtid.prefix.ends_with('-')) {
    last_[gtid.prefix.substr(0, gtid.prefix.find('-'))] = gtid.text();
    return;
  }
  Ranges& ranges = ranges_[gtid.prefix];
  const auto next = ranges.upper_bound(gtid.number);
  const bool extends = next != ranges.begin() && std::prev(next)->second + 1 >= gtid.number;
  std::uint64_t& last = extends ? std::prev(next)->second : ranges[gtid.number];
  last = std::max(last, gtid.number);
  if (next == ranges.end() || next->first != last + 1) return;
  last = next->second;
  ranges.erase(next);
}

bool Gtids::has_only_domains_of(const Gtids& other) const {
  return ranges_.empty() &&
         std::ranges::all_of(last_, [&](const auto& each) { return other.last_.contains(each.first); });
}

std::string Gtids::text() const {
  std::vector<std::string> entries;
  entries.reserve(last_.size() + ranges_.size());
  for (const auto& [domain, last] : last_) entries.push_back(last);
  for (const auto& [prefix, ranges] : ranges_) {
    std::string& entry = entries.emplace_back(prefix);
    for (const auto& [first, last] : ranges) entry += fmt::format("{}-{}:", first, last);
    entry.pop_back();
  }
  return join(entries, ",");
}

// Servers before 8.3 do not know the form with tags, so it is used only where there is one.
std::string Gtids::encode() const {
  const bool tagged =
      std::ranges::any_of(ranges_, [](const auto& each) { return each.first.size() > kUuidLength + 1; });
  std::string out;
  put_little(out, tagged ? (std::uint64_t{1} << 56U) | (ranges_.size() << 8U) | 1U : ranges_.size(), 8);
  for (const auto& [prefix, ranges] : ranges_) {
    const std::vector<std::string_view> parts = split(prefix, ':');
    out += from_hex(parts[0]).value_or("");
    if (tagged) {
      put_little(out, parts[1].size() << 1U, 1);
      out += parts[1];
    }
    put_little(out, ranges.size(), 8);
    for (const auto& [first, last] : ranges) {
      put_little(out, first, 8);
      put_little(out, last + 1, 8);
    }
  }
  return out;
}

}  // namespace tailrace::capture::binlog
