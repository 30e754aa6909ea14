#include "base/json_builder.h"

#include <fmt/core.h>
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include "base/json_string.h"

namespace tailrace {
namespace {

// Writes one object or array. RapidJSON's own writers give either no white space or a line to each value.
class GapWriter : public rapidjson::Writer<rapidjson::StringBuffer> {
 public:
  GapWriter(rapidjson::StringBuffer& out, std::string_view gap) : Writer(out), gap_(gap) {}

  // An item of an array, or the name of a member.
  void item(const Json& json) {
    put(json, is_first_ ? "" : gap_);
    is_first_ = false;
  }

  void member(const JsonObject::Member& member) {
    item(member.name);
    put(member.value, gap_.empty() ? "" : " ");
  }

 private:
  // Prefix() writes the comma or the colon. It needs the type only to check that a name is a string.
  void put(const Json& json, std::string_view space) {
    Prefix(rapidjson::kStringType);
    WriteRawValue(space.data(), space.size());
    WriteRawValue(json.text().data(), json.text().size());
  }

  std::string_view gap_;
  bool is_first_ = true;
};

}  // namespace

Json::Json(std::string_view text) : text_(json_string(text)) {}

Json::Json(const std::vector<std::string>& texts) : Json(array({texts.begin(), texts.end()})) {}

Json::Json(const JsonObject& object) : Json(object.spaced(" ")) {}

Json Json::fixed(double number, int decimals) { return verbatim(fmt::format("{:.{}f}", number, decimals)); }

Json Json::verbatim(std::string json) {
  Json value;
  value.text_ = std::move(json);
  return value;
}

Json Json::array(const std::vector<Json>& items, std::string_view gap, std::string_view lead) {
  rapidjson::StringBuffer out;
  GapWriter writer(out, gap);
  writer.StartArray();
  for (const char each : lead) out.Put(each);
  for (const Json& item : items) writer.item(item);
  writer.EndArray();
  return verbatim({out.GetString(), out.GetSize()});
}

JsonObject& JsonObject::add(std::string_view name, Json value) {
  members_.push_back({std::string(name), std::move(value)});
  return *this;
}

JsonObject& JsonObject::add(const JsonObject& more) {
  members_.insert(members_.end(), more.members_.begin(), more.members_.end());
  return *this;
}

Json JsonObject::spaced(std::string_view gap) const {
  rapidjson::StringBuffer out;
  GapWriter writer(out, gap);
  writer.StartObject();
  for (const Member& member : members_) writer.member(member);
  writer.EndObject();
  return Json::verbatim({out.GetString(), out.GetSize()});
}

Json JsonObject::appended_to(std::string_view object) const {
  if (members_.empty()) return Json::verbatim(std::string(object));
  return Json::verbatim(std::string(object.substr(0, object.rfind('}'))) + ',' + spaced("").text().substr(1));
}

void StreamedJsonArray::add(const Json& item) {
  if (!is_empty_) pending_ += ",\n ";
  pending_ += item.text();
  is_empty_ = false;
}

}  // namespace tailrace
