#pragma once

#include "quality/examination.h"

namespace tailrace::quality {

// The problems of some tables, in each by itself and across those that share a target.
class Survey {
 public:
  Examined add(const SourceTable& table);
  Findings finish();

 private:
  std::map<std::string, Target> shared_;
  Findings findings_;
};

}  // namespace tailrace::quality
