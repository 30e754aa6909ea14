#include "flows/files/input_file.h"

#include <fmt/core.h>
#include <fnmatch.h>
#include <zip.h>
#include <zlib.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace tailrace::flows {
namespace {

Error damaged_file(const std::filesystem::path& file, std::string_view problem) {
  return {Fault::kOperatorAction, fmt::format("{} cannot be unpacked: {}", file.string(), problem),
          "get a whole copy of it, without a password"};
}

// Archivers add entries for folders, and macOS adds a hidden file beside each real one.
bool is_data_member(const std::filesystem::path& name) {
  return name.has_filename() && !name.filename().string().starts_with('.');
}

}  // namespace

std::uintmax_t most_expanded_bytes(const std::filesystem::path& file) {
  return std::max<std::uintmax_t>(std::size_t{16} << 20U, kMostExpansion * file_size(file));
}

InputFile::InputFile(std::filesystem::path file, const std::string& member)
    : file_(std::move(file)),
      stream_(nullptr, gzclose),
      zip_(nullptr, zip_discard),
      member_(nullptr, zip_fclose) {
  const std::string name = lower_case(file_.filename().string());
  if (name.ends_with(".tar") || name.ends_with(".tar.gz") || name.ends_with(".tgz"))
    throw Error(Fault::kOperatorAction, file_.string() + " is a tar archive",
                "unpack it first; only .gz and .zip files are read as they are");
  if (name.ends_with(".zip")) {
    open_member(member);
  } else {
    // zlib passes on the bytes of any file that is not packed.
    stream_.reset(gzopen(file_.c_str(), "rbe"));
    if (!stream_) throw os_error("open " + file_.string());
  }
  if (member_ || gzdirect(stream_.get()) == 0) most_bytes_ = most_expanded_bytes(file_);
}

void InputFile::open_member(const std::string& member) {
  constexpr std::size_t kMostNamesShown = 20;
  zip_.reset(zip_open(file_.c_str(), ZIP_RDONLY, nullptr));
  if (!zip_) throw damaged_file(file_, "it is no whole ZIP file, or cannot be read");
  std::vector<std::string> names;
  std::vector<zip_uint64_t> found;
  for (zip_uint64_t at = 0; std::cmp_less(at, zip_get_num_entries(zip_.get(), 0)); ++at) {
    const char* const name = zip_get_name(zip_.get(), at, 0);
    if (name == nullptr || !is_data_member(name)) continue;
    if (names.size() < kMostNamesShown) names.push_back(enclose(name, '"'));
    if (member.empty() || member == name || fnmatch(member.c_str(), name, FNM_CASEFOLD) == 0)
      found.push_back(at);
  }
  if (found.size() != 1)
    throw Error(
        Fault::kOperatorAction,
        fmt::format("{} holds {} files{}", file_.string(), found.size(),
                    member.empty() ? "" : " called " + enclose(member, '"')),
        names.empty() ? "pack one file into it" : R"(name one with member = "NAME"; it has )" + join(names));
  member_.reset(zip_fopen_index(zip_.get(), found[0], 0));
  if (!member_) throw damaged_file(file_, zip_strerror(zip_.get()));
}

std::size_t InputFile::read(std::span<char> buffer) {
  std::size_t filled = 0;
  while (filled < buffer.size()) {
    const std::size_t got = read_some(buffer.subspan(filled));
    if (got == 0) break;
    filled += got;
  }
  bytes_read_ += filled;
  if (bytes_read_ > most_bytes_)
    throw Error(Fault::kOperatorAction,
                fmt::format("{} expands to more than {} times its size", file_.string(), kMostExpansion),
                "if you trust it, unpack it first");
  return filled;
}

std::size_t InputFile::read_some(std::span<char> buffer) {
  if (member_) {
    const zip_int64_t got = zip_fread(member_.get(), buffer.data(), buffer.size());
    if (got < 0) throw damaged_file(file_, zip_file_strerror(member_.get()));
    return static_cast<std::size_t>(got);
  }
  const std::size_t got = gzfread(buffer.data(), 1, buffer.size(), stream_.get());
  // A file that is cut short gives its bytes as any other does. Only gzerror() tells.
  int status = Z_OK;
  gzerror(stream_.get(), &status);
  if (status == Z_ERRNO) throw os_error("read " + file_.string());
  if (status != Z_OK) throw damaged_file(file_, status == Z_BUF_ERROR ? "it is cut short" : "it is damaged");
  return got;
}

}  // namespace tailrace::flows
