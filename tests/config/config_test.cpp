#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "config/target.h"
#include "config/values.h"
#include "daemon/service.h"
#include "tests/support/errors.h"
#include "tests/support/folder.h"

namespace tailrace::test {
namespace {

using config::OptionType;
using config::Secrets;

// Two lines.
std::string source(const std::string& url = "sqlite:shop.db") {
  return "[sources.shop]\nurl = \"" + url + "\"\n";
}

// Three lines.
std::string table(const std::string& name = "items", const std::string& capture = "compare") {
  return "[[tables]]\nname = \"" + name + "\"\ncapture = \"" + capture + "\"\n";
}

void set_variable(const char* name, const char* value) {
  setenv(name, value, 1);  // NOLINT(concurrency-mt-unsafe): these tests start no thread.
}

struct ConfigFile : testing::Test {
  [[nodiscard]] config::Config load(const std::string& text, Secrets secrets = Secrets::kRead) const {
    folder.write("t.toml", text);
    return daemon::load_config(folder / "t.toml", secrets);
  }

  // What the user is told, without the folder's name.
  [[nodiscard]] std::string problems(const std::string& text) const {
    try {
      static_cast<void>(load(text));
      return "none";
    } catch (const Error& error) {
      EXPECT_EQ(error.fault(), Fault::kConfig);
      std::string told = error.describe();
      const std::string prefix = folder / "";
      while (told.find(prefix) != std::string::npos) told.erase(told.find(prefix), prefix.size());
      return told;
    }
  }

  [[nodiscard]] testing::AssertionResult refuses(const std::string& text, std::string_view words) const {
    return fails(Fault::kConfig, words, [&] { return load(text); });
  }

