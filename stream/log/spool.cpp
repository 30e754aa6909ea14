#include "stream/log/spool.h"

#include <utility>

#include "base/bytes.h"
#include "base/error.h"
#include "base/tagged.h"

namespace tailrace::stream {
namespace {

constexpr std::string_view kProgressKey = "spool";
constexpr std::string_view kPartPrefix = "p";

std::string part_key(std::uint64_t number) {
  std::string key(kPartPrefix);
  put_fixed(key, number);
  return key;
}

}  // namespace

void Spool::drop_unsealed() {
  parts_ = 0;
  if (progress()) return;
  Store::Batch batch(store_);
  batch.erase_prefix(Family::kSpool, kPartPrefix);
  store_.write_unsynced(batch);
}

void Spool::add(std::string_view part) {
  Store::Batch batch(store_);
  put_part(batch, parts_++, part);
  store_.write_unsynced(batch);
}

void Spool::seal() {
  require(is_filling());
  Store::Batch batch(store_);
  advance(batch, {.parts = std::exchange(parts_, 0)});
  store_.write(batch);
}

std::optional<Spool::Progress> Spool::progress() const {
  const std::optional<std::string> stored = store_.get(Family::kMeta, kProgressKey);
  if (!stored) return std::nullopt;
  return decode_record<Progress>(*stored);
}

std::string Spool::part(std::uint64_t number) const {
  std::optional<std::string> stored = store_.get(Family::kSpool, part_key(number));
  if (!stored) ByteReader::fail();
  return std::move(*stored);
}

void Spool::put_part(Store::Batch& batch, std::uint64_t number, std::string_view part) {
  batch.put(Family::kSpool, part_key(number), part);
}

void Spool::advance(Store::Batch& batch, const Progress& progress) {
  require(progress.part <= progress.parts);
  if (progress.part > 0 && progress.report == 0) batch.erase(Family::kSpool, part_key(progress.part - 1));
  if (progress.part == progress.parts) {
    batch.erase(Family::kMeta, kProgressKey);
    return;
  }
  batch.put(Family::kMeta, kProgressKey, encode_record(progress));
}

}  // namespace tailrace::stream
