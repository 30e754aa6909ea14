// xml: rows found by XPath. The parser has no means to load an entity.

#include <fmt/core.h>

#include <algorithm>
#include <pugixml.hpp>

#include "base/text.h"
#include "flows/files/encoding.h"
#include "flows/files/file_step.h"
#include "flows/files/input_file.h"

namespace tailrace::flows {
namespace {

pugi::xpath_query xpath_of(const config::Options& options, const std::string& option) {
  try {
    return pugi::xpath_query(options.text(option).c_str());
  } catch (const pugi::xpath_exception& failure) {
    throw options.error(option, fmt::format("{} is no XPath: {}", option, failure.what()),
                        R"(write it as "/orders/order", "customer/name" or "@id")");
  }
}

struct DepthLimit final : pugi::xml_tree_walker {
  static constexpr int kMostDepth = 200;
  bool for_each(pugi::xml_node& /*node*/) override { return depth() < kMostDepth; }
};

// The parser would leave an unknown entity as it is, and spell any number, also one that is no character.
bool is_sound_reference(std::string_view name) {
  if (!name.starts_with('#'))
    return name == "lt" || name == "gt" || name == "amp" || name == "quot" || name == "apos";
  std::uint32_t code = 0;
  const bool is_hex = name.starts_with("#x");
  std::from_chars(name.begin() + (is_hex ? 2 : 1), name.end(), code, is_hex ? 16 : 10);
  return code > 0 && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
}

std::size_t find_unsound_reference(std::string_view text) {
  constexpr std::size_t kLongest = 40;
  for (std::size_t at = 0; (at = text.find_first_of("&<", at)) != std::string_view::npos; ++at) {
    const std::string_view rest = text.substr(at, kLongest);
    const std::size_t end = rest.find_first_of("; \n<&\"'=", 1);
    if (rest[0] == '&' && end != std::string_view::npos && rest[end] == ';' &&
        !is_sound_reference(rest.substr(1, end - 1)))
      return at;
    if (rest.starts_with("<![CDATA[") || rest.starts_with("<!--"))
      at = std::min(text.find(rest[2] == '[' ? "]]>" : "-->", at), text.size());
  }
  return std::string_view::npos;
}

// The text of an element with children is all of theirs run together. That is a value only where they are
// markup within a text of its own.
bool is_one_value(const pugi::xml_node& node, Kind kind) {
  const auto is_element = [](const pugi::xml_node& child) { return child.type() == pugi::node_element; };
  const auto is_words = [](const pugi::xml_node& child) { return !trim_blanks(child.value()).empty(); };
  return node.find_child(is_element).empty() || (kind == Kind::kText && !node.find_child(is_words).empty());
}

// What the XML declaration names, if it can be read as ASCII.
std::string declared_encoding(const std::filesystem::path& file, const std::string& member) {
  std::array<char, 200> start{};
  const std::string_view text(start.data(), InputFile(file, member).read(start));
  pugi::xml_document document;
  if (const std::size_t end = text.find("?>"); end != std::string_view::npos)
    document.load_buffer(text.data(), end + 2, pugi::parse_declaration | pugi::parse_fragment,
                         pugi::encoding_utf8);
  const std::string name = document.child("xml").attribute("encoding").value();
  // Programs often declare UTF-16 for a text that they then save as UTF-8.
  return name.empty() || lower_case(name).starts_with("utf") ? "UTF-8" : name;
}

class Xml final : public FileStep {
 public:
  explicit Xml(const Setup& setup)
      : FileStep(setup),
        encoding_(setup.options, Encoding::Way::kRead),
        has_encoding_(setup.options.has("encoding")),
        rows_text_(setup.options.text("rows")),
        rows_(xpath_of(setup.options, "rows")) {
    declare(setup, setup.declared("fields"));
    if (rows_.return_type() != pugi::xpath_type_node_set)
      throw setup.options.error("rows", "rows must find elements", R"(write it as "/orders/order")");
    for (const std::string& name : setup.options.names("paths")) {
      if (!find_field(declared(), name))
        throw setup.options.error("paths",
                                  fmt::format(R"(paths names "{}", which is not among fields)", name),
                                  config::suggest(name, names_of(declared())));
    }
    for (const Field& field : declared()) {
      const std::string option = "paths." + field.name;
      paths_.push_back(setup.options.has(option) ? xpath_of(setup.options, option) : pugi::xpath_query());
      bare_names_.push_back(bare_name(field.name));
    }
  }

 private:
  void read_file(const std::filesystem::path& file) override {
    constexpr std::size_t kMostBytes = std::size_t{64} << 20U;
    const Encoding encoding =
        has_encoding_ ? encoding_ : encoding_.declared_as(declared_encoding(file, encoding_.member()));
    read_field(whole_text(file, encoding, kMostBytes));
  }

