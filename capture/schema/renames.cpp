#include "capture/schema/renames.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <span>

#include "base/text.h"
#include "capture/schema/column_names.h"
#include "model/row.h"
#include "model/value_text.h"
#include "stream/index/snapshot.h"
#include "stream/index/upgrader.h"
#include "transform/evaluator.h"

namespace tailrace::capture {
namespace {

constexpr std::size_t kMostSamples = 300;
constexpr std::size_t kMostPerValue = 15;

// Empty for NULL. It is the same for a number in a wider type.
std::string value_at(std::string_view row, std::size_t position) {
  std::string cell;
  project_row(row, {&position, 1}, cell);
  const Value value = RowReader(cell).next();
  return value.is_null() ? "" : digest(to_text(value));
}

class ValueEvidence {
 public:
  ValueEvidence(const Schema& stored, const Plan& plan, db::Database& database, const stream::Stream& stream)
      : stored_(stored), plan_(plan), database_(database), stream_(stream) {}

  // The planned column among `fresh` that continues the stored one at `position`.
  std::optional<std::size_t> successor(std::size_t position, const std::vector<std::size_t>& fresh,
                                       const Ancestors& ancestors) {
    const Samples samples = sample(position);
    if (samples.empty()) {  // Only the key tells anything of a table without rows.
      const bool is_in_place = stored_.is_key(position) && stored_.key == plan_.emitted().key &&
                               std::ranges::count(fresh, position) > 0;
      return is_in_place ? std::optional(position) : std::nullopt;
    }
    const std::map<std::string, std::string> rows = read(samples);
    for (const std::size_t candidate : fresh) {
      const std::vector<std::size_t> hashed =
          has_values(position) ? std::vector<std::size_t>() : compared_now(position, candidate, ancestors);
      const auto has_value = [&](const auto& each) { return !value_at(each.second, candidate).empty(); };
      if (!has_values(position) && (hashed.empty() || std::ranges::none_of(rows, has_value))) continue;
      const auto value_of = [&](std::string_view row) {
        return hashed.empty() ? value_at(row, candidate) : hash(row, hashed);
      };
      if (agreement(samples, rows, value_of) > 0) return candidate;
    }
    return std::nullopt;
  }

  // Whether the planned column at `now` is seen not to hold the values of the stored one at `position`.
  bool contradicts(std::size_t position, std::size_t now) {
    if (stored_.fingerprints || stored_.is_key(position)) return false;
    const Samples samples = sample(position);
    return !samples.empty() &&
           agreement(samples, read(samples), [&](std::string_view row) { return value_at(row, now); }) < 0;
  }

 private:
  // The keys of some rows for each value, so that a common default cannot outvote the rare values.
  using Samples = std::map<std::string, std::vector<std::string>>;

  // Fingerprints leave only those of the key.
  [[nodiscard]] bool has_values(std::size_t position) const {
    return !stored_.fingerprints || stored_.is_key(position);
  }

  // Where the columns that went into a fingerprint are now, if the one at `position` became `candidate`.
  // Others that have vanished are taken to be renamed in their places. Empty if a fingerprint can prove
  // nothing.
  [[nodiscard]] std::vector<std::size_t> compared_now(std::size_t position, std::size_t candidate,
                                                      const Ancestors& ancestors) const {
    if (std::ranges::count(stored_.compared, position) == 0) return {};
    std::vector<std::size_t> now;
    for (const std::size_t old : stored_.compared) {
      const auto found = std::ranges::find(ancestors, &stored_.columns[old]);
      const std::size_t place =
          found == ancestors.end() ? old : static_cast<std::size_t>(found - ancestors.begin());
      now.push_back(old == position ? candidate : place);
      if (now.back() >= ancestors.size()) return {};
    }
    return now;
  }

  [[nodiscard]] Samples sample(std::size_t position) const {
    Samples samples;
    std::size_t count = 0;
    const auto in_key =
        static_cast<std::size_t>(std::ranges::find(stored_.key, position) - stored_.key.begin());
    stream::Upgrader upgrader(stream_.catalog());
    stream::Snapshot(stream_).index().each(
        stored_.table_id, {}, [&](std::string_view key, const stream::Entry& entry) {
          std::string value;
          if (stored_.is_key(position)) {
            value = value_at(key, in_key);
          } else {
            value = entry.row().empty()
                        ? std::string(entry.bytes)
                        : value_at(upgrader.upgrade(entry.bytes, entry.schema, stored_), position);
          }
          if (value.empty() || samples[value].size() == kMostPerValue) return true;
          samples[value].emplace_back(key);
          return ++count < kMostSamples;
        });
    return samples;
  }

