#include "transform/reference.h"

#include <fmt/core.h>

#include "base/bytes.h"
#include "base/text.h"
#include "model/row.h"

namespace tailrace::transform {
namespace {

constexpr std::size_t kBytesPerEntry = 120;
constexpr int kRestPerRead = 20;

// Returns false if a part is NULL. Equal numbers get equal bytes.
bool put_join_key(std::string& key, const std::vector<Expression>& parts, Frame& frame) {
  for (const Expression& part : parts) {
    Value value = part.run(frame);
    if (value.is_null()) return false;
    if (value.is_float()) value = Value::float64(value.real() + 0.0);
    if (value.kind == Kind::kDecimal) value.bytes = without_last_zeros(value.bytes);
    put_value(key, value);
  }
  return true;
}

}  // namespace

Reference::Reference(const TransformPlan& transform, const Lookup& lookup)
    : lookup_(lookup), slots_(transform.slots), rows_(std::make_shared<Rows>()) {}

// The columns of the key are the first that are read. Each is promoted to the type that it is compared with.
std::string Reference::signature() const {
  std::string out;
  put_string(out, lookup_.read.signature());
  put_varint(out, lookup_.theirs.size());
  for (const Expression& part : lookup_.theirs) put_string(out, part.type.text());
  return out;
}

void Reference::read(db::Database& database) {
  const Clock::time_point began = Clock::now();
  // Waiting would hold up every table of the source. The rows that it has serve until the next time.
  if (rows_->read_at && database.is_locked(lookup_.table)) {
    rows_->read_at = began;
    return;
  }
  const auto unfit = [&](std::string_view problem, const char* hint) {
    return Error(Fault::kOperatorAction,
                 fmt::format(R"(lookup "{}": table {} {})", lookup_.name, lookup_.table.name.text(), problem),
                 hint);
  };
  std::unordered_map<std::string, std::string> rows;
  std::uint64_t sum = 0;
  std::size_t bytes = 0;
  Frame frame;
  frame.slots.resize(slots_);
  database.reader(lookup_.table, lookup_.read)->read_where({}, [&](std::string_view row) {
    frame.next_row();
    RowReader values(row);
    for (const std::size_t slot : lookup_.slots) frame.slots[slot] = values.next();
    std::string key;
    try {
      if (!put_join_key(key, lookup_.theirs, frame)) return true;
    } catch (const BadValue&) {  // No row of ours can equal a value of another type.
      return true;
    }
    bytes += key.size() + row.size() + kBytesPerEntry;
    if (bytes > kMostBytes)
      throw unfit(fmt::format("takes more than {} MiB", kMostBytes >> 20U),
                  "capture a view that joins the two tables");
    const auto [place, is_new] = rows.try_emplace(std::move(key), row);
    if (place->second != row)
      throw unfit("has several rows for one key", "name columns in `on` that tell its rows apart");
    if (is_new) sum += ByteReader(std::string_view(fingerprint(row).data(), 8)).fixed<std::uint64_t>();
    return true;
  });
  *rows_ = {std::move(rows), sum, Clock::now(), Clock::now() - began};
}

Clock::time_point Reference::due_at() const {
  const Rows& rows = *rows_;
  return rows.read_at ? *rows.read_at + std::max<Clock::duration>(lookup_.every, kRestPerRead * rows.took)
                      : Clock::time_point();
}

bool Reference::is_rested() const {
  const Rows& rows = *rows_;
  return !rows.read_at || Clock::now() >= *rows.read_at + (kRestPerRead * rows.took);
}

bool Reference::join(Frame& frame) const {
  for (const std::size_t slot : lookup_.slots) frame.slots[slot] = {};
  std::string& key = frame.text();
  if (!put_join_key(key, lookup_.ours, frame)) return true;
  const auto found = rows_->by_key.find(key);
  if (found == rows_->by_key.end()) return false;
  RowReader values(found->second);
  for (const std::size_t slot : lookup_.slots) frame.slots[slot] = values.next();
  return true;
}

}  // namespace tailrace::transform