  void read_field(std::string_view text) override {
    pugi::xml_document document;
    const pugi::xml_parse_result result = document.load_buffer(
        text.data(), text.size(), pugi::parse_default | pugi::parse_doctype | pugi::parse_ws_pcdata,
        pugi::encoding_utf8);
    const auto declares = [](const pugi::xml_node& node) {
      return node.type() == pugi::node_doctype &&
             std::string_view(node.value()).find("<!ENTITY") != std::string_view::npos;
    };
    DepthLimit limit;
    if (!result) {
      add_flaw(line_at(text, static_cast<std::size_t>(result.offset)),
               fmt::format("this is no XML: {}", result.description()), "mend the document");
    } else if (!document.find_child(declares).empty()) {
      add_flaw(1, "the document declares entities, which are never expanded",
               "write their text in their places");
    } else if (!document.traverse(limit)) {
      add_flaw(1, fmt::format("the document is nested more than {} levels deep", DepthLimit::kMostDepth),
               "flatten it");
    } else if (const std::size_t at = find_unsound_reference(text); at != std::string_view::npos) {
      add_flaw(line_at(text, at),
               fmt::format("{} names no character in XML", text.substr(at, text.find(';', at) + 1 - at)),
               "write the character itself, or its own number");
    } else {
      read_rows(document, text);
    }
  }

  void read_rows(const pugi::xml_document& document, std::string_view text) {
    pugi::xpath_node_set rows = rows_.evaluate_node_set(document);
    if (rows.empty() && !is_empty_list(document)) lacks_rows(1);
    rows.sort();
    std::size_t counted = 0;
    std::uint64_t line = 1;
    for (const pugi::xpath_node& row : rows) {
      const auto offset = static_cast<std::size_t>(
          std::max<std::ptrdiff_t>((row.node().empty() ? row.parent() : row.node()).offset_debug(), 0));
      if (offset > counted) line += line_at(text.substr(counted), offset - counted) - 1;
      counted = std::max(counted, offset);
      read_record(row, line);
    }
  }

  // Whether what holds the rows is there, and has no elements that might be rows of another name.
  [[nodiscard]] bool is_empty_list(const pugi::xml_document& document) const {
    std::string path = rows_text_.substr(0, rows_text_.find('['));
    if (path != rows_text_ && path.find_first_of("(|") == std::string::npos &&
        !document.select_nodes(path.c_str()).empty())
      return true;
    path.erase(std::min(path.rfind('/'), path.size()));
    const bool names_holder =
        !path.empty() && !path.ends_with('/') && path.find_first_of("(|") == std::string::npos;
    const pugi::xml_node holder =
        names_holder ? document.select_node(path.c_str()).node() : document.document_element();
    return !holder.empty() && holder.select_node("*").node().empty();
  }

  void read_record(const pugi::xpath_node& row, std::uint64_t line) {
    std::vector<std::string> texts;
    for (std::size_t at = 0; at < paths_.size(); ++at) {
      const bool has_path = paths_[at].return_type() != pugi::xpath_type_none;
      if (has_path && paths_[at].return_type() != pugi::xpath_type_node_set) {
        texts.push_back(paths_[at].evaluate_string(row));
        continue;
      }
      const pugi::xpath_node_set found = has_path ? paths_[at].evaluate_node_set(row) : named(row.node(), at);
      if (found.size() > 1) {
        add_flaw(line, fmt::format(R"(field "{}": it finds several values)", declared()[at].name),
                 "give it a path that takes one, such as \"tag[1]\"", declared()[at].name);
        return;
      }
      if (!found.empty() && !is_one_value(found[0].node(), declared()[at].type.kind)) {
        add_flaw(
            line,
            fmt::format(R"(field "{}": it finds an element that holds other elements)", declared()[at].name),
            fmt::format(
                R"~(give it the path of one in paths, such as "{0}/{1}"; "string({0})" joins their texts)~",
                found[0].node().name(), found[0].node().select_node("*").node().name()),
            declared()[at].name);
        return;
      }
      note_field(at, !found.empty());
      texts.push_back(found.empty() ? "" : self_.evaluate_string(found[0]));
    }
    std::vector<Cell> cells;
    cells.reserve(texts.size());
    for (const std::string& text : texts) cells.push_back({text});
    add_record(line, cells);
  }

  // Its children and attributes with the field's name, or else with one that is spelt alike.
  [[nodiscard]] pugi::xpath_node_set named(const pugi::xml_node& row, std::size_t at) const {
    std::vector<pugi::xpath_node> found;
    for (const bool is_exact : {true, false}) {
      const auto fits = [&](std::string_view name) {
        return is_exact ? name == declared()[at].name
                        : bare_name(name.substr(name.find(':') + 1)) == bare_names_[at];
      };
      for (const pugi::xml_attribute& attribute : row.attributes()) {
        if (fits(attribute.name())) found.emplace_back(attribute, row);
      }
      for (const pugi::xml_node& child : row.children()) {
        if (child.type() == pugi::node_element && fits(child.name())) found.emplace_back(child);
      }
      if (!found.empty()) break;
    }
    return {found.data(), found.data() + found.size()};
  }

  Encoding encoding_;
  bool has_encoding_;
  std::string rows_text_;
  pugi::xpath_query rows_;
  pugi::xpath_query self_{"."};
  std::vector<pugi::xpath_query> paths_;
  std::vector<std::string> bare_names_;
};

}  // namespace

StepKinds xml_steps() {
  using enum config::OptionType;
  return {{.name = "xml",
           .help = "Gives a row for each node that an XPath finds in XML documents. An element that holds "
                   "others is an error, unless they are markup within its own text.",
           .ports = {.least_inputs = 0},
           .execution = ExecutionClass::kWaits,
           .options = FileStep::document_options(
               {{.name = "rows", .required = true, .help = "The XPath of the rows."},
                {.name = "paths",
                 .type = kPairs,
                 .default_help = "The child or attribute with the field's name",
                 .help = "Fields with their XPaths, which start at the row's node."}}),
           .make = make_step<Xml>}};
}

}  // namespace tailrace::flows
