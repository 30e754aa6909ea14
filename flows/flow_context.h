#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <stop_token>

#include "flows/definition.h"
#include "model/calendar.h"

namespace tailrace::stream {
class Stream;
}

namespace tailrace::flows {

class Session;
class WriteOrder;

// A source's stored changes.
struct Changes {
  std::shared_ptr<const stream::Stream> stream;
  std::filesystem::path cursors;  // The folder for them.
};

// Throws if there is no such source, or it has never run. An empty name means the only one.
using OpenChanges = std::function<Changes(const std::string& source)>;

// What the steps of one run share.
class FlowContext {
 public:
  FlowContext(const Flow& flow, OpenChanges opener)
      : open_changes(std::move(opener)),
        scratch_folder(flow.scratch_folder),
        memory_bytes_(flow.memory_bytes) {}

  // Each step that keeps rows asks for its shares while it is planned.
  void begin_plan();
  void add_shares(std::size_t count) { shares_ += count; }
  [[nodiscard]] std::size_t share_bytes() const { return memory_bytes_ / std::max<std::size_t>(shares_, 1); }

  // False if another step of the plan has.
  bool claim_file(const std::filesystem::path& file) {
    return files_.insert(weakly_canonical(absolute(file))).second;
  }

  // One for each database, under whatever names.
  Session& session(const config::Endpoint& endpoint);
  void commit();

  OpenChanges open_changes;
  std::shared_ptr<WriteOrder> write_order;  // Set once the flow runs.
  std::filesystem::path scratch_folder;
  std::stop_source stop;
  Instant now = wall_clock();
  bool is_preview = false;  // Steps that would write only pass their rows on, and no cursor moves.

 private:
  std::size_t memory_bytes_;
  std::size_t shares_ = 0;
  std::set<std::filesystem::path> files_;
  std::map<std::string, std::shared_ptr<Session>> sessions_;
};

}  // namespace tailrace::flows
