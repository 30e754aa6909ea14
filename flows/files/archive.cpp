#include "flows/files/archive.h"

#include <expat.h>
#include <fmt/core.h>
#include <zip.h>

#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "flows/files/input_file.h"

namespace tailrace::flows {
namespace {

std::string_view local_name(std::string_view name) { return name.substr(name.find(':') + 1); }

Error damaged_member(const std::string& member, std::string_view problem) {
  return {Fault::kOperatorAction, fmt::format("its part {} {}", member, problem),
          "open it in a spreadsheet, and save it again"};
}

// No exception may pass through Expat.
class XmlStream {
 public:
  XmlStream(std::string member, XmlEvents& events)
      : member_(std::move(member)), events_(events), parser_(XML_ParserCreate(nullptr), XML_ParserFree) {
    XML_SetUserData(parser_.get(), this);
    XML_SetElementHandler(parser_.get(), on_open, on_close);
    XML_SetCharacterDataHandler(parser_.get(), [](void* self, const char* text, int length) {
      guard(self, [&](XmlStream& stream) { stream.events_.text({text, static_cast<std::size_t>(length)}); });
    });
    XML_SetStartDoctypeDeclHandler(parser_.get(), [](void* self, const char*, const char*, const char*, int) {
      guard(self, [](XmlStream& stream) { throw damaged_member(stream.member_, "has a DOCTYPE"); });
    });
  }

  // An empty piece is the last. Returns whether more are wanted.
  bool feed(std::string_view piece) {
    constexpr std::size_t kLongestTag = std::size_t{4} << 20U;
    unparsed_ += piece.size();
    const XML_Status status =
        XML_Parse(parser_.get(), piece.data(), static_cast<int>(piece.size()), piece.empty() ? 1 : 0);
    if (failure_) std::rethrow_exception(failure_);
    if (!is_over_ && (status != XML_STATUS_OK || unparsed_ > kLongestTag))
      throw damaged_member(member_, "is no sound XML");
    return !is_over_ && !piece.empty();
  }

 private:
  template <typename Work>
  static void guard(void* self, const Work& work) {
    XmlStream& stream = *static_cast<XmlStream*>(self);
    if (stream.is_over_) return;
    stream.unparsed_ = 0;
    try {
      work(stream);
    } catch (const std::exception&) {
      stream.failure_ = std::current_exception();
      stream.is_over_ = true;
    }
    if (stream.is_over_) XML_StopParser(stream.parser_.get(), XML_FALSE);
  }

  static void on_open(void* self, const char* name, const char** attributes) {
    constexpr int kMostDepth = 200;
    guard(self, [&](XmlStream& stream) {
      if (++stream.depth_ > kMostDepth) throw damaged_member(stream.member_, "is nested too deeply");
      stream.events_.open(local_name(name), [attributes](std::string_view wanted) {
        for (const char** each = attributes; *each != nullptr; each += 2) {
          if (local_name(*each) == wanted) return std::string_view(each[1]);
        }
        return std::string_view();
      });
    });
  }

  static void on_close(void* self, const char* name) {
    guard(self, [&](XmlStream& stream) {
      --stream.depth_;
      stream.is_over_ = !stream.events_.close(local_name(name));
    });
  }

  std::string member_;
  XmlEvents& events_;
  std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser_;
  std::exception_ptr failure_;
  bool is_over_ = false;
  int depth_ = 0;
  std::size_t unparsed_ = 0;
};

}  // namespace

Archive::Archive(const std::filesystem::path& file, const std::string& member)
    : zip_(zip_open(file.c_str(), ZIP_RDONLY, nullptr), zip_discard),
      most_member_bytes_(most_expanded_bytes(file)) {
  const std::string extension = lower_case(file.extension().string());
  const bool is_workbook = zip_ && zip_name_locate(zip_.get(), "xl/workbook.xml", ZIP_FL_NOCASE) >= 0;
  if (!is_workbook && (extension == ".gz" || extension == ".zip")) unpack(file, member);
  if (!zip_)
    throw Error(Fault::kOperatorAction, "it is no xlsx workbook, or cannot be read",
                "save it as .xlsx, without a password; an .xls or .ods file is not read");
}

// A ZIP file is read from its end, so it has to be held whole.
void Archive::unpack(const std::filesystem::path& file, const std::string& member) {
  constexpr std::size_t kPieceBytes = std::size_t{256} << 10U;
  constexpr std::size_t kMostBytes = std::size_t{128} << 20U;
  InputFile input(file, member);
  for (std::size_t got = kPieceBytes; got == kPieceBytes;) {
    const std::size_t held = unpacked_.size();
    if (held > kMostBytes)
      throw Error(Fault::kOperatorAction, "the workbook in it has more than 128 MiB", "unpack it first");
    unpacked_.resize(held + kPieceBytes);
    got = input.read(std::span(unpacked_).subspan(held));
    unpacked_.resize(held + got);
  }
  zip_source_t* const source = zip_source_buffer_create(unpacked_.data(), unpacked_.size(), 0, nullptr);
  zip_.reset(source == nullptr ? nullptr : zip_open_from_source(source, ZIP_RDONLY, nullptr));
  if (!zip_) zip_source_free(source);
}

bool Archive::read(const std::string& member, XmlEvents& events) const {
  const zip_int64_t index = zip_name_locate(zip_.get(), member.c_str(), ZIP_FL_NOCASE);
  if (index < 0) return false;
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(
      zip_fopen_index(zip_.get(), static_cast<zip_uint64_t>(index), 0), zip_fclose);
  zip_stat_t facts{};
  zip_stat_index(zip_.get(), static_cast<zip_uint64_t>(index), 0, &facts);
  XmlStream stream(member, events);
  std::vector<char> block(std::size_t{64} << 10U);
  for (std::uintmax_t expanded = 0;;) {
    const zip_int64_t got = file ? zip_fread(file.get(), block.data(), block.size()) : -1;
    if (got < 0) throw damaged_member(member, "cannot be unpacked");
    expanded += static_cast<std::size_t>(got);
    if (std::max<std::uintmax_t>(expanded, facts.size) > most_member_bytes_)
      throw damaged_member(member,
                           fmt::format("expands to more than {} times the file's size", kMostExpansion));
    if (!stream.feed({block.data(), static_cast<std::size_t>(got)})) return true;
  }
}

}  // namespace tailrace::flows
