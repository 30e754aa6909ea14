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
    virtual ReportBatch rewrite(ReportBatch batch, const Spill& spill) = 0;
  };

  explicit BatchBuilder(BatchConsumer& consumer, BatchTransformer* transformer = nullptr)
      : consumer_(consumer), transformer_(transformer) {}

  ReportBatch& batch() { return batch_; }
  BatchConsumer& consumer() { return consumer_; }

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
    run_transformer();
    spill();
    return true;
  }

  // Takes back everything since the last flush.
  void abandon() {
    batch_ = transformed_ = {};
    if (!spilled_) return;
    spilled_ = false;
    ReportBatch cancel;
    cancel.cancel_open();
    consumer_.send(std::move(cancel));
    flush();
  }

  // Puts what the batch has so far through the transformer, for a caller that must know whether that throws.
  void run_transformer() {
    ReportBatch next = std::exchange(batch_, {});
    const auto spill_part = [this](ReportBatch part) {
      keep(std::move(part));
      spill();
    };
    keep(transformer_ == nullptr ? std::move(next) : transformer_->rewrite(std::move(next), spill_part));
  }

  void flush() {
    sent_weight_ = batch_.weight();
    run_transformer();
    // Even an empty batch is sent after a spill, because it ends the spooled transaction.
    if (!spilled_ && transformed_.empty()) return;
    spilled_ = false;
    consumer_.send(std::exchange(transformed_, {}));
  }

  void sync() {
    flush();
    consumer_.await_durable();
  }

 private:
  void keep(ReportBatch next) {
    if (transformed_.empty()) {
      transformed_ = std::move(next);
    } else {
      transformed_.append(next);
    }
  }

  void spill() {
    transformed_.leave_open();
    consumer_.send(std::exchange(transformed_, {}));
    spilled_ = true;
  }

  BatchConsumer& consumer_;
  BatchTransformer* transformer_;
  ReportBatch batch_;
  ReportBatch transformed_;
  std::size_t sent_weight_ = 0;
  bool spilled_ = false;
};

}  // namespace tailrace::capture
