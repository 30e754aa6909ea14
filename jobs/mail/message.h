#pragma once

#include <string>
#include <vector>

namespace tailrace::jobs {

struct Address {
  std::string name;  // May be empty.
  std::string box;
};

// BOX or NAME <BOX>. Throws if it is anything else.
[[nodiscard]] Address parse_address(std::string_view text);
// Each text is a list of such, with commas or semicolons.
[[nodiscard]] std::vector<std::string> split_addresses(const std::vector<std::string>& lists);
[[nodiscard]] std::vector<Address> parse_addresses(const std::vector<std::string>& lists);

struct MailMessage {
  static constexpr std::size_t kMostBytes = std::size_t{50} << 20U;

  std::vector<Address> to;
  std::vector<Address> cc;
  std::vector<Address> bcc;
  std::string subject;
  std::string body;
  std::vector<std::pair<std::string, std::string>> attachments;  // Names and contents.

  // Throws if they would take more than kMostBytes together.
  void attach(std::string name, std::string contents);
  // In ASCII, and folded. No value can end its header, or begin another.
  [[nodiscard]] std::vector<std::string> headers(const Address& from) const;
};

// The header that names an attachment.
[[nodiscard]] std::string disposition_of(const std::string& name);

}  // namespace tailrace::jobs
