#include "capture/binlog/followed_tables.h"

#include <algorithm>

#include "base/tagged.h"
#include "base/text.h"

namespace tailrace::capture::binlog {
namespace {

constexpr std::string_view kFollowedTablesKey = "binlog/roster";

}  // namespace

FollowedTables::FollowedTables(const stream::Stream& stream)
    : members_(decode_list<decltype(members_)>(stream.metadata(kFollowedTablesKey).value_or(""))),
      saved_(members_) {}

void FollowedTables::enrol(const std::vector<Table*>& tables) {
  tables_ = tables;
  const std::map<TableId, Member> before = std::exchange(members_, {});
  for (Table* table : tables_) {
    const TableId id = table->schema->table_id;
    const bool stays = before.contains(id) && !table->progress.revision.empty();
    members_[id] = stays ? before.at(id) : Member{.token = random_id()};
    table->attachment = members_[id].token;
  }
}

void FollowedTables::start_afresh() {
  members_.clear();
  enrol(tables_);
}

void FollowedTables::unmute(const Table& table) { members_.at(table.schema->table_id).is_muted = false; }

bool FollowedTables::needs_past() const {
  return std::ranges::any_of(members_, [](const auto& each) { return !each.second.is_muted; });
}

void FollowedTables::save_if_changed(BatchBuilder& builder) {
  if (saved_ == members_) return;
  saved_ = members_;
  builder.batch().set_metadata(kFollowedTablesKey, encode_list(members_));
}

}  // namespace tailrace::capture::binlog
