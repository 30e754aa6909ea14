// `tailrace backup`.

#include <fcntl.h>
#include <fmt/core.h>

#include "api/commands.h"

namespace tailrace::api {

namespace {

namespace fs = std::filesystem;

// NOLINTNEXTLINE(misc-no-recursion): they lie at most three folders deep.
void copy_small_files(const fs::path& from, const fs::path& to) {
  if (from.filename() == "lock") return;  // Closing it would end our own lock on a job.
  try {
    if (!fs::is_directory(from)) {
      fs::copy_file(from, to);
      Descriptor::open(to, O_RDONLY).sync(to.string());
      return;
    }
    make_folder(to);
    for (const fs::path& each : fs::directory_iterator(from)) copy_small_files(each, to / each.filename());
  } catch (const fs::filesystem_error& error) {
    if (error.code() != std::errc::no_such_file_or_directory) throw;
  }
}

}  // namespace

Reply execute(const BackupRequest& request, const Call& call) {
  const fs::path folder = fs::weakly_canonical(request.folder);
  if (!folder.lexically_relative(fs::canonical(call.service.config().state_dir)).string().starts_with("..")) {
    throw Error(Fault::kConfig, folder.string() + " is in the state folder",
                "choose a place that is not lost with it");
  }
  if (fs::exists(folder) && (!fs::is_directory(folder) || !fs::is_empty(folder))) {
    throw Error(Fault::kOperatorAction, folder.string() + " is there already", "name a new or empty folder");
  }
  make_folder(folder);
  fs::permissions(folder, fs::perms::owner_all);  // It holds copies of the rows.
  // A copy that was cut short never looks like a state folder.
  const fs::path draft = folder / "unfinished";
  make_folder(draft);
  // These come first, so that no cursor is ahead of its stream. A file that goes meanwhile is not missed.
  // The tokens stay behind, as a restore would bring back those that are removed after today.
  for (const char* part : {"cursors", "jobs"})
    copy_small_files(call.service.config().state_dir / part, folder / part);
  for (const SourceSupervisor* supervisor : call.service.supervisors())
    supervisor->stream().copy_to(draft / supervisor->source().name);
  fs::rename(draft, daemon::streams_folder(folder));
  Descriptor::open(folder, O_RDONLY | O_DIRECTORY).sync(folder.string());
  Reply reply;
  reply.say(fmt::format(
      "copied to {}; to restore it, put it in the place of the state folder and run `tailrace resync --all`",
      folder.string()));
  return reply;
}

}  // namespace tailrace::api
