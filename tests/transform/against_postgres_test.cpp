// Random expressions must give what PostgreSQL gives, to the digit. TAILRACE_EXPRESSIONS says how many to
// try.

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "base/text.h"
#include "db/database.h"
#include "tests/support/expressions.h"
#include "tests/support/postgres.h"

namespace tailrace::test {
namespace {

// $ and a letter stand for an expression: Integer, Numeric, Float, Text, Boolean, Date, timeStamp, Zoned.
class RandomExpressions {
 public:
  // NOLINTNEXTLINE(misc-no-recursion): bounded by `depth`.
  std::string make(char kind, int depth) {
    const std::vector<std::string_view> choices =
        split((depth == 0 || dice_() % 8 == 0 ? leaves_ : forms_).at(kind), ';');
    const std::string_view form = choices[dice_() % choices.size()];
    std::string text = "(";
    for (std::size_t at = 0; at < form.size(); ++at) {
      const bool is_hole = form[at] == '$' && std::isupper(form[at + 1]) != 0;
      text += is_hole ? make(form[++at], depth - 1) : std::string(1, form[at]);
    }
    return text + ")";
  }

 private:
  std::mt19937 dice_{7};  // NOLINT(cert-msc51-cpp): the same in every run.
  const std::map<char, std::string_view> leaves_ = {
      {'I', "i;j;0::bigint;3::bigint;-2::bigint;1000::bigint"},
      {'N', "n;m;p;0.5;-12.340;1e3::numeric;0.0001"},
      {'F', "f;0.1::float"},
      {'T', "s;t;''::text;'a'::text;'ö b'::text"},
      {'B', "b;i < j;s = t"},
      {'D', "d;date '2024-02-29'"},
      {'S', "ts;timestamp '2026-03-29 02:30';timestamp '2026-10-25 02:30:00.25'"},
      {'Z', "tz"}};
  const std::map<char, std::string_view> forms_ = {
      {'I',
       "$I + $I;$I - $I;$I % 1000 * $I;$I / nullif($I, 0);$I % nullif($I, 0);-$I;abs($I);2 + $I * 3 - "
       "-1;length($T)::bigint;"
       "octet_length($T)::bigint;strpos($T, $T)::bigint;position($T in $T)::bigint;($D - "
       "$D)::bigint;coalesce($I, $I);greatest($I, $I, $I);"
       "case when $B then $I when $B then $I end;case $T when $T then $I else $I end;($N % "
       "1e9)::bigint;$B::int::bigint;"
       "extract(year from $D)::bigint;extract(week from $S)::bigint;extract(isoyear from "
       "$D)::bigint;extract(dow from $Z)::bigint;"
       "extract(doy from $S)::bigint;extract(quarter from $D)::bigint;extract(minute from "
       "$S)::bigint;extract(microseconds from $Z)::bigint;"
       "floor(extract(epoch from $Z))::bigint;sign($N)::bigint;$I::text::bigint"},
      {'N',
       "$N + $N;$N - $I;$N * $N;$N / nullif($N, 0);$I / nullif($N, 0);$N % nullif($N, "
       "0);-$N;abs($N);round($N);round($N, 3);"
       "round($N, -2);trunc($N, 1);floor($N);ceil($N);least($N, $I);coalesce($N, $I);($N % "
       "1e9)::numeric(14,4);$N::text::numeric"},
      {'F', "$F + $F;$F * $I;$F - $N;$F / nullif($F, 0);abs($F);sqrt(abs($F));round($F);floor($F);$N::float"},
      {'T',
       "$T || $T;$T || $I;$N || $T;concat($T, $I, $D);concat_ws($T, $T, $N, "
       "$T);upper($T);lower($T);initcap($T);trim($T);"
       "trim(both $T from $T);ltrim($T, $T);trim(trailing $T from $T);substring($T from ($I % 6)::int for "
       "3);substr($T, ($I % 6)::int);"
       "left($T, ($I % 6)::int);right($T, ($I % 6)::int);lpad($T, ($I % 12)::int, $T);rpad($T, "
       "7);replace($T, $T, $T);translate($T, $T, $T);"
       "split_part($T, $T, 2);split_part($T, ' ', -1);reverse($T);nullif($T, $T);greatest($T, "
       "$T);$T::varchar(3)::text;$B::text;$S::text;$Z::text;"
       "regexp_replace($T, '[aö]+', '<>');regexp_replace($T, '(.)(b)', '\\2\\1', 'gi');regexp_replace($T, "
       "'b*', '-', 'g');"
       "to_char($S, 'YYYY-MM-DD HH24:MI:SS.US');to_char($Z, 'Dy FMDD mon YY, HH12 AM MS OF');to_char($D, "
       "'FMMonth DDD \"Q\"Q');"
       "js ->> 'a';js -> 'b' ->> ($I % 3)::int;(js -> 'b')::text"},
      {'B',
       "$B and $B;$B or $B;not $B;$B or $B and not $B;$B is true;$B is not false;$T is null;$I < $N;$N >= "
       "$N;$N = $N;$F > $N;$T <= $T;$T <> $T;"
       "$D < $S;$S >= $Z;$D = '2024-02-29';$B = $B;$N is distinct from $I;$I between $I and $N;$T not "
       "between $T and $T;$I in ($I, $I, 3);"
       "$T not in ($T, 'a');$T like '%a_%';$T like $T || '%';$T not ilike '%Ö%b';$T like '%!%%' escape "
       "'!';$T ~ '^[a-z]+ ';$T !~* 'B$';starts_with($T, $T)"},
      {'D',
       "$D + ($I % 9999)::int;$D - 30;$S::date;$Z::date;make_date(2000 + ($I % 99)::int, 2, "
       "28);to_date(to_char($D, 'MMDDYYYY'), 'mmddyyyy');"
       "least($D, $D);$D::text::date"},
      {'S',
       "$S + interval '1 month';$S - interval '1 year 3 days 90 minutes';$D + interval '13 months';$D + "
       "$S::time;date_trunc('week', $S);"
       "date_trunc('quarter', $S);date_trunc('hour', $S);$Z at time zone 'Europe/Berlin';$Z at time zone "
       "'Australia/Lord_Howe';coalesce($S, $D);"
       "make_timestamp(1999, 12, 31, 23, abs($I % 60)::int, 1.5)"},
      {'Z',
       "$S at time zone 'Europe/Berlin';$S at time zone 'America/New_York';$Z + interval '36 "
       "hours';date_trunc('day', $Z);$S::timestamptz;to_timestamp($I % 1000000000)"}};
};

constexpr const char* kSampleRows = R"(
  CREATE TABLE sample (id int, i bigint, j bigint, n numeric, m numeric(12,3), p numeric, f float, s text, t text, b boolean, d date,
                       ts timestamp, tz timestamptz, js json);
  INSERT INTO sample VALUES
    (1, 1, 2, 1.50, 2, 9999.9999, 0.5, 'abc', 'b', true, '2026-01-31', '2026-12-31 23:59:59.999999', '2026-03-29 01:00Z', '{"a": "x\u00e9", "b": [1.50, {"c": 1}]}'),
    (2, -7, 0, -0.005, -999.995, 10000, -2.5, ' Öl ab 5% ', 'Ö', false, '2000-01-01', '1969-07-20 20:17:40.5', '1999-12-31 23:30Z', '{"a": 1, "a": null, "b": {}}'),
    (3, 123456789, -3, 123456789012345678901234.5, 0, 0.00000001234, 1e10, 'größe ☃ bb', ' ', null, '2021-01-03', '2024-02-29 12:00', '2026-10-25 00:30Z', '[1]'),
    (4, null, 5, 0, null, -1, null, '', null, true, null, '2026-11-01 01:30', null, null),
    (5, 4, null, null, 0.5, 7, 3, null, 'a', false, '1999-12-31', null, '2038-01-19 03:14:08Z', '{"b": ["a", null, true]}'))";

TEST(Expressions, RandomOnesGiveWhatPostgresGives) {
  config::Endpoint endpoint = new_postgres_database();
  db::connect(endpoint, db::Purpose::kTarget, {})
      ->execute("CREATE DATABASE by_code_points TEMPLATE template0 LOCALE 'C.utf8'");
  endpoint.url = endpoint.url.substr(0, endpoint.url.rfind('/') + 1) + "by_code_points";
  const std::unique_ptr<db::Database> postgres = db::connect(endpoint, db::Purpose::kTarget, {});
  postgres->execute(kSampleRows);
  postgres->execute("SET timezone = 'UTC'; SET jit = off");
  const db::TableInfo table = postgres->describe({{.table = "sample"}}).at(0);
  std::vector<std::string> rows;
  postgres->reader(table, table.schema_of(table.column_names()))
      ->read_where("ORDER BY id", [&](std::string_view row) { return !rows.emplace_back(row).empty(); });

  RandomExpressions random;
  int wrong = 0;
  for (int number = 0;
       number < parse_number<int>(variable("TAILRACE_EXPRESSIONS")).value_or(3000) && wrong < 10; ++number) {
    const char kind = std::string_view("INNFTTTBBDSZ")[static_cast<std::size_t>(number % 12)];
    const std::string text = random.make(kind, 1 + (number / 12 % 4));
    const Compiled ours(text, table);
    const db::TextRows theirs =
        postgres->query("SELECT coalesce(" + text + "::text, 'NULL') FROM sample ORDER BY id");
    for (std::size_t at = 0; at < rows.size(); ++at) {
      const std::string found = ours.result(rows[at]);
      // A float is spelt with an exponent from another size on.
      if (found == theirs[at][0] || (kind == 'F' && parse_number<double>(found) &&
                                     parse_number<double>(found) == parse_number<double>(theirs[at][0])))
        continue;
      ADD_FAILURE() << text << " gives " << found << " for row " << at + 1 << ", and not " << theirs[at][0];
      ++wrong;
      break;
    }
  }
}

}  // namespace
}  // namespace tailrace::test
