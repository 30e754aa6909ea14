#include "flows/files/draft.h"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <memory>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace tailrace::flows {

namespace fs = std::filesystem;

Draft::Draft(const fs::path& path)
    : path_(weakly_canonical(absolute(path))),
      hidden_(path_.parent_path() / (".tailrace-draft-" + random_id())) {
  if (exists(path_) && !is_regular_file(path_))
    throw Error(Fault::kOperatorAction, path.string() + " is no plain file", "name one that may be replaced");
  make_folder(path_.parent_path());
  file_ = Descriptor::open(hidden_, O_WRONLY | O_CREAT | O_EXCL);
  if (exists(path_)) permissions(hidden_, status(path_).permissions() | fs::perms::owner_write);
}

Draft::~Draft() {
  std::error_code is_published;
  remove(hidden_, is_published);
}

void Draft::read_from(std::size_t start, const std::function<void(std::string_view)>& visit) const {
  const Descriptor file = Descriptor::open(hidden_, O_RDONLY);
  std::vector<char> block(std::size_t{256} << 10U);
  for (auto offset = static_cast<off_t>(start);;) {
    const ssize_t got = pread(file.get(), block.data(), block.size(), offset);
    if (got < 0) throw os_error("read " + hidden_.string());
    if (got == 0) return;
    visit({block.data(), static_cast<std::size_t>(got)});
    offset += got;
  }
}

void Draft::swap_with(Draft& other) noexcept {
  std::swap(hidden_, other.hidden_);
  std::swap(file_, other.file_);
}

void Draft::replace_start(std::size_t count, std::string_view bytes) {
  Draft copy(path_);
  copy.write(bytes);
  read_from(count, [&](std::string_view block) { copy.write(block); });
  swap_with(copy);
}

void Draft::compress() {
  Draft copy(path_);
  std::unique_ptr<gzFile_s, int (*)(gzFile)> packed(gzopen(copy.hidden_.c_str(), "wbe"), gzclose);
  if (!packed) throw os_error("write " + path_.string());
  read_from(0, [&](std::string_view block) {
    if (gzfwrite(block.data(), 1, block.size(), packed.get()) != block.size())
      throw os_error("write " + path_.string());
  });
  if (gzclose(packed.release()) != Z_OK) throw os_error("write " + path_.string());
  swap_with(copy);
}

void Draft::publish() {
  if (std::rename(hidden_.c_str(), path_.c_str()) != 0) throw os_error("replace " + path_.string());
  Descriptor::open(path_.parent_path(), O_RDONLY | O_DIRECTORY).sync(path_.parent_path().string());
}

}  // namespace tailrace::flows
