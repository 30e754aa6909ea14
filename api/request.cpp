#include "api/request.h"

#include "base/bytes.h"
#include "base/tagged.h"

namespace tailrace::api {
namespace {

// Arguments are numbered in the order of their list. So a new one goes to the end, and any other change needs
// a new number here.
constexpr std::string_view kProtocol = "request/3";
constexpr unsigned kFirstArgumentTag = 10;

Error another_version() {
  return {Fault::kOperatorAction, "the running daemon does not know this request",
          "restart it, so that it is of this version"};
}

void request_fields(auto& request, auto& field) {
  field(1, request.json);
  field(2, request.caller.token);
  field(3, request.caller.is_viewer);
  unsigned tag = kFirstArgumentTag;
  const auto argument = [&](std::string_view /*name*/, auto& member) { field(tag++, member); };
  std::visit([&](auto& command) { each_argument(command, argument); }, request.command);
}

template <std::size_t Index = 0>
Command command_named(std::string_view name) {
  if constexpr (Index == std::variant_size_v<Command>) {
    throw another_version();
  } else {
    using Each = std::variant_alternative_t<Index, Command>;
    return name == Each::kName ? Command(Each()) : command_named<Index + 1>(name);
  }
}

}  // namespace

std::string Request::encode() const {
  std::string out;
  put_string(out, kProtocol);
  put_string(out, std::visit([]<typename T>(const T&) { return T::kName; }, command));
  TaggedWriter writer;
  request_fields(*this, writer);
  return out + writer.record();
}

Request Request::decode(std::string_view bytes) {
  ByteReader in(bytes);
  if (in.string() != kProtocol) throw another_version();
  Request request{.command = command_named(in.string())};
  const TaggedReader reader = TaggedReader::of_record(in.rest());
  request_fields(request, reader);
  return request;
}

Needs needs_of(const Command& command) {
  return std::visit(
      [](const auto& each) -> Needs {
        if constexpr (requires { each.needs(); }) {
          return each.needs();  // NOLINT(readability-static-accessed-through-instance): only some are static.
        } else {
          return {};
        }
      },
      command);
}

Selection selection_of(const Command& command) {
  return std::visit(
      []<typename T>(const T& each) -> Selection {
        if constexpr (std::derived_from<T, Selection>) {
          return {each.source, each.sink, each.tables};
        } else {
          return {};
        }
      },
      command);
}

void resolve_names(Command& command, const config::Config& config) {
  const bool needs_one = needs_of(command).one_source;
  std::visit(
      [&]<typename T>(T& each) {
        if constexpr (std::derived_from<T, Selection>) {
          each.check_names(config);
          if (needs_one) each.require_one_source(config);
        }
      },
      command);
}

}  // namespace tailrace::api
