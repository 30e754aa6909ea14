#include <fmt/core.h>
#include <gtest/gtest.h>

#include "db/database.h"

namespace tailrace::db {
namespace {

class TopDialect final : public Dialect {
 public:
  TopDialect() : Dialect({.engine = "archive"}) {}

 private:
  [[nodiscard]] std::string with_limit(const std::string& select, std::uint64_t rows) const override {
    return fmt::format("SELECT TOP {}{}", rows, select.substr(select.find(' ')));
  }
};

// The least that an engine must implement. A query returns its own text.
class ReadOnlyDatabase final : public Database {
 public:
  TextRows query(const std::string& sql) override { return {{sql}}; }
  [[nodiscard]] const Dialect& dialect() const override { return dialect_; }
  std::vector<ListedTable> list_tables() override { return {}; }
  std::vector<TableInfo> describe(const std::vector<TableName>& /*names*/) override { return {}; }
  std::string identify(const TableName& name) override { return name.text(); }
  std::unique_ptr<Activity> activity() override { return nullptr; }
  std::unique_ptr<TableReader> reader(const TableInfo& /*table*/, const Schema& /*schema*/) override {
    return nullptr;
  }

 private:
  TopDialect dialect_;
};

std::string refusal_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    EXPECT_EQ(error.fault(), Fault::kConfig);
    return error.what();
  }
  return "no error";
}

TEST(Roles, AskingForAMissingRoleSaysWhatTheEngineCannotDo) {
  ReadOnlyDatabase database;
  EXPECT_EQ(refusal_of([&] { std::ignore = database.writing(); }), "Tailrace cannot write through archive");
  EXPECT_EQ(refusal_of([&] { database.execute("DELETE FROM t"); }), "Tailrace cannot write through archive");
  EXPECT_EQ(refusal_of([&] { database.begin(); }), "Tailrace cannot write through archive");
  EXPECT_EQ(refusal_of([&] { std::ignore = database.ddl(); }),
            "Tailrace cannot create or alter tables through archive");
  EXPECT_EQ(refusal_of([&] { std::ignore = database.triggering(); }),
            "Tailrace cannot install triggers through archive");
}

TEST(Roles, TheRegistryListsAnEngineOnlyForTheRolesOfItsClass) {
  const std::vector<std::string_view> ours = engine_names();
  engines().push_back({.spec = {.name = "archive"}, .roles = Roles::of<ReadOnlyDatabase>()});
  EXPECT_EQ(engine_names().back(), "archive");
  for (const auto role : {&Roles::writing, &Roles::ddl, &Roles::triggering})
    EXPECT_EQ(engine_names(role), ours);
  engines().pop_back();
}

TEST(Dialects, TheDialectSpellsTheLimit) {
  ReadOnlyDatabase database;
  EXPECT_EQ(database.query_first(0, "SELECT a FROM t"), TextRows{{"SELECT TOP 0 a FROM t"}});
  EXPECT_EQ(database.query_first(kAllRows, "SELECT a FROM t"), TextRows{{"SELECT a FROM t"}});
}

TEST(Dialects, ANewDialectBorrowsNoOtherEnginesSyntax) {
  const TopDialect dialect;
  EXPECT_EQ(refusal_of([&] { std::ignore = dialect.bytewise("a"); }),
            "Tailrace cannot compare text exactly in the SQL of archive");
  EXPECT_EQ(refusal_of([&] { std::ignore = dialect.column_type(standard_type(Kind::kInt)); }),
            "Tailrace cannot declare a column in the SQL of archive");
  EXPECT_TRUE(dialect.pushdown().exact_kinds.empty());
}

TEST(Dialects, EachSpellsValuesForItsOwnEngine) {
  const auto spelt = [](const Value& value) {
    std::vector<std::string> all;
    for (const char* const name : {"postgresql", "mariadb", "sqlite"})
      all.push_back(dialect_named(name).literal(value));
    return all;
  };
  using Texts = std::vector<std::string>;
  EXPECT_EQ(spelt(Value::of(Kind::kDecimal, "-1.50")), (Texts{"(-1.50)", "(-1.50)", "'-1.50'"}));
  EXPECT_EQ(spelt(Value::of(Kind::kBytes, "a")), (Texts{R"('\x61')", "x'61'", "x'61'"}));
  EXPECT_EQ(spelt(Value::text("\r")), (Texts{"'\r'", "_utf8mb4 x'0d'", "CAST(x'0d' AS TEXT)"}));

  const Value nan = Value::of(Kind::kDecimal, "NaN");
  EXPECT_EQ(dialect_named("postgresql").typed_literal(nan, standard_type(Kind::kDecimal, 5, 2)),
            "CAST('NaN' AS numeric)");
  EXPECT_THROW(std::ignore = dialect_named("mysql").literal(nan), Error);
  EXPECT_THROW(std::ignore = dialect_named("sqlite").literal(nan), Error);
}

}  // namespace
}  // namespace tailrace::db
