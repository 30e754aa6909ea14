#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct zip;

namespace tailrace::flows {

// What is told of an XML document as it is read. Names come without their prefixes.
class XmlEvents {
 public:
  using Attribute = std::function<std::string_view(std::string_view name)>;  // Empty if there is none.

  virtual ~XmlEvents() = default;
  virtual void open(std::string_view name, const Attribute& attribute) = 0;
  // Returning false ends the reading.
  virtual bool close(std::string_view /*name*/) { return true; }
  virtual void text(std::string_view /*piece*/) {}
};

// A ZIP file of XML documents.
class Archive {
 public:
  // The file may itself be packed, as InputFile takes it.
  Archive(const std::filesystem::path& file, const std::string& member);

  // Returns false if there is no such member. It refuses a DOCTYPE, and so every entity.
  bool read(const std::string& member, XmlEvents& events) const;

 private:
  void unpack(const std::filesystem::path& file, const std::string& member);

  std::vector<char> unpacked_;
  std::unique_ptr<zip, void (*)(zip*)> zip_;
  std::uintmax_t most_member_bytes_;
};

}  // namespace tailrace::flows
