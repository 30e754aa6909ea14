#pragma once

#include <string>

namespace tailrace::db::postgres {

// Append a float as the server prints it while extra_float_digits is positive.
void print_float(std::string& out, float value);
void print_float(std::string& out, double value);

}  // namespace tailrace::db::postgres
