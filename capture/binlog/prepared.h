#pragma once

#include <map>
#include <set>
#include <string>

#include "capture/batch_builder.h"
#include "stream/stream.h"

namespace tailrace::capture::binlog {

// An XA transaction's rows are logged when it is prepared, and may be rolled back any time later.
struct PreparedTransaction {
  std::string reports;
  std::set<SchemaId> complete;  // The tables of which `reports` has every logged change.
  std::set<SchemaId> cascaded;  // Those that a foreign key may have changed as well.

  static void fields(auto& self, auto& field) {
    field(1, self.reports);
    field(2, self.complete);
    field(3, self.cascaded);
  }
};

// The XA transactions that are prepared as of the stored position. They are stored with it.
class Prepared {
 public:
  Prepared() = default;
  explicit Prepared(const stream::Stream& stream);

  // Whether so many more bytes of reports may be held.
  [[nodiscard]] bool has_room(std::size_t bytes) const;
  // One that is unknown has no complete table.
  [[nodiscard]] const PreparedTransaction& find(const std::string& xid) const;

  void add(const std::string& xid, PreparedTransaction transaction);
  void remove(const std::string& xid);
  void clear();

  void save_if_changed(BatchBuilder& builder);

 private:
  std::map<std::string, PreparedTransaction> transactions_;
  bool has_changed_ = false;
};

}  // namespace tailrace::capture::binlog
