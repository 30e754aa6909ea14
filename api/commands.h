#pragma once

#include <string>
#include <string_view>

#include "api/control.h"
#include "api/reply.h"
#include "api/request.h"

// What each command does. The files of api/commands/ define these.
namespace tailrace::api {

using daemon::Service;
using daemon::SourceSupervisor;

constexpr std::string_view kHiddenError = "only an operator may read this error";

// What a command gets beside its arguments.
struct Call {
  Service& service;
  const Output& output;  // For standard output, or the body of the answer.
  bool json = false;
  Caller caller;
  daemon::Scheduler* scheduler = nullptr;  // Only a daemon has one.

  // Throws if nobody waits for the answer any more.
  void check_client() const { output({}); }
};

// Each may throw Error.
Reply execute(const StatusRequest& request, const Call& call);
Reply execute(const TableRequest& request, const Call& call);
Reply execute(const EventsRequest& request, const Call& call);
TailReply execute(const TailRequest& request, const Call& call);
Reply execute(const CheckpointsRequest& request, const Call& call);
Reply execute(const PauseRequest& request, const Call& call);
Reply execute(const ResumeRequest& request, const Call& call);
Reply execute(const QuarantineRequest& request, const Call& call);
Reply execute(const ReplayRequest& request, const Call& call);
Reply execute(const ResyncRequest& request, const Call& call);
SyncReply execute(const SyncRequest& request, const Call& call);
VerifyReply execute(const VerifyRequest& request, const Call& call);
Reply execute(const PurgeRequest& request, const Call& call);
Reply execute(const TeardownRequest& request, const Call& call);
Reply execute(const BackupRequest& request, const Call& call);
Reply execute(const ReloadRequest& request, const Call& call);
Reply execute(const SessionRequest& request, const Call& call);
Reply execute(const JobListRequest& request, const Call& call);
Reply execute(const JobRequest& request, const Call& call);

template <typename T>
using ReplyTo = decltype(execute(std::declval<const T&>(), std::declval<const Call&>()));

// `usual` for an empty text. Throws if it is no number from 1 to 1,000.
[[nodiscard]] std::size_t parse_limit(const std::string& text, std::size_t usual);

}  // namespace tailrace::api
