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
        Error(Fault::kNeedsPerson, failure.what(), "mend the rows, or filter them out").within(place()));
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

struct Parcel {
  Inlet* inlet = nullptr;
  std::size_t width = 0;
  std::size_t rows = 0;  // None says that the input has ended.
  std::string bytes;
};

// The parcels of all inputs of one step.
class Inbox {
 public:
  explicit Inbox(std::stop_token stop) : stop_(std::move(stop)) {}

  void put(Parcel parcel) {
    constexpr std::size_t kMostParcels = 8;
    constexpr std::size_t kMostBytes = std::size_t{2} << 20U;
    std::unique_lock lock(mutex_);
    changed_.wait(lock, stop_, [&] { return parcels_.size() < kMostParcels && bytes_ < kMostBytes; });
    check_stop(stop_);
    bytes_ += parcel.bytes.size();
    parcels_.push_back(std::move(parcel));
    changed_.notify_all();
  }

  Parcel take() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, stop_, [&] { return !parcels_.empty(); });
    check_stop(stop_);
    Parcel parcel = std::move(parcels_.front());
    parcels_.pop_front();
    bytes_ -= parcel.bytes.size();
    changed_.notify_all();
    return parcel;
  }

 private:
  std::stop_token stop_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Parcel> parcels_;
  std::size_t bytes_ = 0;
};

// Carries rows to a step in another thread.
class Hop final : public Receiver {
 public:
  Hop(Inbox& inbox, Inlet& inlet, std::size_t batch_bytes)
      : inbox_(inbox), parcel_{&inlet}, batch_bytes_(batch_bytes) {}

  void take(Row row) override {
    if (parcel_.rows++ == 0) parcel_.bytes.reserve(batch_bytes_);
    parcel_.width = row.size();
    put_row(parcel_.bytes, row);
    if (parcel_.bytes.size() + parcel_.rows >= batch_bytes_) send();
  }

  void end() override {
    if (parcel_.rows > 0) send();
    send();
  }

 private:
  void send() { inbox_.put(std::exchange(parcel_, {parcel_.inlet})); }

  Inbox& inbox_;
  Parcel parcel_;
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
      const Parcel parcel = inbox.take();
      values.resize(parcel.width);
      RowReader reader(parcel.bytes);
      for (std::size_t row = 0; row < parcel.rows; ++row) {
        for (Value& value : values) value = reader.next();
        parcel.inlet->take(values);
      }
      if (parcel.rows == 0) parcel.inlet->end();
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

void execute(const Plan& plan, Workshop& workshop, const RunSettings& settings) {
  std::list<Station> stations;
  for (const std::unique_ptr<Stage>& stage : plan.stages())
    stations.emplace_back(*stage, plan, workshop.stop.get_token(), settings.batch_bytes);
  workshop.write_order = std::make_shared<WriteOrder>();
  for (const Station& each : stations) {
    std::vector<std::string> inputs;
    inputs.reserve(each.stage.definition.from.size());
    for (const Link& link : each.stage.definition.from) inputs.push_back(link.step);
    workshop.write_order->add_step(each.stage.definition.name, inputs);
  }
  try {
    for (const Station& each : stations) as_step(each.stage, [&] { each.stage.step->prepare(); });
    for (const Station& each : stations) as_step(each.stage, [&] { each.stage.step->open(); });
    workshop.write_order->settle();
    run_stations(stations, workshop.stop, settings.meanwhile);
    check_stop(workshop.stop.get_token());
    workshop.commit();
    // A cursor comes before the steps that it feeds, and so moves after all that they have written is in
    // place.
    stations.reverse();
    for (const Station& each : stations) as_step(each.stage, [&] { each.stage.step->commit(); });
  } catch (const StepFailure& failure) {
    throw Error(failure.error);
  }
}

}  // namespace tailrace::flows
