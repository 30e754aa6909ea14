#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "db/postgres/connection.h"
#include "db/postgres/printing/scalar_text.h"

namespace tailrace::db::postgres {

// Turns binary values into the text that the server would have printed, for the types that we keep as their
// text: arrays, composites, ranges and domains, also nested, over the scalars that scalar_printer() knows.
//
// The log has one format for all values. Without this, one such column would have them all sent as text.
class TypePrinter {
 public:
  explicit TypePrinter(Connection& connection) : connection_(connection) {}

  // Whether values of all these types can be read where the server is asked for binary. Those of a type
  // without a binary form come as text then. It takes one round trip at most.
  [[nodiscard]] bool can_read(const std::vector<std::uint32_t>& types);

  // Appends the text. Returns false if only the server can tell it. A new type is looked up first.
  [[nodiscard]] bool print(std::string& out, std::uint32_t type, std::string_view binary);

 private:
  enum class Form : std::uint8_t {
    kUnknown,
    kTextOnly,
    kScalar,
    kDomain,
    kArray,
    kRecord,
    kRange,
    kMultirange
  };

  struct Description {
    Form form = Form::kUnknown;
    PrintScalar scalar = nullptr;
    char delimiter = ',';              // Between its values in an array.
    std::vector<std::uint32_t> parts;  // The types that it is made of.
  };

  struct Dimension {
    std::int32_t size = 0;
    std::int32_t first = 1;
  };

  void look_up(const std::vector<std::uint32_t>& types);
  const Description& describe(std::uint32_t type);
  bool print_part(std::string& out, std::uint32_t type, std::string_view binary);
  bool print_by_form(std::string& out, std::uint32_t type, std::string_view binary);
  bool print_array(std::string& out, ByteReader in);
  bool print_elements(std::string& out, ByteReader& in, std::uint32_t type,
                      std::span<const Dimension> dimensions);
  bool print_record(std::string& out, ByteReader in);
  bool print_range(std::string& out, ByteReader in, std::uint32_t bound);
  bool print_multirange(std::string& out, ByteReader in, std::uint32_t range);

  Connection& connection_;
  std::unordered_map<std::uint32_t, Description> types_;
  int depth_ = 0;  // Of the part that is being printed.
};

}  // namespace tailrace::db::postgres
