#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include "base/error.h"

namespace tailrace::test {

// Whether `action` throws an Error of that fault, with `words` in its message or hint.
template <typename Action>
testing::AssertionResult fails(Fault fault, std::string_view words, const Action& action) {
  try {
    static_cast<void>(action());
  } catch (const Error& error) {
    if (error.fault() == fault && error.describe().find(words) != std::string::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure()
           << "it threw fault " << static_cast<int>(error.fault()) << ": " << error.describe();
  }
  return testing::AssertionFailure() << "it threw nothing";
}

}  // namespace tailrace::test
