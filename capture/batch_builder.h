#pragma once

#include <algorithm>
#include <functional>
#include <utility>

#include "model/report.h"

namespace tailrace::capture {

// Where capture's batches go. Both calls may block, and throw Interrupted.
class BatchConsumer {
 public:
  virtual ~BatchConsumer() = default;

  virtual void send(ReportBatch batch) = 0;
  // Returns once everything that was sent is checkpointed.
  virtual void await_durable() = 0;
};

// The batch that is being filled. It is stored whole or not at all, so a metadata entry about the source's
// position goes into the same batch as the rows before that position.
class BatchBuilder {
 public:
  // Under a backlog, a log is sent on in batches of the first weight.
  static constexpr std::size_t kSendWeight = std::size_t{6} << 20U;
  static constexpr std::size_t kSpillWeight = std::size_t{8} << 20U;

  // Rewrites each batch before it is sent. It may add to an empty one.
  class BatchTransformer {
   public:
    using Spill = std::function<void(ReportBatch)>;

    virtual ~BatchTransformer() = default;
    // If the result grows large, its first parts go to `spill`.
    virtual ReportBatch sift(ReportBatch batch, const Spill& spill) = 0;
  };

  explicit BatchBuilder(BatchConsumer& outlet, BatchTransformer* transformer = nullptr)
      : outlet_(outlet), transformer_(transformer) {}

  ReportBatch& batch() { return batch_; }

  // Whether a log's batch should go on after the present transaction. The first ones of a backlog are small,
  // so that the later stages start soon.
  [[nodiscard]] bool is_due() const {
    return spilled_ || batch_.weight() >= std::min(kSendWeight, (kSendWeight / 8) + (2 * sent_weight_));
  }

  // Whether a transaction has been sent in part.
  [[nodiscard]] bool has_spilled() const { return spilled_; }

  // If the batch is full, sends it in the middle of a transaction, to be spooled. Returns whether it did:
  // the next one must then start with its origin again.
  bool spill_if_full() {
    if (batch_.weight() < kSpillWeight) return false;
    batch_.leave_open();
    sift();
    spill();
    return true;
  }

  // Takes back everything since the last flush.
  void abandon() {
    batch_ = sifted_ = {};
    if (!std::exchange(spilled_, false)) return;
    ReportBatch cancel;
    cancel.cancel_open();
    outlet_.send(std::move(cancel));
    flush();
  }

  // Puts what the batch has so far through the transformer, for a caller that must know whether that throws.
  void sift() {
    ReportBatch next = std::exchange(batch_, {});
    const auto spill_part = [this](ReportBatch part) {
      keep(std::move(part));
      spill();
    };
    keep(transformer_ == nullptr ? std::move(next) : transformer_->sift(std::move(next), spill_part));
  }

  void flush() {
    sent_weight_ = batch_.weight();
    sift();
    if (std::exchange(spilled_, false) || !sifted_.empty()) outlet_.send(std::exchange(sifted_, {}));
  }

  void sync() {
    flush();
    outlet_.await_durable();
  }

 private:
  void keep(ReportBatch next) {
    if (sifted_.empty()) {
      sifted_ = std::move(next);
    } else {
      sifted_.append(next);
    }
  }

  void spill() {
    sifted_.leave_open();
    outlet_.send(std::exchange(sifted_, {}));
    spilled_ = true;
  }

  BatchConsumer& outlet_;
  BatchTransformer* transformer_;
  ReportBatch batch_;
  ReportBatch sifted_;
  std::size_t sent_weight_ = 0;
  bool spilled_ = false;
};

}  // namespace tailrace::capture
