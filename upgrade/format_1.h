#pragma once

#include <string>
#include <string_view>

#include "model/format.h"

// Turns the positional records of format 1 into tagged ones. No other code knows those layouts. Each function
// returns a record unchanged if it is tagged already, or if its layout is the same in both formats.
namespace tailrace::upgrade {

// For the metadata of a source's store. It is a MigrateRecord.
[[nodiscard]] std::string store_record(std::string_view key, std::string_view value, const ReadRecord& read);

// For an entry of a sink's metadata.
[[nodiscard]] std::string sink_record(std::string_view name, std::string_view value);

// For a schema version by itself, as a Kafka record's header has it.
[[nodiscard]] std::string schema_record(std::string_view value);

}  // namespace tailrace::upgrade
