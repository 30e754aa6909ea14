#include "merge/gate.h"

#include <fmt/core.h>

#include "base/log.h"
#include "base/text.h"
#include "model/report.h"
#include "stream/index/upgrader.h"

namespace tailrace::merge {

using stream::HeldRow;
using stream::Shelf;

namespace {

std::string digest_of_held(std::string_view row, std::string_view breach) {
  std::string both;
  put_string(both, row);
  for (const std::string& rule : Breach::decode(breach).rules) put_string(both, rule);
  return digest(both);
}

}  // namespace

void Gate::hold(std::string_view key, std::string_view row, std::string_view breach, Instant time,
                std::string_view wanted_key) {
  const std::optional<std::string> stored = get(Shelf::kHeld, key);
  const HeldRow before = stored ? HeldRow::decode(*stored) : HeldRow();
  if (before.breach != breach) count(breach);
  const std::optional<std::string> dropped = get(Shelf::kDropped, key);
  release(key);
  if (dropped && *dropped == digest_of_held(row, breach)) {
    mark_dropped(key, *dropped);
  } else if (dropped) {
    put(Shelf::kDropped, key, {});
  }
  ++state_.held_rows;
  put(Shelf::kHeld, key,
      HeldRow{schema_.id, state_.scans_begun, before.breach == breach ? before.time : time, breach,
              wanted_key, row}
          .encode());
  if (!wanted_key.empty()) put(Shelf::kWaiters, std::string(wanted_key).append(key), "1");
}

void Gate::release(std::string_view key) {
  const std::optional<std::string> stored = state_.held_rows == 0 ? std::nullopt : get(Shelf::kHeld, key);
  if (!stored) return;
  --state_.held_rows;
  put(Shelf::kHeld, key, {});
  if (const std::string_view wanted = HeldRow::decode(*stored).wanted_key; !wanted.empty())
    put(Shelf::kWaiters, std::string(wanted).append(key), {});
  if (!get(Shelf::kDropped, key)) return;
  put(Shelf::kDropped, key, {});
  save_dropped_rows(checkpoint_.annex().dropped_rows(schema_.table_id) - 1);
}

void Gate::drop(std::string_view key) {
  const std::optional<std::string> stored = get(Shelf::kHeld, key);
  if (!stored || get(Shelf::kDropped, key)) return;
  const HeldRow held = HeldRow::decode(*stored);
  mark_dropped(key, digest_of_held(held.row, held.breach));
}

void Gate::mark_dropped(std::string_view key, std::string_view version) {
  put(Shelf::kDropped, key, version);
  save_dropped_rows(checkpoint_.annex().dropped_rows(schema_.table_id) + 1);
}

void Gate::save_dropped_rows(std::uint64_t rows) {
  put(Shelf::kDroppedCount, {}, rows == 0 ? "" : std::to_string(rows));
}

// The log tells of the first row, the tenth, the hundredth and so on.
void Gate::count(std::string_view breach) {
  for (const std::string& rule : Breach::decode(breach).rules) {
    const std::string times = std::to_string(++state_.breaches[rule]);
    if (times[0] != '1' || times.find_first_not_of('0', 1) != std::string::npos) continue;
    log::warn(
        fmt::format("table {}: \"{}\" has failed for {} row(s)\n  hint: `tailrace quality` names some, and "
                    "`tailrace quarantine` those that are held",
                    schema_.name.text(), rule, times));
  }
}

std::string Gate::target_key_of(std::string_view key) const {
  return get(Shelf::kTargetKeys, key).value_or("");
}

void Gate::give(std::string_view target_key, std::string_view owner) {
  put(Shelf::kOwners, target_key, owner);
  put(Shelf::kTargetKeys, owner, target_key);
}

bool Gate::claim(std::string_view key, std::string_view target_key, std::string_view row, Instant time) {
  const std::optional<std::string> owner = get(Shelf::kOwners, target_key);
  if (owner && *owner != key) {
    hold(key, row,
         Breach{"target_key: another row has " + schema_.describe_key(target_key), {"target_key"}}.encode(),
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
  if (const std::optional<std::string> owner = get(Shelf::kOwners, target_key))
    put(Shelf::kTargetKeys, *owner, {});
  put(Shelf::kOwners, target_key, {});
  std::optional<std::string> row;
  if (state_.held_rows == 0) return row;
  checkpoint_.annex().each(
      Shelf::kWaiters, schema_.table_id, target_key, [&](std::string_view both, std::string_view) {
        const std::string key(both.substr(target_key.size()));
        const std::string stored = get(Shelf::kHeld, key).value_or("");
        const HeldRow held = HeldRow::decode(stored);
        if (held.scan < state_.scans_begun || catalog_.schema(held.schema).recipe != schema_.recipe)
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
  checkpoint_.annex().each(Shelf::kHeld, schema_.table_id, {},
                           [&](std::string_view key, std::string_view stored) {
                             if (HeldRow::decode(stored).scan < state_.scans_begun) release(key);
                             return checkpoint_.annex().bytes() <= max_bytes;
                           });
  return checkpoint_.annex().bytes() <= max_bytes;
}

void Gate::clear() {
  stream::Annex::clear(checkpoint_.batch(), schema_.table_id);
  state_.held_rows = 0;
}

// A dropped row that the last reload has not held is mended or gone.
void Gate::clear_for_reload() {
  checkpoint_.annex().each(Shelf::kDropped, schema_.table_id, {},
                           [&](std::string_view key, std::string_view) {
                             if (!get(Shelf::kHeld, key)) put(Shelf::kDropped, key, {});
                             return true;
                           });
  stream::Annex::clear(checkpoint_.batch(), schema_.table_id, true);
  state_.held_rows = 0;
}

}  // namespace tailrace::merge
