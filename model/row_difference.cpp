#include "model/row_difference.h"

#include <algorithm>
#include <cstring>

#include "model/row.h"

namespace tailrace {
namespace {

std::size_t common_prefix_size(std::string_view one, std::string_view other) {
  constexpr std::size_t kStep = 16;
  const std::size_t most = std::min(one.size(), other.size());
  std::size_t size = 0;
  while (size + kStep <= most && std::memcmp(&one[size], &other[size], kStep) == 0) size += kStep;
  while (size < most && one[size] == other[size]) ++size;
  return size;
}

std::string_view take_value(ByteReader& in) { return in.take(first_value_size(in.rest())); }

}  // namespace

// No encoded value is the start of another, so the first byte that differs lies in the same column of both.
bool put_difference(std::string& out, std::string_view before, std::string_view after) {
  while (true) {
    const std::size_t common = common_prefix_size(before, after);
    if (common == before.size() || common == after.size()) return before.size() == after.size();
    std::size_t kept_columns = 0;
    std::size_t kept_bytes = 0;
    std::size_t size = first_value_size(after);
    for (; kept_bytes + size <= common; ++kept_columns) {
      kept_bytes += size;
      size = first_value_size(after.substr(kept_bytes));
    }
    before.remove_prefix(kept_bytes);
    after.remove_prefix(kept_bytes + size);
    const std::string_view old = before.substr(0, first_value_size(before));
    before.remove_prefix(old.size());
    put_varint(out, kept_columns);
    put_varint(out, kept_bytes);
    out += old;
  }
}

void restore_before(std::string_view after, std::string_view difference, std::string& before) {
  before.clear();
  ByteReader kept(after);
  for (ByteReader in(difference); !in.done();) {
    in.varint();
    before += kept.take(in.varint());
    take_value(kept);
    before += take_value(in);
  }
  before += kept.rest();
}

std::optional<std::size_t> ChangedColumns::next() {
  if (in_.done()) return std::nullopt;
  position_ += in_.varint();
  in_.varint();
  take_value(in_);
  return position_++;
}

}  // namespace tailrace
