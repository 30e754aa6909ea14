#include "jobs/process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>

#include "base/bundle.h"
#include "base/text.h"

namespace tailrace::jobs {
namespace {

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw os_error("make a pipe");
    reading = Descriptor(ends[0]);
    writing = Descriptor(ends[1]);
  }

  // Appends what is there, which must not have to wait. At the end it closes.
  void read_into(std::string& text) {
    std::array<char, 65536> block{};
    const ssize_t size = read(reading.get(), block.data(), block.size());
    if (size <= 0) reading = Descriptor();
    text.append(block.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  }

  Descriptor reading;
  Descriptor writing;
};

std::vector<char*> as_pointers(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) {
    if (word.find('\0') != std::string::npos)
      throw Error(Fault::kOperatorAction, "a program cannot be given a zero byte",
                  "hand it the value in a file");
    pointers.push_back(word.data());
  }
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_with(const config::Variables& more) {
  std::vector<std::string> all;
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string name(split(*each, '=')[0]);
    if (!more.contains(name) && !is_bundle_variable(name)) all.emplace_back(*each);
  }
  for (const auto& [name, value] : more) all.push_back(join({name, value}, "="));
  return all;
}

// A process that kills a group if we die. It closes all else, so that it holds none of our locks.
class GroupGuard {
 public:
  explicit GroupGuard(pid_t group) : id_(fork()) {
    if (id_ != 0) return;
    char nothing = 0;
    setsid();
    if (dup2(life_.reading.get(), STDIN_FILENO) == 0 && close_range(1, ~0U, 0) == 0 &&
        read(STDIN_FILENO, &nothing, 1) == 0)
      kill(-group, SIGKILL);
    _exit(0);
  }
  GroupGuard(const GroupGuard&) = delete;
  GroupGuard& operator=(const GroupGuard&) = delete;
  ~GroupGuard() {
    if (id_ > 0 && kill(id_, SIGKILL) == 0) waitpid(id_, nullptr, 0);
  }

 private:
  Pipe life_;
  pid_t id_;
};

}  // namespace

// posix_spawn cannot tie a child's life to ours. Without that, a resumed job could run a program twice at
// once.
Process::Process(const Command& command, int output, int errors) {
  std::vector<std::string> words = command.words;
  std::vector<std::string> environment = environment_with(command.environment);
  const std::vector<char*> arguments = as_pointers(words);
  const std::vector<char*> variables = as_pointers(environment);
  const Descriptor nowhere = Descriptor::open("/dev/null", O_RDWR);
  const Descriptor folder = Descriptor::open(command.folder, O_PATH | O_DIRECTORY);
  Pipe report;
  sigset_t none{};
  sigemptyset(&none);
  const pid_t parent = getpid();
  id_ = fork();
  if (id_ == 0) {
    close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
    if (setsid() >= 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
        fchdir(folder.get()) == 0 && dup2(nowhere.get(), STDIN_FILENO) >= 0 &&
        dup2(output < 0 ? nowhere.get() : output, STDOUT_FILENO) >= 0 &&
        dup2(errors < 0 ? nowhere.get() : errors, STDERR_FILENO) >= 0 &&
        std::signal(SIGPIPE, SIG_DFL) != SIG_ERR && pthread_sigmask(SIG_SETMASK, &none, nullptr) == 0)
      execvpe(command.program.empty() ? arguments[0] : command.program.c_str(), arguments.data(),
              variables.data());
    const int cause = errno;
    _exit(write(report.writing.get(), &cause, sizeof(cause)) > 0 ? 1 : 2);
  }
  int cause = errno;
  report.writing = Descriptor();
  if (id_ > 0 && read(report.reading.get(), &cause, sizeof(cause)) <= 0) return;
  if (id_ > 0) waitpid(id_, nullptr, 0);
  errno = cause;
  throw Error(Fault::kOperatorAction, os_error("start " + words[0]).what(),
              R"(each argument is a word of its own: command = ["gzip", "--keep", "a file"])");
}

// Until it is reaped, its id names no other process.
Process::~Process() {
  constexpr std::chrono::seconds kGrace(5);
  if (!failure()) {
    terminate();
    for (const Clock::time_point end = Clock::now() + kGrace; !failure() && Clock::now() < end;)
      std::this_thread::sleep_for(Duration(5));
    kill(-id_, SIGKILL);
  }
  waitpid(id_, nullptr, 0);
}

void Process::terminate() const { kill(-id_, SIGTERM); }

std::optional<std::string> Process::failure() const {
  siginfo_t end{};
  if (waitid(P_PID, static_cast<id_t>(id_), &end, WEXITED | WNOHANG | WNOWAIT) != 0)
    return "has ended in an unknown way";
  if (end.si_pid == 0) return std::nullopt;
  if (end.si_code != CLD_EXITED) return fmt::format("was ended by signal {}", end.si_status);
  return end.si_status == 0 ? "" : fmt::format("ended with status {}", end.si_status);
}

// What the program has left running may keep the pipes open, so their end is not waited for.
Finish run_to_end(const Command& command, std::size_t most_output, const std::stop_token& stop) {
  constexpr std::size_t kMostSaid = std::size_t{64} << 10U;
  constexpr std::chrono::seconds kLastWords(1);
  Pipe output;
  Pipe errors;
  const Process process(command, (most_output > 0 ? output : errors).writing.get(), errors.writing.get());
  output.writing = Descriptor();
  errors.writing = Descriptor();
  std::optional<GroupGuard> guard;
  if (command.program.empty()) guard.emplace(process.id());
  Finish finish;
  for (Clock::time_point end = Clock::now() + kForever; Clock::now() < end;) {
    check_stop(stop);
    const std::optional<std::string> failure = process.failure();
    if (failure) end = std::min(end, Clock::now() + kLastWords);
    finish.failure = failure.value_or("");
    std::array<pollfd, 2> watched = {pollfd{output.reading.get(), POLLIN, 0},
                                     pollfd{errors.reading.get(), POLLIN, 0}};
    const int patience = output.reading.is_open() || errors.reading.is_open() ? 100 : 1;
    if (poll(watched.data(), watched.size(), failure ? 0 : patience) == 0 && failure) break;
    if (watched[0].revents != 0) output.read_into(finish.output);
    if (watched[1].revents != 0) errors.read_into(finish.said);
    finish.said.erase(0, finish.said.size() - std::min(finish.said.size(), kMostSaid));
    if (finish.output.size() > most_output)
      throw Error(Fault::kOperatorAction,
                  fmt::format("{} has printed more than {} MiB", command.words[0], most_output >> 20U),
                  "let it write a file, and read that in a flow");
  }
  return finish;
}

}  // namespace tailrace::jobs
