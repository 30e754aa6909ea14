// The pieces of the input are a workbook's sheet, texts, styles and contents, which it packs as an xlsx file.

#include "flows/files/workbook.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <zlib.h>

#include <array>

#include "base/system.h"
#include "tests/fuzz/target.h"

namespace tailrace::fuzz {
namespace workbook {
namespace {

constexpr std::array<std::string_view, 5> kMembers = {"xl/s.xml", "xl/t.xml", "xl/y.xml", "xl/workbook.xml",
                                                      "xl/_rels/workbook.xml.rels"};
constexpr const char* kContents = R"(<w><sheet name="a" id="1"/></w>)";
constexpr const char* kRelations =
    R"(<r><Relationship Id="1" Target="s.xml"/><Relationship Type="x/sharedStrings" Target="t.xml"/>)"
    R"(<Relationship Type="x/styles" Target="/xl/y.xml"/></r>)";

std::string low_first(std::size_t number, std::size_t width) {
  std::string bytes;
  for (; bytes.size() < width; number >>= 8U) bytes += static_cast<char>(number);
  return bytes;
}

// Without compression. A mutation of a whole ZIP file would only ever break its checksums.
std::string packed(const std::vector<std::string>& pieces) {
  std::string file;
  std::string directory;
  const std::size_t count = std::min(pieces.size(), kMembers.size());
  for (std::size_t at = 0; at < count; ++at) {
    const std::string& piece = pieces[at];
    const std::string size = low_first(piece.size(), 4);
    const std::string facts =
        fmt::format("{}{}{}{}{}", low_first(10, 10),
                    low_first(crc32_z(0, reinterpret_cast<const Bytef*>(piece.data()), piece.size()), 4),
                    size, size, low_first(kMembers.at(at).size(), 4));
    directory += fmt::format("PK\1\2{}{}{}{}{}", low_first(10, 2), facts, low_first(0, 10),
                             low_first(file.size(), 4), kMembers.at(at));
    file += fmt::format("PK\3\4{}{}{}", facts, kMembers.at(at), piece);
  }
  return fmt::format("{}{}PK\5\6{}{}{}{}{}", file, directory, low_first(0, 4), low_first(count, 2),
                     low_first(count, 2), low_first(directory.size(), 4), low_first(file.size(), 6));
}

std::string play(std::string_view input) {
  std::vector<std::string> pieces = pieces_of(input);
  for (const auto& [count, usual] :
       {std::pair(1U, "<t/>"), {2U, "<y/>"}, {3U, kContents}, {4U, kRelations}}) {
    if (pieces.size() == count) pieces.emplace_back(usual);
  }
  const Descriptor file(memfd_create("workbook", MFD_CLOEXEC));
  expect_no_error([&] { file.write(packed(pieces), "a workbook"); });
  std::string all;
  flows::read_sheet(flows::Archive(fmt::format("/proc/self/fd/{}", file.get()), {}), "",
                    [&](std::uint64_t line, flows::Cells cells) {
                      all += std::to_string(line);
                      for (const flows::Cell& cell : cells) all.append("|").append(cell.text);
                      all += ' ';
                      return true;
                    });
  return all;
}

std::string sheet(std::string_view cells) { return fmt::format(R"(<s><row r="2">{}</row></s>)", cells); }

std::vector<Seed> seeds() {
  const std::string styles = R"(<y><numFmt numFmtId="164" formatCode='[h]:mm"d"\y'/><cellXfs><xf/>)"
                             R"(<xf numFmtId="14"/><xf numFmtId="164"/></cellXfs></y>)";
  const std::string times =
      sheet(R"(<c s="1"><v>46082.5</v></c><c s="2"><v>1.25</v></c><c s="1"><v>59</v></c>)");
  return {{"numbers", sheet(R"(<c><v>0.30000000000000004</v></c><c r="C2"><f>1</f><v>1E+3</v></c>)"),
           "2|0.3||1000 "},
          {"texts",
           from_pieces(
               {sheet(R"(<c t="s"><v>1</v></c><c t="inlineStr"><t>a_x000A_</t></c><c t="b"><v>0</v></c>)"),
                "<t0><si><t>x</t></si><si><t>y</t><rPh><t>z</t></rPh></si></t0>"}),
           "2|y|a\n|false "},
          {"times", from_pieces({times, "<t/>", styles}), "2|2026-03-01 12:00:00|30:00:00|1900-02-28 "},
          {"times from 1904",
           from_pieces(
               {times, "<t/>", styles, R"(<w><workbookPr date1904="1"/><sheet id="1"/></w>)", kRelations}),
           "2|2030-03-02 12:00:00|30:00:00|1904-02-29 "},
          {"a text that is missing", sheet(R"(<c t="s"><v>0</v></c>)"), std::nullopt},
          {"a formula without a result", sheet("<c><f>1</f></c>"), std::nullopt}};
}

}  // namespace
}  // namespace workbook

Target workbook_target() { return {"workbook", workbook::play, workbook::seeds}; }

}  // namespace tailrace::fuzz
