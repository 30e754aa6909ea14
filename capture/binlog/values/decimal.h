#pragma once

#include <string>
#include <string_view>

// A stored DECIMAL has nine digits in each four bytes, counted outwards from the point.
namespace tailrace::capture::binlog {

[[nodiscard]] std::size_t decimal_bytes(unsigned precision, unsigned scale);

// Appends the number with all `scale` decimals, and no zeros in front but one before the point.
void put_decimal_digits(std::string& out, std::string_view stored, unsigned precision, unsigned scale);

}  // namespace tailrace::capture::binlog
