#include <gtest/gtest.h>
#include <sys/resource.h>

#include <random>

#include "base/text.h"
#include "tests/fuzz/target.h"

namespace tailrace::fuzz {
namespace {

std::int64_t peak_megabytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss / 1024;
}

std::string mutated(std::string input, std::string_view other, std::mt19937& dice) {
  constexpr std::array<std::uint8_t, 6> kEdges = {0, 1, 0x7f, 0x80, 0xfe, 0xff};
  for (auto edits = 1 + (dice() % 3); edits > 0 && !input.empty(); --edits) {
    const std::size_t at = dice() % input.size();
    const std::size_t size = 1 + (dice() % 8);
    switch (dice() % 5) {
      case 0:
        input[at] = static_cast<char>(dice());
        break;
      case 1:
        input[at] = static_cast<char>(input[at] ^ (1 << (size - 1)));
        break;
      case 2:
        input.replace(at, size, size, static_cast<char>(kEdges.at(dice() % kEdges.size())));
        break;
      case 3:
        input.erase(at, size);
        break;
      default:
        input.insert(at, other.substr(dice() % other.size(), size * size));
    }
  }
  return input;
}

TEST(Parsers, EachSeedGivesItsResultInLittleMemory) {
  const std::int64_t before = peak_megabytes();
  for (const Target& target : targets()) {
    for (const Seed& seed : target.seeds())
      EXPECT_EQ(target.result_of(seed.input), seed.result) << target.name << ": " << seed.name;
  }
  EXPECT_LT(peak_megabytes() - before, 200);
}

TEST(Parsers, AMutatedSeedGivesAResultOrAnError) {
  constexpr int kRounds = 10'000;
  for (const Target& target : targets()) {
    const std::vector<Seed> seeds = target.seeds();
    std::mt19937 dice(1);
    int results = 0;
    for (int round = 0; round < kRounds; ++round) {
      const std::string& other = seeds[dice() % seeds.size()].input;
      const std::string& intact = seeds[dice() % seeds.size()].input;
      const std::string input = mutated(intact, other, dice);
      ASSERT_NO_THROW(results += target.result_of(input) ? 1 : 0) << target.name << ": " << to_hex(input);
    }
    EXPECT_GT(results, kRounds / 100) << "the mutations hardly get into " << target.name;
  }
}

}  // namespace
}  // namespace tailrace::fuzz
