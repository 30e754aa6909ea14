#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <optional>

#include "flows/fields.h"
#include "flows/flow_context.h"

namespace tailrace::flows {

struct Relation;

// One thread adds to it, and any may read it.
class Counter {
 public:
  void add(std::uint64_t more = 1) { count_.store(get() + more, std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t get() const { return count_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> count_ = 0;
};

class Receiver {
 public:
  virtual ~Receiver() = default;
  virtual void take(Row row) = 0;
  virtual void end() = 0;
};

// Where a step puts rows of one kind.
struct Outlet {
  std::string name;
  Fields fields;
  std::vector<Receiver*> receivers;
  bool distributes = false;
  Counter rows;

  void put(Row row) {
    if (!distributes) {
      for (Receiver* const receiver : receivers) receiver->take(row);
    } else if (!receivers.empty()) {
      receivers[rows.get() % receivers.size()]->take(row);
    }
    rows.add();
  }
};

// What a step is made from.
struct Setup {
  const StepDefinition& definition;
  const config::Options& options;
  std::vector<Fields> inputs;
  FlowContext& context;

  // These throw an Error with the option's line.
  [[nodiscard]] std::size_t position(std::string_view option, const std::string& name,
                                     std::size_t input = 0) const;
  [[nodiscard]] std::size_t position(std::string_view option) const {
    return position(option, options.text(option));
  }
  [[nodiscard]] Positions positions(std::string_view option, std::size_t input = 0) const;
  // Of OPTION = { NAME = "TYPE" }.
  [[nodiscard]] Fields declared(const std::string& option) const;
  // The type that holds the values of both.
  [[nodiscard]] ValueType common_type(const Field& one, const Field& other) const;
  // Of a file that only this step writes.
  [[nodiscard]] std::filesystem::path path(std::string_view option) const;
  [[nodiscard]] Session& session() const;
  // Exactly one of the two must be set. Returns whether that is the first.
  [[nodiscard]] bool either(std::string_view one, std::string_view other) const;
};

// A step is made while its flow is planned, perhaps several times, and then changes nothing. One thread at a
// time runs it. It takes the rows of all its inputs as they come, which is why no graph can deadlock: one
// that needs them in another order keeps them, on disk if need be.
class Step {
 public:
  explicit Step(const Setup& setup);
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  virtual ~Step() = default;

  // These two come for one step after another, before any row flows. The first makes what it will write to.
  virtual void prepare() {}
  virtual void open() {}
  // Throwing BadValue sends a row of the first input to the outlet "errors", or else fails the flow.
  virtual void take(std::size_t /*input*/, Row row) { out(row); }
  virtual void end_of(std::size_t /*input*/) {}
  // After the last row. A step without input makes its rows here.
  virtual void finish() {}
  // Once every step has finished, and the databases have committed.
  virtual void commit() {}

  // For `flow check`, in place of a run: reads the start of its files, and logs what it would guess.
  virtual void inspect() {}
  // For a step that passes over parts of its files, once it has finished.
  [[nodiscard]] virtual std::optional<std::uint64_t> rows_left_out() const { return std::nullopt; }

  // For the optimiser. Nothing stands for all fields.
  using Wanted = std::optional<Names>;
  [[nodiscard]] virtual Wanted needs(std::size_t /*input*/, const Wanted& /*wanted*/) const {
    return std::nullopt;
  }
  // Whether a filter on these fields does the same before that input. `is_safe` says that it cannot fail.
  [[nodiscard]] virtual bool lets_filter_pass(std::size_t /*input*/, const Names& /*names*/,
                                              bool /*is_safe*/) const {
    return false;
  }
  // Makes `relation`, that of its first input, give what this step would. False if it might give anything
  // else.
  virtual bool push_down(Relation& /*relation*/, const Relation* /*second*/) const { return false; }
  // For a step that writes. If it returns true, it does all its work by SQL, and gets no rows.
  virtual bool absorb(const Relation& /*relation*/) { return false; }
  // What `explain` shows beside its kind.
  [[nodiscard]] virtual std::string detail() const { return {}; }

  // The first is the main one, and the second takes errors.
  [[nodiscard]] std::deque<Outlet>& outlets() { return outlets_; }
  [[nodiscard]] const Fields& fields() const { return outlets_[0].fields; }

  void count_row() { rows_seen_.add(); }
  [[nodiscard]] std::uint64_t rows_seen() const { return rows_seen_.get(); }

  // Hands a row to the outlet "errors". If nothing takes those, it throws an Error that starts with `place`.
  void reject(Row row, std::string_view place, std::string_view reason, std::string hint = {});

 protected:
  void out(Row row) { outlets_[0].put(row); }
  [[nodiscard]] Fields& output() { return outlets_[0].fields; }
  // The kind's Ports must declare it.
  Outlet& add_outlet(std::string name, Fields fields);
  // Says what the rows are that reject() gets, if not those of the first input.
  void rejects(Fields fields);
  [[nodiscard]] FlowContext& context() const { return context_; }
  void check_stop() const { tailrace::check_stop(stop_); }

 private:
  FlowContext& context_;
  std::stop_token stop_;
  std::deque<Outlet> outlets_;
  Counter rows_seen_;
};

enum class ExecutionClass : std::uint8_t {
  kRow,     // It is quick, and may run in the thread of its neighbour.
  kWaits,   // For a file, a server or a script.
  kKeeps,   // It keeps its rows, so they should be narrow.
  kWrites,  // A preview leaves it out.
};

template <typename Kind>
std::unique_ptr<Step> make_step(const Setup& setup) {
  return std::make_unique<Kind>(setup);
}

// Where rows enter and leave a kind of step. Every step also has a main outlet, and the outlet "errors".
struct Ports {
  static constexpr std::size_t kAny = SIZE_MAX;

  std::size_t least_inputs = 1;  // If it is 1, `from` is by default the step before.
  std::size_t most_inputs = 1;
  std::vector<std::string_view> inputs;  // What each is, where their order matters.
  std::string_view outlets_option;       // An option that has an outlet for each of its names.
  std::vector<std::string_view> outlets;

  // The names of all outlets of a step with these options, in their order. The main one's is empty.
  [[nodiscard]] std::vector<std::string> outlet_names(const config::Options& options) const;
};

struct StepKind {
  std::string_view name;
  std::string_view help;
  Ports ports;
  ExecutionClass execution = ExecutionClass::kRow;
  config::OptionSpecs options;
  std::function<std::unique_ptr<Step>(const Setup&)> make;
  // What a preview has in place of one that writes. It gives the same fields.
  std::unique_ptr<Step> (*make_stand_in)(const Setup&) = make_step<Step>;
};

// Options that mean the same in several kinds.
[[nodiscard]] config::OptionSpec connection_option();
[[nodiscard]] config::OptionSpec types_option();
[[nodiscard]] config::OptionSpec prefix_option();

// `wanted` with more names, unless it is all of them.
[[nodiscard]] Step::Wanted with_names(Step::Wanted wanted, const std::vector<std::string>& more);

using StepKinds = std::vector<StepKind>;

// Each stands in the file of steps/ that has its name.
StepKinds changes_steps(), csv_steps(), derive_steps(), filter_steps(), group_steps(), http_steps(),
    javascript_steps(), join_steps(), json_steps(), literal_steps(), load_steps(), lookup_steps(),
    merge_steps(), query_steps(), reshape_steps(), select_steps(), sort_steps(), split_steps(), watch_steps(),
    write_text_steps(), write_xlsx_steps(), xlsx_steps(), xml_steps();

// The registry.
[[nodiscard]] const StepKinds& step_kinds();

}  // namespace tailrace::flows
