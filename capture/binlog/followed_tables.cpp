#include "capture/binlog/followed_tables.h"

#include <algorithm>

#include "base/text.h"

namespace tailrace::capture::binlog {
namespace {

constexpr std::string_view kFollowedTablesKey = "binlog/roster";

}  // namespace

FollowedTables::FollowedTables(const stream::Stream& stream) {
  const std::string note = stream.metadata(kFollowedTablesKey).value_or("");
  for (ByteReader in(note); !in.done();) {
    // Any version stands for its table, whose id is that of the first.
    const TableId table = stream.catalog().schema(in.varint<SchemaId>()).table_id;
    members_[table] = {.token = std::string(in.string()), .is_muted = in.byte() != 0};
  }
  saved_ = members_;
}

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
  std::string note;
  for (const auto& [table, member] : members_) {
    put_varint(note, table);
    put_string(note, member.token);
    put_byte(note, member.is_muted ? 1 : 0);
  }
  builder.batch().set_metadata(kFollowedTablesKey, note);
}

}  // namespace tailrace::capture::binlog
