#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "transform/reference.h"

namespace tailrace::transform {

// Lets the tables of one source that have the same lookup, as under a wildcard, read and hold its rows once.
// One thread uses it, and the references that it has shared.
class SharedReferences {
 public:
  // From now on, it has the same rows as each reference with its signature.
  void share(Reference& reference);
  // As Reference::read(), unless those rows have been read in this round. A failure counts for the round too.
  void read_once(Reference& reference, db::Database& database);
  void end_round();

 private:
  std::map<std::string, std::weak_ptr<Reference::Rows>> rows_;  // All three are by signature.
  std::set<std::string> read_;
  std::map<std::string, Error> failures_;  // A message names its lookup, so the name follows the signature.
};

}  // namespace tailrace::transform
