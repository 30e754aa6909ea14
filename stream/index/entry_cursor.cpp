#include "stream/index/entry_cursor.h"

#include <tuple>
#include <utility>

#include "model/row.h"

namespace tailrace::stream {

LayeredCursor::LayeredCursor(Layers layers, std::string_view from) : layers_(std::move(layers)) {
  for (std::size_t layer = 0; layer < layers_.size(); ++layer) {
    fronts_.insert(fronts_.begin(), Front{.layer = layer});
    reorder(0, layers_[layer]->seek(from));
  }
}

// The older entries of the key go first, as the key itself lasts only until its layer moves.
void LayeredCursor::next() {
  while (fronts_.size() > 1 && fronts_[1].prefix == fronts_[0].prefix && fronts_[1].key == fronts_[0].key)
    reorder(1, layers_[fronts_[1].layer]->next());
  reorder(0, layers_[fronts_[0].layer]->next());
}

void LayeredCursor::seek(std::string_view key) {
  while (valid() && fronts_[0].key < key) reorder(0, layers_[fronts_[0].layer]->seek(key));
}

void LayeredCursor::reorder(std::size_t at, bool has_entry) {
  if (!has_entry) {
    layers_[fronts_[at].layer].reset();  // Its buffer may hold a large row.
    fronts_.erase(fronts_.begin() + static_cast<std::ptrdiff_t>(at));
    return;
  }
  const std::size_t layer = fronts_[at].layer;
  const std::string_view moved_key = layers_[layer]->key();
  const Front moved{.prefix = sort_prefix(moved_key), .key = moved_key, .layer = layer};
  const auto comes_earlier = [&](const Front& other) {
    if (other.prefix != moved.prefix) return other.prefix < moved.prefix;
    return std::tie(other.key, other.layer) < std::tie(moved.key, moved.layer);
  };
  for (; at + 1 < fronts_.size() && comes_earlier(fronts_[at + 1]); ++at) fronts_[at] = fronts_[at + 1];
  fronts_[at] = moved;
}

}  // namespace tailrace::stream
