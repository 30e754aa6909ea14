#include "capture/scan/scratch_file.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <unistd.h>

#include <cstring>
#include <memory>

#include "base/error.h"
#include "base/text.h"

namespace tailrace::capture {
namespace {

constexpr const char* kScanScratch = "a scan's scratch file in the state folder";

Error cipher_failed() {
  return {Fault::kOperatorAction, std::string("OpenSSL cannot encrypt ") + kScanScratch,
          "check that its configuration allows AES"};
}

}  // namespace

void ScratchFile::spill() {
  if (!file_.is_open()) {
    if (RAND_bytes(key_.data(), static_cast<int>(key_.size())) != 1) throw cipher_failed();
    const std::filesystem::path path = folder_ / ("scratch-" + random_id());
    file_ = Descriptor::open(path, O_RDWR | O_CREAT | O_EXCL);
    std::filesystem::remove(path);
  }
  apply_cipher(tail_, block_sizes_.size());
  file_.write(tail_, kScanScratch);
  block_sizes_.push_back(tail_.size());
  tail_.clear();
}

std::string ScratchFile::take_block() {
  if (blocks_read_ == block_sizes_.size()) return std::exchange(tail_, {});
  std::string block(block_sizes_[blocks_read_], '\0');
  const ssize_t got = pread(file_.get(), block.data(), block.size(), static_cast<off_t>(bytes_read_));
  if (std::cmp_not_equal(got, block.size())) throw os_error(std::string("read ") + kScanScratch);
  bytes_read_ += block.size();
  apply_cipher(block, blocks_read_++);
  return block;
}

// In counter mode, encrypting and decrypting are the same. The block's number is the counter's upper half.
void ScratchFile::apply_cipher(std::string& block, std::uint64_t number) const {
  std::array<unsigned char, 16> counter{};
  std::memcpy(counter.data(), &number, sizeof(number));
  const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> cipher(EVP_CIPHER_CTX_new(),
                                                                               EVP_CIPHER_CTX_free);
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-reinterpret-cast): OpenSSL's bytes are unsigned.
  auto* const bytes = reinterpret_cast<unsigned char*>(block.data());
  int size = static_cast<int>(block.size());
  if (!cipher ||
      EVP_EncryptInit_ex(cipher.get(), EVP_aes_128_ctr(), nullptr, key_.data(), counter.data()) != 1 ||
      EVP_EncryptUpdate(cipher.get(), bytes, &size, bytes, size) != 1)
    throw cipher_failed();
}

}  // namespace tailrace::capture
