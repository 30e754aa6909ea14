#include "db/postgres/write/parameters.h"

#include <fmt/core.h>

#include "base/text.h"
#include "db/postgres/types.h"
#include "model/row.h"

namespace tailrace::db::postgres {
namespace {

std::string array_header(const Encoder& encoder, std::size_t length) {
  std::string header;
  // Dimensions, "may hold NULL", the element type, the length and the first index.
  for (const std::size_t field : {1UL, 1UL, std::size_t{encoder.wire_type()}, length, 1UL})
    put_fixed(header, static_cast<std::uint32_t>(field));
  return header;
}

// In key order, the rows lie all over the memory.
void prefetch_ahead(std::span<const Change> changes, std::size_t at, std::string_view Change::* part) {
  constexpr std::size_t kAhead = 8;
  if (at + kAhead < changes.size()) __builtin_prefetch((changes[at + kAhead].*part).data());
}

std::string unnested_column(const Encoder& encoder, std::size_t parameter, std::size_t position) {
  return fmt::format("unnest(${}::{}[]){} AS c{}", parameter, builtin_name(encoder.wire_type()),
                     encoder.needs_cast() ? "::" + encoder.column().cast : "", position);
}

}  // namespace

std::vector<std::string> arrays(Encoders& encoders, std::span<const Change> changes,
                                std::string_view Change::* part) {
  std::vector<std::string> columns;
  columns.reserve(encoders.size());
  for (const Encoder& encoder : encoders) columns.push_back(array_header(encoder, changes.size()));
  for (std::size_t row = 0; row < changes.size(); ++row) {
    prefetch_ahead(changes, row, part);
    RowReader reader(changes[row].*part);
    for (std::size_t at = 0; at < encoders.size(); ++at) encoders[at].put_field(columns[at], reader.next());
  }
  return columns;
}

std::vector<std::string> arrays_at(Encoders& encoders, std::span<const std::size_t> positions,
                                   std::span<const Change> changes) {
  std::vector<std::string> columns;
  columns.reserve(positions.size());
  for (const std::size_t position : positions)
    columns.push_back(array_header(encoders[position], changes.size()));
  for (std::size_t row = 0; row < changes.size(); ++row) {
    prefetch_ahead(changes, row, &Change::row);
    RowReader reader(changes[row].row);
    std::size_t read = 0;
    for (std::size_t at = 0; at < positions.size(); ++at, ++read) {
      for (; read < positions[at]; ++read) reader.next_encoded();
      encoders[read].put_field(columns[at], reader.next());
    }
  }
  return columns;
}

std::string unnested(const Encoders& encoders, bool numbered) {
  std::vector<std::string> columns;
  for (const Encoder& encoder : encoders)
    columns.push_back(unnested_column(encoder, columns.size() + 1, columns.size()));
  if (numbered) columns.emplace_back("generate_subscripts($1, 1) AS n");
  return fmt::format("(SELECT {}) v", join(columns));
}

std::string unnested_at(const Encoders& encoders, std::span<const std::size_t> positions) {
  std::vector<std::string> columns;
  for (const std::size_t position : positions)
    columns.push_back(unnested_column(encoders[position], columns.size() + 1, position));
  return fmt::format("(SELECT {}) v", join(columns));
}

}  // namespace tailrace::db::postgres
