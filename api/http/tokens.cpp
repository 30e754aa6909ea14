#include "api/http/tokens.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <sys/stat.h>

#include <algorithm>

#include "config/endpoint.h"
#include "flows/files/draft.h"
#include "jobs/history/lines.h"

namespace tailrace::api {
namespace {

using Bytes32 = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

std::string hex_of(const Bytes32& bytes) {
  return to_hex({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

// A secret is 256 random bits, so it needs no salt and no slow hash, and the time of a comparison tells
// nothing.
std::string hash_of(std::string_view secret) {
  Bytes32 hash{};
  SHA256(reinterpret_cast<const unsigned char*>(secret.data()), secret.size(), hash.data());
  return hex_of(hash);
}

std::string lock_of(const std::filesystem::path& file) { return file.string() + ".lock"; }

Descriptor lock_for_edit(const std::filesystem::path& file) {
  Descriptor lock = Descriptor::open(lock_of(file), O_RDWR | O_CREAT);
  while (!lock.try_lock()) pause_for(Duration(10), {});
  return lock;
}

struct FileOrigin {
  Instant created_at = 0;  // 0 where the file system does not record it.
  Instant written_at = 0;
  // No copy has the same. Not every file system keeps its inode numbers, so they are the second choice.
  std::string identity;
};

std::optional<FileOrigin> origin_of(const std::filesystem::path& file) {
  struct statx found{};
  if (statx(AT_FDCWD, file.c_str(), 0, STATX_BTIME | STATX_MTIME | STATX_INO, &found) != 0) {
    if (errno == ENOENT) return std::nullopt;
    throw os_error("look at " + file.string());
  }
  const auto instant_of = [](const statx_timestamp& time) -> Instant {
    return kUnixEpoch + (time.tv_sec * kMicrosPerSecond) + (time.tv_nsec / 1000);
  };
  const Instant created_at = (found.stx_mask & STATX_BTIME) != 0 ? instant_of(found.stx_btime) : 0;
  return FileOrigin{created_at, instant_of(found.stx_mtime),
                    created_at != 0 ? fmt::format("t{}", created_at) : fmt::format("i{}", found.stx_ino)};
}

// For a token that was stored without its file's identity. The lock file is made before the first token and
// is in no backup, and a copy of either file is created after it was last written.
bool was_made_here(const Token& token, const std::filesystem::path& file, const FileOrigin& origin) {
  const std::optional<FileOrigin> lock = origin_of(lock_of(file));
  return lock && std::max(lock->created_at, lock->written_at) <= token.made_at &&
         origin.created_at <= origin.written_at;
}

}  // namespace

Tokens::Contents Tokens::read() const {
  while (const std::optional<FileOrigin> origin = origin_of(file_)) {
    Contents contents;
    jobs::read_lines(file_, [&](jobs::WordReader& line) {
      Token token{line.text(), line.text() == "operator", line.number<Instant>(), line.text()};
      if (line.done() ? was_made_here(token, file_, *origin) : line.text() == origin->identity) {
        contents.valid.push_back(std::move(token));
      } else {
        ++contents.copied;
      }
    });
    // Otherwise another process has replaced the file meanwhile.
    if (origin_of(file_).value_or(FileOrigin()).identity == origin->identity) return contents;
  }
  return {};
}

std::vector<Token> Tokens::list() const { return read().valid; }

std::size_t Tokens::copied() const { return read().copied; }

std::optional<Token> Tokens::find(std::string_view secret) const {
  const std::vector<Token> all = list();
  const auto found = std::ranges::find(all, hash_of(secret), &Token::hash);
  return found == all.end() ? std::nullopt : std::optional(*found);
}

std::string Tokens::add(const std::string& name, bool is_operator) const {
  config::Problems problems;
  config::check_plain_name({.place = "token"}, name, problems);
  problems.throw_if_any();
  const Descriptor lock = lock_for_edit(file_);
  std::vector<Token> all = list();
  if (std::ranges::count(all, name, &Token::name) > 0)
    throw Error(Fault::kOperatorAction, fmt::format(R"(there is already a token "{}")", name),
                "to replace it, remove it first");
  Bytes32 random{};
  require(RAND_bytes(random.data(), static_cast<int>(random.size())) == 1);
  std::string secret = "tailrace_" + hex_of(random);
  all.push_back({name, is_operator, wall_clock(), hash_of(secret)});
  save(all);
  return secret;
}

void Tokens::remove(const std::string& name) const {
  const Descriptor lock = lock_for_edit(file_);
  std::vector<Token> all = list();
  if (std::erase_if(all, [&](const Token& each) { return each.name == name; }) == 0)
    throw Error(Fault::kOperatorAction, "there is no token of that name",
                "`tailrace token list` shows the names");
  save(all);
}

void Tokens::save(const std::vector<Token>& all) const {
  flows::Draft draft(file_);
  const std::string identity = origin_of(draft.hidden_path()).value_or(FileOrigin()).identity;
  draft.write(jobs::first_line());
  for (const Token& each : all) {
    draft.write(jobs::encode_line(
        {each.name, std::string(each.role()), std::to_string(each.made_at), each.hash, identity}));
  }
  draft.sync();
  draft.publish();
  // From now on, a file without identities that is copied over this one counts for nothing.
  utimensat(AT_FDCWD, lock_of(file_).c_str(), nullptr, 0);
}

}  // namespace tailrace::api
