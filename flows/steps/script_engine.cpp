#include "flows/steps/script_engine.h"

#include <duktape.h>
#include <malloc.h>

#include <cstring>

#include "transform/expression/frame.h"

namespace tailrace::flows {
namespace {

// Text crosses as buffers, as the engine's own strings are not UTF-8.
//
// JavaScript gives undefined for a misspelt member, and takes any member that is set. So each unknown name
// that the script spells gets an accessor that throws, and a row is checked for members that would be
// dropped.
constexpr const char* kDriver = R"js((function (script, parameters, names, inputs) {
  var decoder = new TextDecoder(), encoder = new TextEncoder(), parse = JSON.parse, spell = JSON.stringify;
  var state = {}, declared = Object.create(null), given, rows;
  script = decoder.decode(script);
  parameters = parse(decoder.decode(parameters));
  names = parse(decoder.decode(names));
  inputs = parse(decoder.decode(inputs));
  names.forEach(function (name) { declared[name] = true; });
  var body = (0, eval)('(function (row, emit, state, parameters) { "use strict"; ' + script + '\n})');
  function undeclared(name) {
    return 'the script sets row.' + name + ', which is not among fields' +
        (names.length ? ' (' + names.join(', ') + ')' : '') + '; declare it there, or use a variable';
  }
  function guard(object, known, what, refusal) {
    var traps = {}, use = new RegExp('\\b' + object + '\\s*(?:\\.\\s*([\\w$\\u0080-\\uffff]+)|' +
                                     '\\[\\s*["\']([^"\']*)["\']\\s*\\])', 'g');
    script.replace(use, function (all, plain, quoted) {
      var name = plain || quoted || '';
      if (known.indexOf(name) >= 0 || name in traps) return;
      var unknown = 'there is no ' + what + ' "' + name + '"; there are: ' + (known.join(', ') || 'none');
      Object.defineProperty(traps, name, {
        get: function () { throw unknown; },
        set: function () { throw refusal ? refusal(name) : unknown; }
      });
    });
    return traps;
  }
  var known = inputs.concat(names.filter(function (name) { return inputs.indexOf(name) < 0; }));
  var traps = guard('row', known, 'field', undeclared);
  Object.setPrototypeOf(parameters, guard('parameters', Object.keys(parameters), 'parameter'));
  function emit(row) {
    rows.push(names.map(function (name) {
      var value = row[name];
      return typeof value === 'number' && !isFinite(value) ? String(value) : value;
    }));
    for (var name in row) {
      var value = row[name], old = given[name];
      if (value !== old && !declared[name] && (typeof old !== 'object' || spell(value) !== spell(old)))
        throw undeclared(name);
    }
  }
  return function (text) {
    var row = Object.create(traps);
    given = parse(decoder.decode(text));
    for (var name in given) row[name] = given[name];
    rows = [];
    try {
      var result = body(row, emit, state, parameters);
      if (result && typeof result === 'object' && result !== row && rows.length === 0)
        throw 'the script returns an object, which gives no row; hand it to emit()';
      if (result !== false && rows.length === 0) emit(row);
    } catch (error) {
      throw error && error.lineNumber ? error + ' (line ' + error.lineNumber + ')' : error;
    }
    return encoder.encode(spell(rows));
  };
}))js";

// NOLINTBEGIN(cppcoreguidelines-no-malloc)
void* resize_block(void* own, void* block, std::size_t size) {
  ScriptEngine::Heap& heap = *static_cast<ScriptEngine::Heap*>(own);
  const std::size_t others = heap.bytes - malloc_usable_size(block);
  if (size == 0) {
    free(block);
    heap.bytes = others;
    return nullptr;
  }
  void* const moved =
      heap.is_limited && others + size > ScriptEngine::kMostBytes ? nullptr : realloc(block, size);
  if (moved != nullptr) heap.bytes = others + malloc_usable_size(moved);
  return moved;
}
// NOLINTEND(cppcoreguidelines-no-malloc)

void push_buffer(duk_context* context, std::string_view bytes) {
  std::memcpy(duk_push_fixed_buffer(context, bytes.size()), bytes.data(), bytes.size());
}

}  // namespace

ScriptEngine::ScriptEngine(const std::string& script, const std::string& parameters, const std::string& names,
                           const std::string& inputs)
    : context_(duk_create_heap([](void* heap, std::size_t size) { return resize_block(heap, nullptr, size); },
                               resize_block, [](void* heap, void* block) { resize_block(heap, block, 0); },
                               &heap_, nullptr),
               duk_destroy_heap) {
  // Its finalizers could run for ever, after the flow has ended.
  duk_eval_string_noresult(context_.get(), "delete this.Duktape");
  duk_eval_string(context_.get(), kDriver);
  for (const std::string* const text : {&script, &parameters, &names, &inputs})
    push_buffer(context_.get(), *text);
  call(4);
}

ScriptEngine::~ScriptEngine() = default;

void ScriptEngine::call(int arguments) {
  heap_.is_limited = true;
  const bool has_failed = duk_pcall(context_.get(), arguments) != DUK_EXEC_SUCCESS;
  heap_.is_limited = false;
  if (!has_failed) return;
  const std::string message = duk_safe_to_string(context_.get(), -1);
  duk_pop(context_.get());
  throw transform::BadValue(message.substr(0, 500));
}

std::string ScriptEngine::run(std::string_view row) {
  duk_dup_top(context_.get());
  push_buffer(context_.get(), row);
  call(1);
  std::size_t size = 0;
  const void* const bytes = duk_get_buffer_data(context_.get(), -1, &size);
  std::string rows(static_cast<const char*>(bytes), size);
  duk_pop(context_.get());
  return rows;
}

}  // namespace tailrace::flows
