#pragma once

#include <memory>
#include <string_view>

#include "db/triggers.h"

namespace tailrace::db {

// Installs the triggers that record which keys have changed. Trigger capture needs this role, and Writing.
class Triggering {
 public:
  virtual ~Triggering() = default;

  // `owner` keeps pipelines apart.
  virtual std::unique_ptr<Triggers> triggers(std::string_view owner) = 0;
};

}  // namespace tailrace::db
