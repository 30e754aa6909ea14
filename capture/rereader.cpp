#include "capture/rereader.h"

namespace tailrace::capture {

std::optional<std::string> Rereader::read(const Schema& schema, std::string_view key, const Origin& origin) {
  // The log and the scanner take one connection each.
  if (source_.options.number("max_connections", 3) < 3)
    throw Error(Fault::kNeedsPerson, "max_connections leaves none for reading a row again");
  if (!database_) database_ = db::connect(source_, db::Purpose::kSource, stop_);
  if (origin.tx != visible_tx_) {
    database_->await_visible(origin.tx);
    visible_tx_ = origin.tx;
  }
  // A reader that fails is not put back, so the next one sees the catalog afresh.
  std::unique_ptr<db::TableReader> reader = std::move(readers_[schema.id]);
  if (!reader) {
    const std::optional<db::TableInfo> table = database_->find_table(schema.name);
    if (!table) throw Error(Fault::kNeedsPerson, "the table is gone");
    reader = database_->reader(*table, schema);
  }
  std::optional<std::string> found;
  reader->read_keys({&key, 1}, [&](std::string_view row) {
    found = row;
    return false;
  });
  readers_[schema.id] = std::move(reader);
  return found;
}

}  // namespace tailrace::capture
