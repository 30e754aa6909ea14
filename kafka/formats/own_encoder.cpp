// format = "tailrace": the events that `tail` prints, with their types in headers.

#include "kafka/formats/encoder.h"
#include "model/json.h"
#include "model/row.h"

namespace tailrace::kafka {
namespace {

class OwnEncoder final : public Encoder {
 public:
  OwnEncoder(const Schema& version, std::string_view source)
      : version_(version), json_(source, version), header_(kSchemaFormat + version.encode()) {}

  void encode(const Event& event, const Emit& emit) override {
    value_.clear();
    json_.put(value_, event);
    value_.pop_back();
    record_.key = event.key.empty() ? std::nullopt : std::optional(spell_key(event.key));
    record_.value = value_;
    record_.headers.assign({{kSchemaHeader, header_}});
    if (has_other_kinds(event)) record_.headers.emplace_back(kKindsHeader, kinds_);
    emit(record_);
  }

  std::string_view spell_key(std::string_view key) override {
    key_.clear();
    json_.put_key(key_, key);
    return key_;
  }

 private:
  // A SQLite column can hold any kind, and a MySQL date can be text. JSON alone does not tell which.
  bool has_other_kinds(const Event& event) {
    if (version_.engine == "postgresql") return false;
    bool differs = false;
    kinds_.clear();
    const auto add = [&](const Value& value, const Column& column) {
      kinds_ += static_cast<char>('a' + static_cast<int>(value.kind));
      differs = differs || (!value.is_null() && value.kind != column.type.kind);
    };
    RowReader key(event.key);
    for (std::size_t at = 0; !key.done(); ++at) add(key.next(), version_.columns[version_.key[at]]);
    for (const std::string_view row : {event.before, event.after}) {
      RowReader values(row);
      for (std::size_t at = 0; !values.done(); ++at) add(values.next(), version_.columns[at]);
    }
    return differs;
  }

  const Schema& version_;
  EventJson json_;
  std::string header_;
  std::string key_;
  std::string value_;
  std::string kinds_;
  Record record_;
};

}  // namespace

std::unique_ptr<Encoder> own_encoder(const Schema& version, const Provenance& provenance) {
  return std::make_unique<OwnEncoder>(version, provenance.source);
}

}  // namespace tailrace::kafka
