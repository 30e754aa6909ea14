#include "jobs/history/lines.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "base/error.h"
#include "base/system.h"
#include "flows/files/draft.h"
#include "model/format.h"

namespace tailrace::jobs {
namespace {

constexpr std::size_t kChecksumDigits = 8;

std::optional<Words> decode_line(std::string_view line) {
  if (line.size() < kChecksumDigits ||
      digest(line.substr(kChecksumDigits), kChecksumDigits) != line.substr(0, kChecksumDigits))
    return std::nullopt;
  Words words;
  for (std::string_view rest : split(line.substr(std::min(line.size(), kChecksumDigits + 1)), '\t')) {
    std::string& word = words.emplace_back();
    for (std::size_t at = rest.find('%'); at != std::string_view::npos; at = rest.find('%')) {
      word.append(rest.substr(0, at)).append(from_hex(rest.substr(at + 1, 2)).value_or(""));
      rest.remove_prefix(std::min(at + 3, rest.size()));
    }
    word += rest;
  }
  return words;
}

}  // namespace

// Lines name their fields, so they have a version of their own.
constexpr int kLinesFormat = 1;

std::string first_line() { return encode_line({"format", std::to_string(kLinesFormat)}); }

std::string encode_line(const Words& words) {
  std::string line;
  for (const std::string& word : words) {
    line += '\t';
    for (const char& each : word) {
      if (each == '%' || each == '\t' || each == '\n') {
        line += "%" + to_hex({&each, 1});
      } else {
        line += each;
      }
    }
  }
  return digest(line, kChecksumDigits) + line + '\n';
}

std::size_t read_lines(const std::filesystem::path& file, const std::function<void(WordReader&)>& visit) {
  const std::string whole = read_file(file, SIZE_MAX);
  std::size_t start = 0;
  for (std::size_t number = 1, end = 0; (end = whole.find('\n', start)) != std::string::npos;
       ++number, start = end + 1) {
    const std::optional<Words> words = decode_line(std::string_view(whole).substr(start, end - start));
    const auto damaged = [&] {
      return Error(Fault::kOperatorAction, fmt::format("{} is damaged in line {}", file.string(), number),
                   "delete it, or put back a copy; no captured change depends on it");
    };
    if (!words) throw damaged();
    try {
      WordReader reader(*words);
      if (number > 1) {
        visit(reader);
      } else {
        static_cast<void>(reader.text());
        check_format(file.string(), reader.text(), kLinesFormat);
      }
    } catch (const Error&) {
      throw;
    } catch (const std::exception&) {
      throw damaged();
    }
  }
  return start;
}

std::optional<Words> last_line(const std::filesystem::path& file) {
  constexpr std::uintmax_t kMostBytes = 65536;
  const std::uintmax_t size = file_size(file);
  std::string tail(std::min(size, kMostBytes), '\0');
  if (pread(Descriptor::open(file, O_RDONLY).get(), tail.data(), tail.size(),
            static_cast<off_t>(size - tail.size())) < 0)
    throw os_error("read " + file.string());
  if (!tail.ends_with('\n')) return std::nullopt;
  tail.pop_back();
  return decode_line(std::string_view(tail).substr(tail.rfind('\n') + 1));
}

void write_lines(const std::filesystem::path& file, const std::vector<Words>& lines) {
  flows::Draft draft(file);
  draft.write(first_line());
  for (const Words& line : lines) draft.write(encode_line(line));
  draft.sync();
  draft.publish();
}

}  // namespace tailrace::jobs