  Folder folder;
};

TEST_F(ConfigFile, AShortFileGetsDefaultsAndPathsBesideItself) {
  const config::Config config = load(source() + table());
  EXPECT_EQ(config.name, "tailrace");
  EXPECT_EQ(config.state_dir, folder / "state");
  EXPECT_EQ(config.retain, std::chrono::days(7));
  EXPECT_EQ(config.max_bytes, 50'000'000'000U);
  EXPECT_EQ(config.sources.at(0).path, folder / "shop.db");
  EXPECT_EQ(config.tables.at(0).source, "shop");
}

TEST_F(ConfigFile, ADefaultIsReadButDoesNotCountAsSet) {
  const config::Config config = load(source() + table("*") + "load = \"history\"\n" + table() +
                                     R"(lookups = [{ name = "a", table = "b", on = { id = "id" } }])");
  const config::Options options =
      config.table_options("shop", {.table = "items"}, true).value_or(config::Options());
  EXPECT_EQ(options.text("load"), "history") << "the entry's default must not override its wildcard";
  EXPECT_EQ(options.number("max_deletes"), 0.5);
  EXPECT_FALSE(options.has("max_deletes"));
  EXPECT_EQ(options.parts("lookups").at(0).duration("every"), std::chrono::seconds(10));
}

TEST_F(ConfigFile, EachProblemHasItsPathAndSpan) {
  std::vector<std::string> found;
  try {
    static_cast<void>(load(source() + table() + "lode = 1\nsinks = [\"x\"]\nwhere = \"1 + )\"\n"));
  } catch (const config::FileError& error) {
    for (const auto& [path, span, message, hint] : error.problems()) {
      EXPECT_EQ(span.file, folder / "t.toml");
      EXPECT_NE(error.describe().find(fmt::format("{}\n  hint: {}", message, hint)), std::string::npos);
      found.push_back(fmt::format("{} {}:{}-{}", path, span.begin.line, span.begin.column, span.end.column));
    }
  }
  EXPECT_EQ(found, (std::vector<std::string>{"tables[0].lode 6:8-9", "tables[0].sinks 7:9-14",
                                             "tables[0].where 8:14-16"}));
}

TEST_F(ConfigFile, OnePassListsEveryProblemInLineOrderWithHints) {
  EXPECT_EQ(problems(R"(max_size = 50
[sources.shop]
url = "sqlite:shop.db"
[sinks.files]
url = "jsonl:out"
[[tables]]
name = "items"
capture = "wal"
colums = ["id"]
sinks = ["filez"]
)"),
            R"(t.toml:1: max_size = "50" is not a size
  hint: write a number and a unit, such as "500MB" or "50GB"
t.toml:8: capture = "wal" is not available for sqlite source "shop"
  hint: write capture = "trigger" or "timestamp" or "log_table" or "compare" or "reload"
t.toml:9: table "items" has no option "colums"
  hint: did you mean "columns"?
t.toml:10: there is no sink "filez"
  hint: did you mean "files"?)");
}

TEST_F(ConfigFile, WhatIsNotBuiltIsRefusedAndNotIgnored) {
  EXPECT_TRUE(refuses(source() + table("items", "redo"), "t.toml:5: capture cannot be \"redo\""));
  EXPECT_TRUE(refuses(source() + table() + "filter = \"id > 1\"", "has no option \"filter\""));
  EXPECT_TRUE(refuses(source("oracle://u@localhost/d") + table(), "no kind that is supported"));
  EXPECT_TRUE(refuses(source("jsonl:events") + table(), "no kind that is supported"));
  EXPECT_TRUE(
      refuses(source("postgresql:///d") + table("items", "wal") + "every = \"1s\"", "does not apply"));
}

TEST_F(ConfigFile, APasswordFromAVariableMayHoldAnyCharacter) {
  set_variable("TAILRACE_TEST_PASSWORD", "@/:%");
  set_variable("TAILRACE_TEST_HOST", "localhost");
  EXPECT_EQ(load(source("postgresql://u:${TAILRACE_TEST_PASSWORD}@${TAILRACE_TEST_HOST}/d") + table())
                .sources.at(0)
                .url,
            "postgresql://u:%40%2f%3a%25@localhost/d");
}

TEST_F(ConfigFile, AnUnsetVariableMattersOnlyIfSecretsAreRead) {
  const std::string text = source("${TAILRACE_TEST_UNSET}") + table();
  EXPECT_TRUE(refuses(text, "t.toml:2: source \"shop\": the variable TAILRACE_TEST_UNSET is not set"));
  EXPECT_EQ(load(text, Secrets::kSkip).sources.at(0).url, "");
}

TEST_F(ConfigFile, APasswordFileLosesOnlyItsLineEnd) {
  folder.write("password", " s3cret \r\n");
  EXPECT_EQ(
      load(source("postgresql:///d") + "password_file = \"password\"\n" + table()).sources.at(0).password,
      " s3cret ");
}

TEST_F(ConfigFile, NoMessageQuotesAPassword) {
  for (const std::string& start :
       {source("postgress://u:s3cret@localhost/d"), source("postgresql://u:a@s3cret@localhost/d"),
        source("postgresql://u:a/s3cret@localhost/d"), source("postgresql://u:${s3cret@localhost/d"),
        source("postgresql://u:s3cret\\q@localhost/d"), source("postgresql://u:a\"s3cret@localhost/d"),
        source("postgresql:///d") + "password = \"s3cret\"\n",
        source("postgresql:///d") + "url = \"postgresql://u:s3cret@localhost/d\"\n"}) {
    const std::string told = problems(start + table());
    EXPECT_TRUE(told.starts_with("t.toml:")) << start << told;
    EXPECT_EQ(told.find("s3cret"), std::string::npos) << told;
  }
}

TEST_F(ConfigFile, ATablesOwnEntryOverridesItsWildcard) {
  const config::Config config = load(source() + "[[tables]]\nname = \"items\"\nevery = \"1s\"\n" +
                                     table("*") + "every = \"1h\"\nskip = [\"tmp_*\"]\n");
  const auto choice = [&](const TableName& name, bool in_default_space) -> std::string {
    const std::optional<config::Options> options = config.table_options("shop", name, in_default_space);
    return options ? options->text("capture") + " " + options->text("every") : "not selected";
  };
  EXPECT_EQ(choice({"public", "items"}, true), "compare 1s");
  EXPECT_EQ(choice({"public", "orders"}, true), "compare 1h");
  EXPECT_EQ(choice({"public", "tmp_1"}, true), "not selected");
  EXPECT_EQ(choice({"audit", "items"}, false), "not selected");
}

TEST_F(ConfigFile, EntriesMayNotCompeteForATable) {
  EXPECT_TRUE(refuses(source() + table() + table(), "t.toml:7: \"items\" is already listed at"));
  const config::Config config = load(source() + table("it*") + table("*ms"));
  EXPECT_TRUE(config.table_options("shop", {.table = "forms"}, true).has_value());
  EXPECT_TRUE(fails(Fault::kConfig, "t.toml:7: table items is also selected at",
                    [&] { return config.table_options("shop", {.table = "items"}, true); }));
}

TEST_F(ConfigFile, HugeOrDeepFilesAreRefusedWithoutACrash) {
  std::string dotted;
  while (dotted.size() < 100'000) dotted += "a.";
  EXPECT_TRUE(refuses(std::string(std::size_t{2} << 20U, '#'), "is larger than"));
  EXPECT_TRUE(refuses(dotted + "a = 1", "t.toml:1: more than 200 dots"));
  EXPECT_TRUE(refuses("a = " + std::string(20, '[') + std::string(20, ']'), "nested more than"));
  EXPECT_TRUE(refuses("a = " + std::string(100'000, '['), "t.toml:1: "));
}

TEST(ConfigValues, VariablesHaveDefaultsAndAnEscapeAndExpandOnce) {
  set_variable("TAILRACE_TEST_SET", "${A}");
  set_variable("TAILRACE_TEST_EMPTY", "");
  EXPECT_EQ(config::expand_variables(
                "${TAILRACE_TEST_SET:-a} ${TAILRACE_TEST_EMPTY:-b} ${TAILRACE_TEST_UNSET:-c} $${D} $E"),
            "${A} b c ${D} $E");
}

double amount(OptionType type, const std::string& text) {
  return config::parse_setting({"option", type}, text).number;
}

TEST(ConfigValues, AmountsAddUpTheirUnits) {
  EXPECT_EQ(amount(OptionType::kDuration, "1h30m"), 5'400'000);
  EXPECT_EQ(amount(OptionType::kDuration, "1.5 Seconds 5ms"), 1505);
  EXPECT_EQ(amount(OptionType::kDuration, "never"), static_cast<double>(kForever.count()));
  EXPECT_EQ(amount(OptionType::kSize, "50GB"), 50e9);
  EXPECT_EQ(amount(OptionType::kSize, "2 MiB"), 2'097'152);
  EXPECT_EQ(amount(OptionType::kShare, "50%"), 0.5);
}

TEST(ConfigValues, AmountsNeedAKnownUnitAndASaneSize) {
  for (const char* bad : {"5", "-1s", "s", "1h30", "1.2.3s", "5GB", "99999999w", " "}) {
    EXPECT_TRUE(fails(Fault::kConfig, "not a duration", [&] { return amount(OptionType::kDuration, bad); }))
        << bad;
  }
  EXPECT_TRUE(fails(Fault::kConfig, "not a size", [] { return amount(OptionType::kSize, "99999999TB"); }));
  EXPECT_TRUE(fails(Fault::kConfig, "not a share", [] { return amount(OptionType::kShare, "101%"); }));
}

TEST(ConfigValues, OnlyTheStarIsSpecialInAWildcard) {
  EXPECT_TRUE(config::matches("a?[b]\\*", "a?[b]\\ and more"));
  EXPECT_FALSE(config::matches("a?", "ab"));
  EXPECT_FALSE(config::matches("[ab]*", "a"));
}

TEST(ConfigValues, EverySchemaIncludesNone) {
  EXPECT_TRUE(config::TableEntry{.name = "*.*"}.names({.table = "orders"}, true));
  EXPECT_FALSE(config::TableEntry{.name = "sales.*"}.names({.table = "orders"}, true));
}

TEST(ConfigValues, OnlyThePatternsOwnDotNamesATargetsSchema) {
  const TableName name{"public", "a.b"};
  EXPECT_EQ(config::fill_target("{source}.{schema}_{table}", "shop", name, true),
            (TableName{"shop", "public_a.b"}));
  EXPECT_EQ(config::fill_target("{table}", "shop", name, true), (TableName{"", "a.b"}));
  EXPECT_TRUE(fails(Fault::kConfig, "did you mean \"{table}\"?",
                    [&] { return config::fill_target("{tabel}", "shop", name, true); }));
}

}  // namespace
}  // namespace tailrace::test