  // What would be emitted now of the sampled rows, by key.
  std::map<std::string, std::string> read(const Samples& samples) {
    std::map<std::string, std::string> rows;
    const Schema& planned = plan_.emitted();
    const auto kind_in = [](const Schema& schema) {
      return [&schema](std::size_t at) { return schema.columns[at].type.kind; };
    };
    if (plan_.schema.key.empty() || planned.source_key != stored_.source_key ||
        planned.shard != stored_.shard ||
        !std::ranges::equal(stored_.key, planned.key, {}, kind_in(stored_), kind_in(planned)))
      return rows;
    std::vector<std::string> keys;
    for (const auto& [value, some] : samples) {
      for (const std::string& key : some) keys.push_back(source_key(key));
    }
    std::erase(keys, "");
    if (plan_.transform && !evaluator_) evaluator_.emplace(plan_.transform).read_references(database_);
    std::size_t bytes = 0;
    const std::vector<std::string_view> wanted(keys.begin(), keys.end());
    database_.reader(plan_.info, plan_.schema)->read_keys(wanted, [&](std::string_view row) {
      constexpr std::size_t kMostSampleBytes = std::size_t{32} << 20U;
      if (evaluator_) row = evaluator_->apply(row, wall_clock()).row;
      if (row.empty()) return true;
      std::string key;
      project_row(row, planned.key, key);
      rows[key] = row;
      return (bytes += row.size()) < kMostSampleBytes;
    });
    return rows;
  }

  // Empty if it is unknown.
  [[nodiscard]] std::string source_key(const std::string& key) const {
    if (!plan_.transform) return key;
    if (!plan_.transform->computes_key()) return std::string(plan_.transform->source_key(key));
    return stream_.transform_state()
        .get(stream::TransformKeySpace::kOwners, stored_.table_id, key)
        .value_or("");
  }

  static std::string hash(std::string_view row, const std::vector<std::size_t>& positions) {
    std::string compared;
    project_row(row, positions, compared);
    const std::array<char, 16> bits = fingerprint(compared);
    return {bits.begin(), bits.end()};
  }

  // Some rows have changed since they were stored, so most is enough. It is 0 if the rows do not tell.
  static int agreement(const Samples& samples, const std::map<std::string, std::string>& rows,
                       const std::function<std::string(std::string_view)>& value_of) {
    int lead = 0;
    for (const auto& [value, keys] : samples) {
      int present = 0;
      int same = 0;
      for (const std::string& key : keys) {
        const auto found = rows.find(key);
        if (found == rows.end()) continue;
        ++present;
        if (value_of(found->second) == value) ++same;
      }
      if (present > 0) lead += 2 * same >= present ? 1 : -1;
    }
    return lead;
  }

  const Schema& stored_;
  const Plan& plan_;
  db::Database& database_;
  const stream::Stream& stream_;
  std::optional<transform::Evaluator> evaluator_;
};

// The planned columns that have an earlier column's name, but may be the stored one at `position`, its twin.
// Such a one stands where the twin stood, and has the twin's type or other values than its name had.
std::vector<std::size_t> possible_twins(const Schema& stored, const Schema& planned, std::size_t position,
                                        const Ancestors& ancestors, ValueEvidence& evidence) {
  if (stored.fingerprints) return {};
  const Column& twin = stored.columns[position];
  for (std::size_t at = ancestors.size(); at-- > 0;) {
    const Column* const old = ancestors[at];
    if (old == nullptr || old > &twin) continue;
    const Column& now = planned.columns[at];
    const bool is_copy = planned.transform.empty() || !now.copy_of.empty();
    if (!is_copy || old->name != now.name || planned.is_key(at) || now.type != twin.type) break;
    const auto was_at = static_cast<std::size_t>(old - stored.columns.data());
    const bool has_moved =
        std::ranges::any_of(std::span(ancestors).first(at), [&](const Column* each) { return each > old; });
    if (has_moved || now.type != old->type || evidence.contradicts(was_at, at)) return {at};
    break;
  }
  return {};
}

}  // namespace

bool has_vanished(const Schema& stored, const Column& column, const Plan& plan) {
  const std::string& name = copied_name(stored, column);
  return !name.empty() && !name.starts_with('\0') && plan.info.column(name) == nullptr;
}

void find_renames(const Schema& stored, const Plan& plan, db::Database& database,
                  const stream::Stream& stream, Ancestors& ancestors) {
  ValueEvidence evidence(stored, plan, database, stream);
  // A column that was dropped and added again keeps its name, but now stands behind ones that it preceded.
  const Column* furthest = stored.columns.data();
  for (std::size_t at = 0; at < ancestors.size() && stored.transform.empty() && !plan.transform; ++at) {
    if (ancestors[at] == nullptr) continue;
    furthest = std::max(furthest, ancestors[at]);
    const auto position = static_cast<std::size_t>(ancestors[at] - stored.columns.data());
    if (ancestors[at] != furthest && evidence.contradicts(position, at)) ancestors[at] = nullptr;
  }
  for (std::size_t position = 0; position < stored.columns.size(); ++position) {
    const Column& old = stored.columns[position];
    if (!has_vanished(stored, old, plan) || std::ranges::count(ancestors, &old) > 0) continue;
    std::vector<std::size_t> fresh;
    for (std::size_t at = 0; at < ancestors.size(); ++at) {
      if (ancestors[at] == nullptr && (!plan.transform || !plan.emitted().columns[at].copy_of.empty()))
        fresh.push_back(at);
    }
    std::ranges::copy(possible_twins(stored, plan.emitted(), position, ancestors, evidence),
                      std::back_inserter(fresh));
    if (fresh.empty()) continue;
    if (const std::optional<std::size_t> found = evidence.successor(position, fresh, ancestors))
      ancestors[*found] = &old;
  }
}

}  // namespace tailrace::capture
