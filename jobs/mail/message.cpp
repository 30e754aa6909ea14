#include "jobs/mail/message.h"

#include <fmt/chrono.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace tailrace::jobs {
namespace {

bool is_control(unsigned char each) { return std::iscntrl(each) != 0; }

std::string escaped(std::string_view bytes, char mark) {
  std::string text;
  for (const char each : bytes) {
    const auto byte = static_cast<unsigned char>(each);
    text +=
        std::isalnum(byte) != 0 || each == '-' ? std::string(1, each) : fmt::format("{}{:02X}", mark, byte);
  }
  return text;
}

// RFC 2047: a word has at most 75 characters, and ends between two of the text's.
std::string encoded_words(std::string text) {
  constexpr std::size_t kBytesPerWord = 18;
  std::ranges::replace_if(text, is_control, ' ');
  std::vector<std::string> words;
  for (std::string_view rest = text; !rest.empty();) {
    std::size_t size = std::min(rest.size(), kBytesPerWord);
    while (size > 1 && size < rest.size() && (static_cast<unsigned char>(rest[size]) & 0xc0U) == 0x80U)
      --size;
    words.push_back(fmt::format("=?UTF-8?Q?{}?=", escaped(rest.substr(0, size), '=')));
    rest.remove_prefix(size);
  }
  return join(words, "\r\n ");
}

std::string subject_text(const std::string& subject) {
  constexpr std::size_t kLongestPlain = 68;
  const auto is_plain = [](unsigned char each) { return each < 0x80 && !is_control(each); };
  const bool stays = !subject.empty() && subject.size() <= kLongestPlain &&
                     std::ranges::all_of(subject, is_plain) && subject.find("=?") == std::string::npos;
  return stays ? subject : encoded_words(subject.empty() ? " " : subject);
}

std::string address_list(const std::vector<Address>& addresses) {
  std::vector<std::string> all;
  all.reserve(addresses.size());
  for (const auto& [name, box] : addresses)
    all.push_back(name.empty() ? box : fmt::format("{} <{}>", encoded_words(name), box));
  return join(all, ",\r\n ");
}

}  // namespace

Address parse_address(std::string_view text) {
  constexpr std::size_t kLongest = 254;
  const std::size_t open = text.ends_with('>') ? text.rfind('<') : std::string_view::npos;
  Address address{.box = std::string(text)};
  if (open != std::string_view::npos)
    address = {std::string(trimmed(text.substr(0, open))),
               std::string(text.substr(open + 1, text.size() - open - 2))};
  std::erase(address.name, '"');
  const auto fits = [](unsigned char each) {
    return std::isalnum(each) != 0 ||
           std::string_view("@.!#$%&'*+-/=?^_`{|}~").find(static_cast<char>(each)) != std::string_view::npos;
  };
  const std::string& box = address.box;
  if (std::ranges::all_of(box, fits) && std::ranges::count(box, '@') == 1 && !box.starts_with('@') &&
      !box.ends_with('@') && box.size() <= kLongest && address.name.size() <= kLongest &&
      std::ranges::none_of(text, is_control))
    return address;
  std::string shown(text.substr(0, kLongest));
  std::ranges::replace_if(shown, is_control, '?');
  throw Error(Fault::kConfig, fmt::format(R"("{}" is no mail address)", shown),
              "write ops@example.com or Name <ops@example.com>, in ASCII apart from the name");
}

std::vector<Address> parse_addresses(const std::vector<std::string>& lists) {
  std::vector<Address> all;
  std::ranges::transform(split_addresses(lists), std::back_inserter(all), parse_address);
  return all;
}

std::vector<std::string> split_addresses(const std::vector<std::string>& lists) {
  std::vector<std::string> all;
  for (const std::string_view list : lists) {
    bool is_quoted = false;
    for (std::size_t start = 0, at = 0; at <= list.size(); ++at) {
      if (at < list.size() && list[at] == '"') is_quoted = !is_quoted;
      if (at < list.size() && (is_quoted || (list[at] != ',' && list[at] != ';'))) continue;
      const std::string_view one = trimmed(list.substr(start, at - start));
      if (!one.empty()) all.emplace_back(one);
      start = at + 1;
    }
  }
  return all;
}

void MailMessage::attach(std::string name, std::string contents) {
  attachments.emplace_back(std::move(name), std::move(contents));
  std::size_t bytes = 0;
  for (const auto& each : attachments) bytes += each.second.size();
  if (bytes > kMostBytes)
    throw Error(Fault::kOperatorAction,
                fmt::format("the attachments take more than {} MiB", kMostBytes >> 20U),
                "send the place of the files instead");
}

std::vector<std::string> MailMessage::headers(const Address& from) const {
  std::vector<std::string> all = {
      fmt::format("Date: {:%a, %d %b %Y %H:%M:%S} +0000", fmt::gmtime(std::time(nullptr))),
      "From: " + address_list({from}), "Subject: " + subject_text(subject),
      fmt::format("Message-ID: <{}{}>", random_id(), from.box.substr(from.box.find('@'))),
      "Auto-Submitted: auto-generated"};
  for (const auto& [header, lists] : {std::pair{"To: ", &to}, {"Cc: ", &cc}}) {
    if (!lists->empty()) all.push_back(header + address_list(*lists));
  }
  return all;
}

// RFC 2231.
std::string disposition_of(const std::string& name) {
  const auto is_plain = [](unsigned char each) {
    return std::isalnum(each) != 0 || each == '.' || each == '_' || each == '-';
  };
  return std::ranges::all_of(name, is_plain)
             ? fmt::format(R"(Content-Disposition: attachment; filename="{}")", name)
             : "Content-Disposition: attachment;\r\n filename*=UTF-8''" + escaped(name, '%');
}

}  // namespace tailrace::jobs
