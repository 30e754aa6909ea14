#pragma once

#include "kafka/formats/connect/field.h"

namespace tailrace::kafka::connect {

// Appends the value as JSON. Throws Fault::kRejected if the field cannot hold it.
void spell(std::string& out, const Field& field, const Value& value, bool is_optional);

}  // namespace tailrace::kafka::connect
