#include "db/mysql/type_mapping.h"

#include <gtest/gtest.h>

#include "db/postgres/type_mapping.h"
#include "model/widening.h"

namespace tailrace::test {
namespace {

TEST(TypeMapping, GivesTheStructureOfPostgresTypes) {
  const Type prices = db::postgres::parse_type("numeric(10,-2)[]");
  EXPECT_EQ(std::tuple(prices.kind, prices.element, prices.family, prices.precision, prices.scale),
            std::tuple(Kind::kOther, Kind::kDecimal, TypeFamily::kDecimal, 10, -2));
  EXPECT_EQ(db::postgres::parse_type("timestamp(3) with time zone").precision, 3);
  EXPECT_EQ(db::postgres::parse_type("timestamptz").precision, 6);
  const Type code = db::postgres::make_type(Kind::kText, "country_code", "character(2)");
  EXPECT_EQ(std::tuple(code.is_user_defined, code.pads_on_reading(), code.length), std::tuple(true, true, 2));
}

TEST(TypeMapping, GivesTheStructureOfMysqlTypes) {
  const Type id = db::mysql::parse_type("bigint(20) unsigned zerofill");
  EXPECT_EQ(std::tuple(id.kind, id.width, id.is_unsigned, id.length),
            std::tuple(Kind::kUnsigned, 64, true, std::nullopt));
  const Type size = db::mysql::parse_type(R"(enum('a,b','it''s (x)','\\') COLLATE latin1_bin)");
  EXPECT_EQ(size.labels, (std::vector<std::string>{"a,b", "it's (x)", "\\"}));
  EXPECT_EQ(size.charset(), "latin1");
  EXPECT_FALSE(db::mysql::parse_type("char(2) COLLATE ascii_bin").pads_on_reading());
}

struct Widening {
  Type (*parse)(std::string_view);
  std::string_view wide;
  std::string_view narrow;
};

TEST(TypeMapping, TellsWhichTypeHoldsAllOfAnother) {
  const auto postgres = db::postgres::parse_type;
  const auto mysql = db::mysql::parse_type;
  for (const auto& [parse, wide, narrow] :
       std::vector<Widening>{{postgres, "bigint", "integer"},
                             {postgres, "numeric(11,0)", "integer"},
                             {postgres, "numeric(12,3)", "numeric(10,2)"},
                             {postgres, "text[]", "character varying(5)[]"},
                             {postgres, "json", "jsonb"},
                             {postgres, "timestamp without time zone", "timestamp(3) without time zone"},
                             {mysql, "int", "mediumint unsigned"},
                             {mysql, "datetime(6)", "datetime"},
                             {mysql, "longblob", "varbinary(9)"},
                             {mysql, "enum('a','b')", "enum('b')"},
                             {mysql, "varchar(5) COLLATE utf8mb4_bin", "varchar(5) COLLATE latin1_bin"}}) {
    EXPECT_TRUE(holds_all_of(parse(wide), parse(narrow))) << wide << " over " << narrow;
    EXPECT_FALSE(holds_all_of(parse(narrow), parse(wide))) << narrow << " over " << wide;
  }
  EXPECT_FALSE(holds_all_of(postgres("text"), postgres("integer[]")));
  EXPECT_FALSE(holds_all_of(mysql("bigint unsigned"), mysql("tinyint")));
  EXPECT_FALSE(holds_all_of(mysql("enum('a','b')"), mysql("enum('a,b')")));
}

}  // namespace
}  // namespace tailrace::test
