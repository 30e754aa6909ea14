#include "flows/execution.h"

#include <fmt/core.h>

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "flows/sql/write_order.h"

namespace tailrace::flows {
namespace {

// An error that has its step's name. It passes through the steps that are fused with that one.
struct StepFailure : std::exception {
  explicit StepFailure(Error named) : error(std::move(named)) {}  // NOLINT(bugprone-throw-keyword-missing)
  Error error;
};

template <typename Work>
void as_step(const Stage& stage, const Work& work) {
  const auto place = [&] { return fmt::format(R"(step "{}")", stage.definition.name); };
  try {
    work();
  } catch (const Error& error) {
    throw StepFailure(error.within(place()));
  } catch (const BadValue& failure) {
    throw StepFailure(
        Error(Fault::kOperatorAction, failure.what(), "mend the rows, or filter them out").within(place()));
  }
}

void finish_stage(Stage& stage) {
  as_step(stage, [&] { stage.step->finish(); });
  for (const Outlet& outlet : stage.step->outlets()) {
    for (Receiver* const receiver : outlet.receivers) receiver->end();
  }
}

// One input of a step, in the step's thread.
class Inlet final : public Receiver {
 public:
  Inlet(Stage& stage, std::size_t input, std::size_t& open_inputs)
      : stage_(stage), input_(input), open_inputs_(open_inputs) {}

  void take(Row row) override {
    stage_.step->count_row();
    ++rows_;
    as_step(stage_, [&] {
      try {
        stage_.step->take(input_, row);
      } catch (const BadValue& failure) {
        if (input_ > 0)
          throw BadValue(fmt::format(R"(row {} of "{}": {})", rows_, stage_.definition.from[input_].text(),
                                     failure.what()));
        stage_.step->reject(row, fmt::format("row {}", rows_), failure.what());
      }
    });
  }

  void end() override {
    as_step(stage_, [&] { stage_.step->end_of(input_); });
    if (--open_inputs_ == 0) finish_stage(stage_);
  }

 private:
  Stage& stage_;
  std::size_t input_;
  std::size_t& open_inputs_;
  std::uint64_t rows_ = 0;
};

struct RowBatch {
  Inlet* inlet = nullptr;
  std::size_t width = 0;
  std::size_t rows = 0;  // None says that the input has ended.
  std::string bytes;
};

// The batches of all inputs of one step.
class Inbox {
 public:
  explicit Inbox(std::stop_token stop) : stop_(std::move(stop)) {}

  void put(RowBatch row_batch) {
    constexpr std::size_t kMostBatches = 8;
    constexpr std::size_t kMostBytes = std::size_t{2} << 20U;
    std::unique_lock lock(mutex_);
    changed_.wait(lock, stop_, [&] { return row_batches_.size() < kMostBatches && bytes_ < kMostBytes; });
    check_stop(stop_);
    bytes_ += row_batch.bytes.size();
    row_batches_.push_back(std::move(row_batch));
    changed_.notify_all();
  }

  RowBatch take() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, stop_, [&] { return !row_batches_.empty(); });
    check_stop(stop_);
    RowBatch row_batch = std::move(row_batches_.front());
    row_batches_.pop_front();
    bytes_ -= row_batch.bytes.size();
    changed_.notify_all();
    return row_batch;
  }

 private:
  std::stop_token stop_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<RowBatch> row_batches_;
  std::size_t bytes_ = 0;
};

// Carries rows to a step in another thread.
class Hop final : public Receiver {
 public:
  Hop(Inbox& inbox, Inlet& inlet, std::size_t batch_bytes)
      : inbox_(inbox), row_batch_{&inlet}, batch_bytes_(batch_bytes) {}

  void take(Row row) override {
    if (row_batch_.rows++ == 0) row_batch_.bytes.reserve(batch_bytes_);
    row_batch_.width = row.size();
    put_row(row_batch_.bytes, row);
    if (row_batch_.bytes.size() + row_batch_.rows >= batch_bytes_) send();
  }

  void end() override {
    if (row_batch_.rows > 0) send();
    send();
  }

