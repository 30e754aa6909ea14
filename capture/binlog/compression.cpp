#include "capture/binlog/compression.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <memory>

namespace tailrace::capture::binlog {
namespace {

// No server sends a larger packet.
constexpr std::size_t kLargestEvent = std::size_t{1} << 30U;
// Deflate needs at least two bits for 258 bytes.
constexpr std::size_t kBestDeflation = 1032;

[[noreturn]] void damaged() { unreadable("compressed data is damaged"); }

// Returns what is left of an event that is not whole yet.
std::string_view visit_whole_events(std::string_view bytes,
                                    const std::function<void(const LogEvent&)>& visit) {
  while (bytes.size() >= LogEvent::kHeaderBytes) {
    const std::size_t size = LogEvent::parse(bytes).size;
    if (size > kLargestEvent) damaged();
    if (size > bytes.size()) break;
    visit(LogEvent::parse(bytes.substr(0, size)));
    bytes.remove_prefix(size);
  }
  return bytes;
}

}  // namespace

// The first byte is 0 for plain data. Otherwise it tells the method, whether zlib's own header is left out,
// and how many bytes the original length has.
std::string_view expand(std::string_view stored, std::string& buffer) {
  if (stored.empty()) return stored;
  ByteReader in(stored);
  const std::uint8_t form = in.byte();
  if (form == 0) return in.rest();
  const std::size_t size = in.big(form & 0x07U);
  if ((form & 0xf0U) != 0x80 || size > std::min(kLargestEvent, in.rest().size() * kBestDeflation)) damaged();
  buffer.resize(size);
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(in.rest().data()),
                  .avail_in = static_cast<uInt>(in.rest().size()),
                  .next_out = reinterpret_cast<Bytef*>(buffer.data()),
                  .avail_out = static_cast<uInt>(size)};
  if (inflateInit2(&stream, (form & 0x08U) != 0 ? -MAX_WBITS : MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const bool is_whole = inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_out == 0;
  inflateEnd(&stream);
  if (!is_whole) damaged();
  return buffer;
}

void each_inner_event(const LogEvent& payload, const std::function<void(const LogEvent&)>& visit) {
  constexpr std::uint64_t kMethodField = 2;
  constexpr std::uint64_t kZstd = 0;
  constexpr std::uint64_t kPlain = 255;
  ByteReader in(payload.body);
  std::uint64_t method = kPlain;
  while (const std::uint64_t field = read_packed(in)) {
    ByteReader value(read_packed_string(in));
    if (field == kMethodField) method = read_packed(value);
  }
  if (method == kPlain) {
    if (!visit_whole_events(in.rest(), visit).empty()) damaged();
    return;
  }
  if (method != kZstd)
    unreadable("a transaction is compressed by the unknown method " + std::to_string(method));

  // Making one takes longer than a small transaction does.
  static thread_local const std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(),
                                                                                            ZSTD_freeDCtx);
  ZSTD_DCtx_reset(context.get(), ZSTD_reset_session_only);
  constexpr std::size_t kStep = std::size_t{32} << 10U;
  ZSTD_inBuffer input{in.rest().data(), in.rest().size(), 0};
  std::string events;
  for (bool has_more = true; has_more;) {
    const std::size_t filled = events.size();
    events.resize(filled + kStep);
    ZSTD_outBuffer output{events.data(), events.size(), filled};
    if (ZSTD_isError(ZSTD_decompressStream(context.get(), &output, &input)) != 0) damaged();
    has_more = input.pos < input.size || output.pos == output.size;
    events.resize(output.pos);
    events.erase(0, events.size() - visit_whole_events(events, visit).size());
  }
  if (!events.empty()) damaged();
}

}  // namespace tailrace::capture::binlog
