#pragma once

#include "stream/stream.h"

namespace tailrace::stream {

// The row index as of one checkpoint. Any one thread may use it, while the stream goes on.
class Snapshot {
 public:
  explicit Snapshot(const Stream& stream)
      : store_(Store::Frozen{stream.store_}), catalog_(store_), head_(Log(store_).head()), index_(store_) {}

  [[nodiscard]] const Catalog& catalog() const { return catalog_; }
  [[nodiscard]] const Head& head() const { return head_; }
  [[nodiscard]] const RowIndex& index() const { return index_; }

 private:
  Store store_;
  Catalog catalog_;
  Head head_;
  RowIndex index_;
};

}  // namespace tailrace::stream
