#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

struct duk_hthread;

namespace tailrace::flows {

// A user's JavaScript, which can reach nothing outside itself. Rows come and go as JSON.
class ScriptEngine {
 public:
  static constexpr std::size_t kMostBytes = std::size_t{128} << 20U;

  // `names` and `inputs` are arrays of the names of the fields that it sets and gets. Throws BadValue if the
  // script is wrong.
  ScriptEngine(const std::string& script, const std::string& parameters, const std::string& names,
               const std::string& inputs);
  ScriptEngine(const ScriptEngine&) = delete;
  ScriptEngine& operator=(const ScriptEngine&) = delete;
  ~ScriptEngine();

  // For an object, an array with one array of values for each row that comes of it. Throws BadValue.
  std::string run(std::string_view row);

  struct Heap {
    std::size_t bytes = 0;
    bool is_limited = false;  // Only where the engine can survive running out.
  };

 private:
  void call(int arguments);

  Heap heap_;
  std::unique_ptr<duk_hthread, void (*)(duk_hthread*)> context_;
};

}  // namespace tailrace::flows
