#include "flows/files/draft.h"

#include <fcntl.h>
#include <unistd.h>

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

void Draft::replace_start(std::size_t count, std::string_view bytes) {
  Draft copy(path_);
  copy.write(bytes);
  const Descriptor old = Descriptor::open(hidden_, O_RDONLY);
  std::vector<char> block(std::size_t{256} << 10U);
  for (auto offset = static_cast<off_t>(count);;) {
    const ssize_t got = pread(old.get(), block.data(), block.size(), offset);
    if (got < 0) throw os_error("read " + hidden_.string());
    if (got == 0) break;
    copy.write({block.data(), static_cast<std::size_t>(got)});
    offset += got;
  }
  std::swap(hidden_, copy.hidden_);
  std::swap(file_, copy.file_);
}

void Draft::publish() {
  if (std::rename(hidden_.c_str(), path_.c_str()) != 0) throw os_error("replace " + path_.string());
  Descriptor::open(path_.parent_path(), O_RDONLY | O_DIRECTORY).sync(path_.parent_path().string());
}

}  // namespace tailrace::flows
