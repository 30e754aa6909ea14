// `tailrace tail`.

#include "api/commands/tail.h"

#include <fmt/core.h>

#include "api/dispatch.h"
#include "cli/commands.h"

namespace tailrace::cli {

int tail_command(const CommonOptions& common, api::TailRequest request, const std::string& from,
                 bool follow) {
  request.after = parse_number<Seq>(from);
  if (!from.empty() && !request.after) {
    throw Error(Fault::kConfig, fmt::format("--from {} is not an event's number", from),
                "give a seq, or 0 for the start");
  }
  const config::Config config = daemon::load_config(common.file, config::Secrets::kSkip);
  request.require_one_source(config);
  daemon::check_access(config.state_dir);
  const auto print = [&](std::string_view lines) {
    if (lines.empty()) return;
    print_result(lines);
    // Each line starts with {"seq":N, so a request that is cut short can go on from the last one.
    const std::string_view last = lines.substr(lines.rfind('\n', lines.size() - 2) + 1);
    request.after = parse_number<Seq>(last.substr(0, last.find(',')).substr(last.find(':') + 1));
  };
  while (true) {
    Duration pause = std::chrono::seconds(1);
    try {
      if (const std::optional<api::TailReply> reply = api::ask(config.state_dir, request, print)) {
        request.after = reply->last;
        pause = Duration(100);
      } else if (const std::unique_ptr<stream::Stream> stream = daemon::read_stream(config, request.source)) {
        request.after = api::tail_events(*stream, api::TailRequest(request), print);
      }
      if (!follow) return 0;
    } catch (const Error& error) {
      if (error.fault() != Fault::kTransient) throw;
    }
    pause_for(pause, {});
  }
}

}  // namespace tailrace::cli
