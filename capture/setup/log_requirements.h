#pragma once

#include <string>
#include <vector>

#include "capture/plan.h"

// What every strategy that reads a server's log asks for.
namespace tailrace::capture {

[[nodiscard]] Error unfit_for_log(const std::string& message, const std::string& hint);

// Throws for a view, and for a key that could belong to two rows or none.
void check_fit_for_log(const Plan& plan);

// Gathers what a server lacks, so that one message names it all.
class UnmetRequirements {
 public:
  void need(bool holds, const std::string& fault, const std::string& remedy);
  // Throws if there are any.
  void raise() const;

 private:
  std::vector<std::string> faults_;
  std::vector<std::string> remedies_;
};

}  // namespace tailrace::capture
