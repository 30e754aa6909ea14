#include "db/partition_offsets.h"

#include <fmt/core.h>

#include "base/text.h"

namespace tailrace::db {

// The random part tells sessions apart where they have no names.
PartitionOffsetRows::PartitionOffsetRows(Database& database, const std::string& owner)
    : database_(database),
      owner_(database.literal(owner)),
      session_(database.literal(random_id() + "/" + database.writing().name_session())) {}

TableName PartitionOffsetRows::table() { return {.table = std::string(kOwnPrefix) + "offsets"}; }

void PartitionOffsetRows::create() {
  if (database_.find_table(table())) return;
  const auto text = [](const char* name, int length) {
    return Column{.name = name, .type = standard_type(Kind::kText, length)};
  };
  const auto number = [](const char* name) {
    return Column{.name = name, .type = standard_type(Kind::kInt)};
  };
  database_.ddl().create_table(
      table(), {.columns = {text("owner", 200), text("topic", 249), number("part"), number("next_offset"),
                            text("barrier", 64), text("newest", 64), number("latest"), text("loader", 64)},
                .key = {0, 1, 2}});
}

std::string PartitionOffsetRows::row_of(const PartitionName& partition) const {
  return fmt::format("owner = {} AND topic = {} AND part = {}", owner_, database_.literal(partition.topic),
                     partition.number);
}

PartitionOffset PartitionOffsetRows::claim(const PartitionName& partition) {
  const std::string row = row_of(partition);
  const TextRows loaders = database_.query(fmt::format("SELECT loader FROM {} WHERE {}", table().table, row));
  if (loaders.empty()) {
    try {
      database_.execute(fmt::format("INSERT INTO {} VALUES ({}, {}, {}, -1, '', '', 0, {})", table().table,
                                    owner_, database_.literal(partition.topic), partition.number, session_));
    } catch (const Error& error) {
      if (error.fault() != Fault::kRejected) throw;
      throw Overtaken(Fault::kTransient, partition.text() + " was taken by another loader");
    }
    return {};
  }
  const std::string& holder = loaders[0][0];
  if (!holder.empty() && database_.literal(holder) != session_)
    database_.writing().end_session(holder.substr(holder.find('/') + 1));
  database_.execute(fmt::format("UPDATE {} SET loader = {} WHERE {}", table().table, session_, row));
  return read(partition.topic)[partition.number];
}

void PartitionOffsetRows::release() {
  database_.execute(fmt::format("UPDATE {} SET loader = '' WHERE owner = {} AND loader = {}", table().table,
                                owner_, session_));
}

void PartitionOffsetRows::release_all() {
  database_.execute(fmt::format("UPDATE {} SET loader = '' WHERE owner = {}", table().table, owner_));
}

void PartitionOffsetRows::update(const PartitionName& partition, const std::string& assignments,
                                 const std::string& condition) {
  if (database_.execute(fmt::format("UPDATE {} SET {} WHERE {} AND {}", table().table, assignments,
                                    row_of(partition), condition)) != 1)
    throw Overtaken(Fault::kTransient, partition.text() + " was taken by another loader");
}

void PartitionOffsetRows::move(const PartitionName& partition, const PartitionOffset& from,
                               const PartitionOffset& to) {
  // The digest follows the id in its column.
  const std::string newest = to.deleted.empty() ? to.newest : to.newest + "/" + to.deleted;
  update(partition,
         fmt::format("next_offset = {}, barrier = {}, newest = {}, latest = {}", to.next,
                     database_.literal(to.barrier), database_.literal(newest), to.latest),
         fmt::format("next_offset = {} AND loader = {}", from.next, session_));
}

void PartitionOffsetRows::pass_barrier(const PartitionName& partition, const PartitionOffset& from) {
  update(partition, "next_offset = next_offset + 1, barrier = ''",
         fmt::format("next_offset = {} AND barrier = {}", from.next, database_.literal(from.barrier)));
}

std::map<std::int32_t, PartitionOffset> PartitionOffsetRows::read(const std::string& topic) {
  std::map<std::int32_t, PartitionOffset> offsets;
  for (const auto& row : database_.query(fmt::format(
           "SELECT part, next_offset, barrier, newest, latest FROM {} WHERE owner = {} AND topic = {}",
           table().table, owner_, database_.literal(topic)))) {
    const std::vector<std::string_view> newest = split(row[3], '/');
    offsets[parse_number<std::int32_t>(row[0]).value_or(0)] = {
        parse_number<std::int64_t>(row[1]).value_or(-1), row[2], std::string(newest[0]),
        parse_number<std::int64_t>(row[4]).value_or(0), std::string(newest.size() > 1 ? newest[1] : "")};
  }
  return offsets;
}

std::string PartitionOffsetRows::removal(const std::string& topic) const {
  return fmt::format("DELETE FROM {} WHERE owner = {} AND topic = {}", table().table, owner_,
                     database_.literal(topic));
}

std::string PartitionOffsetRows::removal(const PartitionName& partition) const {
  return fmt::format("DELETE FROM {} WHERE {}", table().table, row_of(partition));
}

}  // namespace tailrace::db
