// One program holds every target. `fuzzers --target=NAME` chooses one, and `--seeds=FOLDER` writes its seeds
// there first. Without a target, it lists them. libFuzzer passes over options with two dashes.

#include <fcntl.h>
#include <fmt/core.h>

#include <cstdlib>
#include <span>

#include "base/system.h"
#include "tests/fuzz/target.h"

namespace tailrace::fuzz {
namespace {

Target chosen;

std::string_view option_in(std::span<char*> words, std::string_view prefix) {
  for (const std::string_view word : words) {
    if (word.starts_with(prefix)) return word.substr(prefix.size());
  }
  return {};
}

void write_seeds(const std::filesystem::path& folder) {
  make_folder(folder);
  int number = 0;
  for (const Seed& seed : chosen.seeds())
    Descriptor::open(folder / fmt::format("seed-{}", ++number), O_WRONLY | O_CREAT | O_TRUNC)
        .write(seed.input, "a seed");
}

void choose(std::span<char*> words) {
  const std::string_view name = option_in(words, "--target=");
  for (const Target& target : targets()) {
    if (target.name == name) chosen = target;
  }
  if (chosen.play == nullptr) {
    for (const Target& target : targets()) fmt::print("{}\n", target.name);
    std::exit(name.empty() ? 0 : 2);  // NOLINT(concurrency-mt-unsafe): no other thread runs yet.
  }
  if (const std::string_view folder = option_in(words, "--seeds="); !folder.empty()) write_seeds(folder);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-non-const-parameter): libFuzzer fixes these.
extern "C" int LLVMFuzzerInitialize(int* count, char*** words) {
  choose({*words, static_cast<std::size_t>(*count)});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static_cast<void>(chosen.result_of({reinterpret_cast<const char*>(data), size}));
  return 0;
}
// NOLINTEND(readability-identifier-naming,readability-non-const-parameter)

}  // namespace tailrace::fuzz
