#include "transform/shared_references.h"

namespace tailrace::transform {

void SharedReferences::share(Reference& reference) {
  std::weak_ptr<Reference::Rows>& known = rows_[reference.signature()];
  if (std::shared_ptr<Reference::Rows> rows = known.lock()) {
    reference.rows_ = std::move(rows);
  } else {
    known = reference.rows_;
    read_.erase(reference.signature());
  }
}

void SharedReferences::read_once(Reference& reference, db::Database& database) {
  const std::string signature = reference.signature();
  if (read_.contains(signature)) return;
  const std::string named = signature + reference.lookup_.name;
  if (const auto failure = failures_.find(named); failure != failures_.end()) throw Error(failure->second);
  try {
    reference.read(database);
  } catch (const Error& error) {
    failures_.emplace(named, error);
    throw;
  }
  read_.insert(signature);
}

void SharedReferences::end_round() {
  read_.clear();
  failures_.clear();
  std::erase_if(rows_, [](const auto& each) { return each.second.expired(); });
}

}  // namespace tailrace::transform
