#pragma once

#include <memory>

#include "stream/stream.h"

namespace tailrace::stream {

// The row index as of one checkpoint. Any one thread may use it, while the stream goes on. The stream must be
// open for writing.
class Snapshot {
 public:
  explicit Snapshot(const Stream& stream)
      : recent_(stream.write_back_.copy([&] {
          store_ = std::make_unique<Store>(Store::Frozen{stream.store_});
          files_ = stream.files_.current();
        })),
        head_(Log(*store_).head()),
        hidden_(stream.hidden()),
        index_(*store_, recent_, [this] { return files_; }, hidden_) {}

  // It is read when it is first needed, which takes as long as there are versions.
  [[nodiscard]] const Catalog& catalog() const {
    std::call_once(reading_catalog_, [&] { catalog_ = std::make_unique<Catalog>(*store_); });
    return *catalog_;
  }
  [[nodiscard]] const Head& head() const { return head_; }
  [[nodiscard]] const RowIndex& index() const { return index_; }
  // This one is not frozen: what is hidden later is hidden here too.
  [[nodiscard]] const HiddenColumns& hidden() const { return hidden_; }
  [[nodiscard]] TransformStateStore transform_state() const { return TransformStateStore(*store_); }

 private:
  std::unique_ptr<Store> store_;
  std::shared_ptr<const FileSet> files_;
  RecentEntries recent_;
  mutable std::once_flag reading_catalog_;
  mutable std::unique_ptr<Catalog> catalog_;
  Head head_;
  const HiddenColumns& hidden_;
  RowIndex index_;
};

}  // namespace tailrace::stream