 private:
  void send() { inbox_.put(std::exchange(row_batch_, {row_batch_.inlet})); }

  Inbox& inbox_;
  RowBatch row_batch_;
  std::size_t batch_bytes_;
};

// A stage with what joins it to those before it.
struct Station {
  Station(Stage& its_stage, const Plan& plan, const std::stop_token& stop, std::size_t batch_bytes)
      : stage(its_stage), open_inputs(stage.definition.from.size()), inbox(stop) {
    for (const Link& link : stage.definition.from) {
      Inlet& inlet = inlets.emplace_back(stage, inlets.size(), open_inputs);
      Outlet& outlet = plan.outlet(link);
      outlet.distributes = plan.stage(link.step).definition.distributes;
      outlet.receivers.push_back(stage.is_fused ? static_cast<Receiver*>(&inlet)
                                                : &hops.emplace_back(inbox, inlet, batch_bytes));
    }
  }

  void run() {
    if (open_inputs == 0) finish_stage(stage);
    std::vector<Value> values;
    while (open_inputs > 0) {
      const RowBatch row_batch = inbox.take();
      values.resize(row_batch.width);
      RowReader reader(row_batch.bytes);
      for (std::size_t row = 0; row < row_batch.rows; ++row) {
        for (Value& value : values) value = reader.next();
        row_batch.inlet->take(values);
      }
      if (row_batch.rows == 0) row_batch.inlet->end();
    }
  }

  Stage& stage;
  std::size_t open_inputs;
  Inbox inbox;
  std::list<Inlet> inlets;
  std::list<Hop> hops;
};

void run_stations(std::list<Station>& stations, std::stop_source& stop,
                  const std::function<void()>& meanwhile) {
  std::mutex mutex;
  std::condition_variable ended;
  std::exception_ptr first_failure;
  std::size_t running = 0;
  std::vector<std::jthread> threads;
  std::unique_lock lock(mutex);
  const auto guarded = [&](const std::function<void()>& work, std::unique_lock<std::mutex>& held) {
    try {
      work();
    } catch (const std::exception&) {
      if (!held) held.lock();
      if (!first_failure) first_failure = std::current_exception();
      stop.request_stop();
    }
  };
  guarded(
      [&] {
        for (Station& station : stations) {
          if (station.stage.is_fused) continue;
          threads.emplace_back([&] {
            std::unique_lock own(mutex, std::defer_lock);
            guarded([&] { station.run(); }, own);
            if (!own) own.lock();
            --running;
            ended.notify_one();
          });
          ++running;
        }
        while (!ended.wait_for(lock, Duration(250), [&] { return running == 0; })) {
          if (meanwhile) meanwhile();
        }
      },
      lock);
  lock.unlock();
  threads.clear();
  if (first_failure) std::rethrow_exception(first_failure);
}

}  // namespace

void execute(const Plan& plan, FlowContext& context, const RunSettings& settings) {
  std::list<Station> stations;
  for (const std::unique_ptr<Stage>& stage : plan.stages())
    stations.emplace_back(*stage, plan, context.stop.get_token(), settings.batch_bytes);
  context.write_order = std::make_shared<WriteOrder>();
  for (const Station& each : stations) {
    std::vector<std::string> inputs;
    inputs.reserve(each.stage.definition.from.size());
    for (const Link& link : each.stage.definition.from) inputs.push_back(link.step);
    context.write_order->add_step(each.stage.definition.name, inputs);
  }
  try {
    for (const Station& each : stations) as_step(each.stage, [&] { each.stage.step->prepare(); });
    for (const Station& each : stations) as_step(each.stage, [&] { each.stage.step->open(); });
    context.write_order->settle();
    run_stations(stations, context.stop, settings.meanwhile);
    check_stop(context.stop.get_token());
    context.commit();
    // A cursor comes before the steps that it feeds, and so moves after all that they have written is in
    // place.
    stations.reverse();
    for (const Station& each : stations) as_step(each.stage, [&] { each.stage.step->commit(); });
  } catch (const StepFailure& failure) {
    throw Error(failure.error);
  }
}

}  // namespace tailrace::flows
