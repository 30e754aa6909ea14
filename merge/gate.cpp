#include "merge/gate.h"

#include <fmt/core.h>

#include "base/log.h"
#include "base/text.h"
#include "model/report.h"
#include "stream/index/upgrader.h"

namespace tailrace::merge {

using stream::HeldRow;
using stream::TransformKeySpace;

namespace {

std::string digest_of_held(std::string_view row, std::string_view violation) {
  std::string both;
  put_string(both, row);
  for (const std::string& rule : RuleViolation::decode(violation).rules) put_string(both, rule);
  return digest(both);
}

}  // namespace

void Gate::hold(std::string_view key, std::string_view row, std::string_view violation, Instant time,
                std::string_view wanted_key) {
  const std::optional<std::string> stored = get(TransformKeySpace::kHeld, key);
  const HeldRow before = stored ? HeldRow::decode(*stored) : HeldRow();
  if (before.violation != violation) count(violation);
  const std::optional<std::string> dropped = get(TransformKeySpace::kDropped, key);
  release(key);
  if (dropped && *dropped == digest_of_held(row, violation)) {
    mark_dropped(key, *dropped);
  } else if (dropped) {
    put(TransformKeySpace::kDropped, key, {});
  }
  ++state_.held_rows;
  put(TransformKeySpace::kHeld, key,
      HeldRow{schema_.id, state_.scans_begun, before.violation == violation ? before.time : time, violation,
              wanted_key, row}
          .encode());
  if (!wanted_key.empty()) put(TransformKeySpace::kWaiters, std::string(wanted_key).append(key), "1");
}

void Gate::release(std::string_view key) {
  const std::optional<std::string> stored =
      state_.held_rows == 0 ? std::nullopt : get(TransformKeySpace::kHeld, key);
  if (!stored) return;
  --state_.held_rows;
  put(TransformKeySpace::kHeld, key, {});
  if (const std::string_view wanted = HeldRow::decode(*stored).wanted_key; !wanted.empty())
    put(TransformKeySpace::kWaiters, std::string(wanted).append(key), {});
  if (!get(TransformKeySpace::kDropped, key)) return;
  put(TransformKeySpace::kDropped, key, {});
  save_dropped_rows(checkpoint_.transform_state().dropped_rows(schema_.table_id) - 1);
}

void Gate::drop(std::string_view key) {
  const std::optional<std::string> stored = get(TransformKeySpace::kHeld, key);
  if (!stored || get(TransformKeySpace::kDropped, key)) return;
  const HeldRow held = HeldRow::decode(*stored);
  mark_dropped(key, digest_of_held(held.row, held.violation));
}

void Gate::mark_dropped(std::string_view key, std::string_view version) {
  put(TransformKeySpace::kDropped, key, version);
  save_dropped_rows(checkpoint_.transform_state().dropped_rows(schema_.table_id) + 1);
}

void Gate::save_dropped_rows(std::uint64_t rows) {
  put(TransformKeySpace::kDroppedCount, {}, rows == 0 ? "" : std::to_string(rows));
}

// The log tells of the first row, the tenth, the hundredth and so on.
void Gate::count(std::string_view violation) {
  for (const std::string& rule : RuleViolation::decode(violation).rules) {
    const std::string times = std::to_string(++state_.violations[rule]);
    if (times[0] != '1' || times.find_first_not_of('0', 1) != std::string::npos) continue;
    log::warn(
        fmt::format("table {}: \"{}\" has failed for {} row(s)\n  hint: `tailrace quality` names some, and "
                    "`tailrace quarantine` those that are held",
                    schema_.name.text(), rule, times));
  }
}

std::string Gate::target_key_of(std::string_view key) const {
  return get(TransformKeySpace::kTargetKeys, key).value_or("");
}

void Gate::give(std::string_view target_key, std::string_view owner) {
  put(TransformKeySpace::kOwners, target_key, owner);
  put(TransformKeySpace::kTargetKeys, owner, target_key);
}

bool Gate::claim(std::string_view key, std::string_view target_key, std::string_view row, Instant time) {
  const std::optional<std::string> owner = get(TransformKeySpace::kOwners, target_key);
  if (owner && *owner != key) {
    hold(key, row,
         RuleViolation{"target_key: another row has " + schema_.describe_key(target_key), {"target_key"}}
             .encode(),
         time, target_key);
    return false;
  }
  if (!owner) give(target_key, key);
  release(key);
  return true;
}

// A row that a scan has yet to reach may be gone, or be of an earlier transform. If it is there, it comes
// again and takes the key itself.
std::optional<std::string> Gate::vacate(std::string_view target_key) {
  if (const std::optional<std::string> owner = get(TransformKeySpace::kOwners, target_key))
    put(TransformKeySpace::kTargetKeys, *owner, {});
  put(TransformKeySpace::kOwners, target_key, {});
  std::optional<std::string> row;
  if (state_.held_rows == 0) return row;
  checkpoint_.transform_state().each(
      TransformKeySpace::kWaiters, schema_.table_id, target_key,
      [&](std::string_view both, std::string_view) {
        const std::string key(both.substr(target_key.size()));
        const std::string stored = get(TransformKeySpace::kHeld, key).value_or("");
        const HeldRow held = HeldRow::decode(stored);
        if (held.scan < state_.scans_begun || catalog_.schema(held.schema).transform != schema_.transform)
          return true;
        row = stream::Upgrader(catalog_).upgrade(held.row, held.schema, schema_);
        give(target_key, key);
        release(key);
        return false;
      });
  return row;
}

bool Gate::release_unseen(std::size_t max_bytes) {
  if (state_.held_rows == 0) return true;
  checkpoint_.transform_state().each(TransformKeySpace::kHeld, schema_.table_id, {},
                                     [&](std::string_view key, std::string_view stored) {
                                       if (HeldRow::decode(stored).scan < state_.scans_begun) release(key);
                                       return checkpoint_.transform_state().bytes() <= max_bytes;
                                     });
  return checkpoint_.transform_state().bytes() <= max_bytes;
}

void Gate::clear() {
  stream::TransformStateStore::clear(checkpoint_.batch(), schema_.table_id);
  state_.held_rows = 0;
}

// A dropped row that the last reload has not held is mended or gone.
void Gate::clear_for_reload() {
  checkpoint_.transform_state().each(TransformKeySpace::kDropped, schema_.table_id, {},
                                     [&](std::string_view key, std::string_view) {
                                       if (!get(TransformKeySpace::kHeld, key))
                                         put(TransformKeySpace::kDropped, key, {});
                                       return true;
                                     });
  stream::TransformStateStore::clear(checkpoint_.batch(), schema_.table_id, true);
  state_.held_rows = 0;
}

}  // namespace tailrace::merge
