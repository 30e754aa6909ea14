#pragma once

#include <functional>
#include <mutex>

#include "base/error.h"
#include "model/delete_limit.h"
#include "model/schema.h"

namespace tailrace::stream {

// More rows would be deleted than max_deletes allows, so none was.
class DeletesHeld : public Error {
 public:
  // `finding` ends where the counts follow: "the scan found".
  DeletesHeld(std::string_view finding, std::uint64_t gone, std::uint64_t before);
};

// Gives the limit for every delete that is inferred and not stated by the source: in scans, reloads, changes
// of key, fills and repairs. Any thread may call.
class DeleteGuard {
 public:
  using Tables = std::function<bool(const TableName&, bool in_default_space)>;

  // Lifts the limit of some tables for one command. It is never stored, so no failure leaves it in force.
  class Release {
   public:
    Release(DeleteGuard& guard, Tables tables) : guard_(guard) { guard_.release(std::move(tables)); }
    Release(const Release&) = delete;
    Release& operator=(const Release&) = delete;
    ~Release() { guard_.release(nullptr); }

   private:
    DeleteGuard& guard_;
  };

  // `configured` is the table's own limit.
  [[nodiscard]] DeleteLimit limit(const Schema& table, DeleteLimit configured) const;

 private:
  void release(Tables tables);

  mutable std::mutex mutex_;
  Tables released_;
};

}  // namespace tailrace::stream
