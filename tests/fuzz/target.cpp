#include "tests/fuzz/target.h"

#include <stdexcept>

#include "base/error.h"
#include "base/text.h"
#include "model/row.h"
#include "model/value_text.h"

namespace tailrace::fuzz {

constexpr std::string_view kBetweenPieces = "<||>";

std::optional<std::string> Target::result_of(std::string_view input) const {
  try {
    return play(input);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::vector<Target> targets() {
  return {pgoutput_target(), binlog_target(),  binary_json_target(), statements_target(), gtids_target(),
          rows_target(),     control_target(), expressions_target(), csv_target(),        workbook_target()};
}

void expect(bool holds, const char* what) {
  if (!holds) throw std::logic_error(std::string("expected ") + what);
}

void expect_no_error(const std::function<void()>& step) {
  try {
    step();
  } catch (const Error& error) {
    throw std::logic_error(std::string("a result of our own is refused: ") + error.what());
  }
}

std::string from_pieces(const std::vector<std::string>& pieces) { return join(pieces, kBetweenPieces); }

// Each is a copy, so that the sanitizer sees a read past its end.
std::vector<std::string> pieces_of(std::string_view input) {
  std::vector<std::string> pieces;
  for (std::size_t at = 0; at <= input.size(); at += pieces.back().size() + kBetweenPieces.size())
    pieces.emplace_back(input.substr(at, input.find(kBetweenPieces, at) - at));
  return pieces;
}

std::string hex(std::string digits) {
  std::erase(digits, ' ');
  const std::optional<std::string> bytes = from_hex(digits);
  expect(bytes.has_value(), "hex digits");
  return bytes.value_or("");
}

std::string shown(std::string_view row) {
  std::string text = "(";
  for (RowReader reader(row); !reader.done();) {
    const Value value = reader.next();
    put_text(text, value.kind == Kind::kUnchanged ? Value::text("?") : value);
    if (!reader.done()) text += ',';
  }
  return text + ")";
}

}  // namespace tailrace::fuzz
