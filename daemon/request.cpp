#include "daemon/request.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "daemon/commands.h"
#include "daemon/commands/tail.h"
#include "transform/options.h"

namespace tailrace::daemon {
namespace {

constexpr std::string_view kProtocol = "request/2";
constexpr std::array kTexts = {&Request::verb,       &Request::source, &Request::sink,   &Request::table,
                               &Request::key,        &Request::from,   &Request::folder, &Request::action,
                               &Request::max_lag,    &Request::limit,  &Request::job,    &Request::run,
                               &Request::parameters, &Request::who,    &Request::column, &Request::seq};
constexpr std::array kFlags = {&Request::json,       &Request::repair,        &Request::dry_run,
                               &Request::wait,       &Request::allow_deletes, &Request::yes,
                               &Request::force,      &Request::hides_values,  &Request::views_only,
                               &Request::sinks_only, &Request::held};

struct Verb {
  std::string_view name;
  Reply (*run)(Service&, const Request&, const Output&);
};
constexpr std::array kVerbs = {Verb{"checkpoints", list_checkpoints},
                               Verb{"replay", replay},
                               Verb{"resync", resync},
                               Verb{"sync", sync_tables},
                               Verb{"verify", verify},
                               Verb{"purge", purge},
                               Verb{"backup", back_up},
                               Verb{"status", show_status},
                               Verb{"table", show_table},
                               Verb{"events", list_events},
                               Verb{"pause", pause_or_resume},
                               Verb{"resume", pause_or_resume},
                               Verb{"quarantine", handle_quarantine},
                               Verb{"teardown", tear_down}};

Error another_version() {
  return {Fault::kOperatorAction, "the running daemon does not know this request",
          "restart it, so that it is of this version"};
}

void check_name(const std::vector<config::Endpoint>& endpoints, std::string_view role,
                const std::string& name) {
  const std::vector<std::string> names = config::names_of(endpoints);
  if (name.empty() || std::ranges::count(names, name) > 0) return;
  throw Error(Fault::kConfig, fmt::format("there is no {} \"{}\"", role, name), config::suggest(name, names));
}

config::Secrets secrets_for(const Request& request) {
  if (request.verb == "resync" || request.verb == "verify") return config::Secrets::kRead;
  if (request.verb == "purge") return request.yes ? config::Secrets::kRead : config::Secrets::kOfSinks;
  if (request.verb == "teardown") return config::Secrets::kOfSources;
  return (request.wait && !request.dry_run) || request.action == "retry" ? config::Secrets::kOfSinks
                                                                         : config::Secrets::kSkip;
}

Reply without_daemon(const std::string& file, const Request& request) {
  if (request.verb == "reload")
    throw Error(Fault::kOperatorAction, "Tailrace is not running",
                "it reads its configuration when it starts");
  const bool only_reads = request.verb == "checkpoints" || request.verb == "status" || request.dry_run ||
                          (request.verb == "quarantine" && request.action.empty()) ||
                          ((request.verb == "teardown" || request.verb == "purge") && !request.yes);
  const bool needs_state =
      !only_reads && request.verb != "resync" && request.verb != "verify" && request.verb != "teardown";
  config::Config config = load_config(file, secrets_for(request));
  // Without rows in the index, a target is backfilled from the source. Held rows are read there again.
  const auto needs_source = [&](const config::TableEntry& entry) {
    return entry.options.text("remember") == "fingerprints" ||
           (request.action == "retry" && transform::is_transformed(entry.options));
  };
  if (secrets_for(request) == config::Secrets::kOfSinks && std::ranges::any_of(config.tables, needs_source))
    config = load_config(file, config::Secrets::kRead);
  if (needs_state && !std::filesystem::exists(streams_folder(config.state_dir))) {
    throw Error(Fault::kOperatorAction, fmt::format("there is no state in {}", config.state_dir.string()),
                "check state_dir, or use `tailrace run` first");
  }
  const Descriptor lock = only_reads ? Descriptor() : lock_state_folder(config.state_dir);
  Service service(config, only_reads ? stream::Access::kRead : stream::Access::kWrite, {});
  Reply reply = carry_out(service, request, print_result);
  reply.logged.clear();
  return reply;
}

}  // namespace

bool Request::names(const TableName& name, bool in_default_space) const {
  return table.empty() || std::ranges::any_of(split(table, '\0'), [&](std::string_view each) {
           return config::TableEntry{.name = std::string(each)}.names(name, in_default_space);
         });
}

void Request::check_table(const std::vector<SchemaPtr>& known) const {
  if (table.empty()) return;
  for (const std::string_view each : split(table, '\0')) {
    const Request one{.table = std::string(each)};
    if (std::ranges::any_of(known, [&](const SchemaPtr& schema) {
          return one.names(schema->name, schema->in_default_space);
        }))
      continue;
    std::vector<std::string> spellings;
    spellings.reserve(known.size());
    for (const SchemaPtr& schema : known)
      spellings.push_back(schema->in_default_space ? schema->name.table : schema->name.text());
    throw Error(Fault::kConfig, fmt::format("the stream has no table \"{}\"", each),
                known.empty() ? "use `tailrace run` first" : config::suggest(each, spellings));
  }
}

void Request::check_names(const config::Config& config, bool needs_one) {
  check_name(config.sources, "source", source);
  check_name(config.sinks, "sink", sink);
  if (!needs_one || !source.empty()) return;
  if (config.sources.size() > 1)
    throw Error(Fault::kConfig, "there are several sources; name one with --source",
                config::suggest("", config::names_of(config.sources)));
  source = config.sources[0].name;
}

std::size_t Request::limit_or(std::size_t usual) const {
  constexpr std::size_t kMost = 1000;
  if (limit.empty()) return usual;
  const std::size_t number = parse_number<std::size_t>(limit).value_or(0);
  if (number > 0 && number <= kMost) return number;
  throw Error(Fault::kConfig, "limit is no fit number", fmt::format("give one from 1 to {}", kMost));
}

std::string encode_parameters(const config::Variables& parameters) {
  std::string bytes;
  for (const auto& [name, value] : parameters) {
    put_string(bytes, name);
    put_string(bytes, value);
  }
  return to_hex(bytes);
}

config::Variables decode_parameters(std::string_view text) {
  const std::string bytes = from_hex(text).value_or("");
  config::Variables parameters;
  for (ByteReader in(bytes); !in.done();) {
    const std::string name(in.string());
    parameters[name] = in.string();
  }
  return parameters;
}

std::string Request::encode() const {
  std::string out;
  put_string(out, kProtocol);
  for (const auto text : kTexts) put_string(out, this->*text);
  for (const auto flag : kFlags) put_byte(out, this->*flag ? 1 : 0);
  return out;
}

Request Request::decode(std::string_view bytes) {
  ByteReader in(bytes);
  if (in.string() != kProtocol) throw another_version();
  Request request;
  for (const auto text : kTexts) request.*text = in.string();
  for (const auto flag : kFlags) request.*flag = in.byte() != 0;
  return request;
}

void Reply::fail(const std::optional<Error>& logged_error) {
  if (!logged_error) return;
  status = std::max(status, exit_status(logged_error->fault()));
  logged += logged_error->describe() + '\n';
}

std::string Reply::encode() const {
  std::string out;
  put_byte(out, static_cast<unsigned>(status));
  put_string(out, messages);
  put_string(out, logged);
  put_byte(out, is_partial ? 1 : 0);
  for (const auto& [table, sink] : tables) {
    for (const std::string& text : {table.source, table.table, sink}) put_string(out, text);
    for (const Label label : kLabels) put_varint(out, table.counts[label]);
  }
  return out;
}

Reply Reply::decode(std::string_view bytes) {
  ByteReader in(bytes);
  Reply reply{in.byte(), std::string(in.string()), std::string(in.string())};
  reply.is_partial = in.byte() != 0;
  while (!in.done()) {
    TableCounts table{std::string(in.string()), std::string(in.string())};
    const std::string sink(in.string());
    for (const Label label : kLabels) table.counts[label] = in.varint();
    reply.tables.emplace_back(std::move(table), sink);
  }
  return reply;
}

Reply carry_out(Service& service, const Request& request, const Output& output) {
  const auto* const verb = std::ranges::find(kVerbs, request.verb, &Verb::name);
  if (verb == kVerbs.end()) throw another_version();
  const bool suits_topics = request.verb == "status" || request.verb == "backup" ||
                            request.verb == "resume" || (request.verb == "pause" && request.table.empty()) ||
                            (request.verb == "quarantine" && request.action != "retry");
  for (const config::Endpoint& source : service.config().sources) {
    if (suits_topics || !source.reads_topics() || (!request.source.empty() && request.source != source.name))
      continue;
    throw Error(
        Fault::kConfig,
        fmt::format(R"(source "{}" reads topics, for which this command cannot be used)", source.name),
        "use it where the tables are captured, or narrow it with --source");
  }
  return verb->run(service, request, output);
}

std::string answer(Service& service, Request request, const Output& output) {
  try {
    request.check_names(service.config(), false);
  } catch (const Error& error) {
    if (!request.who.empty()) throw;  // A command has found them in the file already.
    throw Error(Fault::kOperatorAction, error.within("in the running daemon").what(),
                "run `tailrace reload`");
  }
  if (request.verb == "reload")
    throw Error(Fault::kOperatorAction, "`tailrace run --once` does not reload, and nor does a job",
                "the next run reads the file");
  if (request.verb == "tail")
    return std::to_string(tail_events(service.supervisors(request.source)[0]->stream(), request, output));
  try {
    return carry_out(service, request, output).encode();
  } catch (const std::filesystem::filesystem_error& error) {
    throw Error(Fault::kOperatorAction, error.what(), "check that the daemon's user may use the path");
  }
}

ControlServer::Handler answering(Service& service) {
  return [&service](std::string_view request, const Output& output, const std::stop_source&) {
    return answer(service, Request::decode(request), output);
  };
}

int request_command(const std::string& file, Request request) {
  const config::Config config = load_config(file, config::Secrets::kSkip);
  const bool is_of_numbers =
      request.verb == "checkpoints" || (request.verb == "replay" && parse_number<Seq>(request.from));
  request.check_names(config, is_of_numbers);
  check_access(config.state_dir);
  const std::optional<std::string> answered = ask_daemon(config.state_dir, request.encode(), print_result);
  const Reply reply = answered ? Reply::decode(*answered) : without_daemon(file, request);
  fmt::print(stderr, "{}{}", reply.logged, reply.messages);
  return reply.status;
}

}  // namespace tailrace::daemon
