#include "flows/plug_in.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <tailrace/step.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "model/value_text.h"
#include "transform/expression/syntax.h"

namespace tailrace::flows {
namespace {

tailrace_value outward(const Value& value, Frame& frame) {
  if (value.is_null()) return {};
  if (value.kind == Kind::kBool || value.kind == Kind::kInt)
    return {value.kind == Kind::kBool ? TAILRACE_BOOLEAN : TAILRACE_INTEGER, value.number};
  if (value.is_float()) return {.form = TAILRACE_REAL, .real = value.real()};
  const bool is_spelt = holds_number(value.kind) || value.kind == Kind::kUuid;
  const std::string_view bytes = is_spelt ? frame.text() = to_text(value) : value.bytes;
  return {.form = value.kind == Kind::kBytes ? TAILRACE_BYTES : TAILRACE_TEXT,
          .bytes = bytes.data(),
          .size = bytes.size()};
}

Value inward(const tailrace_value& value) {
  if (value.form == TAILRACE_BOOLEAN) return transform::truth(value.integer != 0);
  if (value.form == TAILRACE_INTEGER) return Value::integer(value.integer);
  if (value.form == TAILRACE_REAL) return Value::float64(value.real);
  if (value.form != TAILRACE_TEXT && value.form != TAILRACE_BYTES) return {};
  return Value::of(value.form == TAILRACE_TEXT ? Kind::kText : Kind::kBytes,
                   std::string_view(value.bytes, value.size));
}

// No exception of ours passes through the library. It waits until the call has returned.
class PluggedStep final : public Step {
 public:
  PluggedStep(const Setup& setup, const tailrace_step& kind)
      : Step(setup), options_(setup.options), kind_(kind), instance_(nullptr, kind.destroy) {
    for (const Field& field : std::exchange(output(), {}))
      inputs_.push_back({keep(field.name), keep(field.type.text())});
    host_ = {
        this, inputs_.data(), inputs_.size(), option, add_field, emit, [](void* self, const char* message) {
          own(self).failure_ = message;
        }};
    try {
      instance_.reset(kind.create(&host_));
      check(instance_ ? 0 : 1);
    } catch (const std::runtime_error& failure) {
      throw options_.error("kind", failure.what(), "see the plug-in's manual");
    }
    is_made_ = true;
  }

  void take(std::size_t /*input*/, Row row) override {
    Frame frame;
    given_.clear();
    for (const Value& value : row) given_.push_back(outward(value, frame));
    check(kind_.row(instance_.get(), given_.data(), given_.size()));
  }

  void finish() override { check(kind_.finish(instance_.get())); }

 private:
  static PluggedStep& own(void* self) { return *static_cast<PluggedStep*>(self); }
  const char* keep(std::string text) { return texts_.insert(std::move(text)).first->c_str(); }

  void check(int status) {
    if (pending_) std::rethrow_exception(std::exchange(pending_, nullptr));
    if (status != 0)
      throw BadValue(failure_.empty() ? "the plug-in has failed" : std::exchange(failure_, {}));
  }

  int guarded(const std::function<void()>& work) {
    try {
      if (!pending_) work();
    } catch (const std::exception&) {
      pending_ = std::current_exception();
    }
    return pending_ ? 1 : 0;
  }

  static const char* option(void* self, const char* name) {
    const config::Options& options = own(self).options_;
    return options.has(name) ? own(self).keep(options.text(name)) : nullptr;
  }

  static void add_field(void* self, const char* name, const char* type) {
    own(self).guarded([&] {
      if (own(self).is_made_) throw BadValue("the plug-in adds a field after create()");
      own(self).output().push_back({name, transform::parse_type(type)});
    });
  }

  static int emit(void* self, const tailrace_value* values, std::size_t count) {
    PluggedStep& step = own(self);
    return step.guarded([&] {
      step.check_stop();
      if (!step.is_made_ || count != step.fields().size())
        throw Error(Fault::kOperatorAction,
                    fmt::format("the plug-in gives {} value(s) for {} field(s), or gives them in create()",
                                count, step.fields().size()),
                    "tell its makers");
      Frame frame;
      for (const tailrace_value& value : std::span(values, count))
        frame.slots.push_back(convert(inward(value), step.fields()[frame.slots.size()], frame));
      step.out(frame.slots);
    });
  }

  const config::Options& options_;
  const tailrace_step& kind_;
  Names texts_;
  std::vector<tailrace_field> inputs_;
  tailrace_host host_{};
  std::vector<tailrace_value> given_;
  std::string failure_;
  std::exception_ptr pending_;
  bool is_made_ = false;
  std::unique_ptr<void, void (*)(void*)> instance_;
};

// A plug-in gives only the names of its options. Those that are code in the built-in steps count as code, so
// that no variable's value is pasted into them.
config::OptionRole role_of(std::string_view option) {
  constexpr std::array<std::string_view, 8> kCode = {"sql",    "where", "derive",     "cases",
                                                     "script", "on",    "aggregates", "url_from"};
  return std::ranges::count(kCode, option) > 0 ? config::OptionRole::kScript : config::OptionRole::kPlain;
}

}  // namespace

void load_plug_in(const std::filesystem::path& library, StepKinds& kinds) {
  void* const handle = dlopen(absolute(library).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr)
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps it for each thread.
    throw Error(Fault::kConfig, dlerror(),
                "name a shared library; a relative path starts at the flow's folder");
  const auto step_at = reinterpret_cast<decltype(&tailrace_step_v1)>(dlsym(handle, "tailrace_step_v1"));
  if (step_at == nullptr)
    throw Error(Fault::kConfig, library.string() + " does not define tailrace_step_v1",
                "it is no plug-in, or needs a later Tailrace");
  for (std::size_t index = 0;; ++index) {
    const tailrace_step* const step = step_at(index);
    if (step == nullptr) return;
    if (step->kind == nullptr || step->create == nullptr || step->row == nullptr || step->finish == nullptr ||
        step->destroy == nullptr)
      throw Error(Fault::kConfig, library.string() + " describes a step only in part", "tell its makers");
    const std::size_t inputs = step->takes_input != 0 ? 1 : 0;
    StepKind kind{.name = step->kind,
                  .ports = {.least_inputs = inputs, .most_inputs = inputs},
                  .execution = ExecutionClass::kWaits,
                  .make = [step](const Setup& setup) { return std::make_unique<PluggedStep>(setup, *step); }};
    for (const char* const* name = step->options; name != nullptr && *name != nullptr; ++name)
      kind.options.push_back({.name = *name, .type = config::OptionType::kScalar, .role = role_of(*name)});
    // It hides a built-in kind of its name, so that a later Tailrace cannot take its place.
    kinds.insert(kinds.begin(), std::move(kind));
  }
}

}  // namespace tailrace::flows
