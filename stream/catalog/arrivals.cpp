#include "stream/catalog/arrivals.h"

#include <string>
#include <string_view>

#include "base/tagged.h"

namespace tailrace::stream {
namespace {

constexpr std::string_view kArrivalsKey = "arrivals";

}  // namespace

void announce_arrivals(Stream& stream, std::vector<Schema> tables) {
  std::erase_if(tables, [&](const Schema& table) { return stream.catalog().newest(table.name) != nullptr; });
  const std::string record = tables.size() < 2 ? "" : encode_list(tables);
  if (record != stream.metadata(kArrivalsKey).value_or(""))
    stream.save_metadata({{std::string(kArrivalsKey), record}});
}

std::vector<Schema> announced_arrivals(const Stream& stream) {
  return decode_list<std::vector<Schema>>(stream.metadata(kArrivalsKey).value_or(""));
}

}  // namespace tailrace::stream
