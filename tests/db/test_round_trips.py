"""Random values of every type, written into each engine, are read back the same from each other one.

TAILRACE_SEED chooses other values.
"""

import itertools
import json
import math
import os
import random
import re
import struct
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

import pytest

from tests.harness import ENGINES
from tools.mysql import FLAVOURS

SEED = int(os.environ.get("TAILRACE_SEED", "1"))
ROWS = 60
LOGS = {"postgres": "wal", "mariadb": "binlog", "mysql": "binlog", "sqlite": "trigger"}
NO_MYSQL, NO_POSTGRES = ("postgres", "sqlite"), ("mariadb", "mysql", "sqlite")


@dataclass
class Column:
    """Values are as a driver takes them. `plain` gives one form for those and for what engines return."""

    kind: str
    draw: Callable
    edges: list
    plain: Callable = str
    postgres: str = "{}::text"  # What to select there.
    mysql: str = "CAST({} AS CHAR)"
    rare: dict = field(default_factory=dict)  # More edges, by the targets that can hold them.

    def edges_for(self, target):
        return [
            None,
            *self.edges,
            *(each for targets, more in self.rare.items() if target in targets for each in more),
        ]


def integers(kind, low, high, **more):
    def draw(dice):
        return max(low, dice.randint(low, high) >> dice.randrange(high.bit_length()))

    return Column(kind, draw, [low, high, 0, min(high, 2**53 + 1)], int, **more)


def signed(kind, bits):
    return integers(kind, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def floats(kind, code, rare=()):
    def of_bits(bits):
        return struct.unpack(code, bits.to_bytes(size, "little"))[0]

    def draw(dice):
        real = of_bits(dice.getrandbits(8 * size)) if dice.random() < 0.7 else dice.randint(-9999, 9999) / 100
        return struct.unpack(code, struct.pack(code, real))[0] if math.isfinite(real) else 1.0

    size = struct.calcsize(code)
    fraction = 23 if size == 4 else 52
    largest = of_bits(2 ** (8 * size - 1) - 2**fraction - 1)
    edges = [0.0, of_bits(1), of_bits(2**fraction), largest, -largest, 2.0**63, -(2.0**63)]
    return Column(
        kind,
        draw,
        edges,
        lambda real: repr(float(real)),
        "{}::float8",
        "CAST({} AS DOUBLE)",
        {NO_MYSQL: rare},
    )


def decimal_text(number):
    return format(Decimal(number), "f")


def spell_decimal(digits, scale):
    return decimal_text(f"{digits}e{-scale}")


def draw_digits(dice, most):
    digits = "".join(dice.choices(dice.choice(["0123456789", "0001", "09"]), k=dice.randint(1, most)))
    return dice.choice([1, -1]) * int(digits)


def decimals(kind, precision, scale, **more):
    edges = [spell_decimal(digits, scale) for digits in (0, 1, -1, 10**precision - 1, 1 - 10**precision)]
    return Column(
        f"{kind}({precision}, {scale})",
        lambda dice: spell_decimal(draw_digits(dice, precision), scale),
        edges,
        decimal_text,
        **more,
    )


LETTERS = "aZ09 '\"`\\%_?;,{}\t\n\r\x01\x1a\x7f\x80éßı\u0301\u2028\ufeff\ufffd\uffff中𝄞\U0010ffff"


def draw_text(dice, most, letters=LETTERS):
    return "".join(dice.choices(letters, k=min(most, dice.choice([1, 3, 10, 40, 300, most]))))


def texts(kind, most, stored=str, letters=LETTERS, has_zero=True):
    """`stored` is what the column itself does to a text."""
    edges = ["", " ", "NULL", "\\N", "\\.", "1e3", "007", "a ", letters[-1] * most]
    return Column(
        kind,
        lambda dice: stored(draw_text(dice, most, letters)),
        [stored(each[:most]) for each in edges],
        postgres="{}",
        mysql="{}",
        rare={NO_POSTGRES: ["\0", "a\0b"] if has_zero else []},
    )


def binaries(kind, most, stored=bytes):
    def draw(dice):
        return stored(dice.randbytes(min(most, dice.choice([1, 3, 40, 300, most]))))

    edges = [b"", b"\0", b" ", b"\\x00", b"\xc3'\\", bytes(range(256))]
    return Column(kind, draw, [stored(each[:most]) for each in edges], bytes, "{}", "{}")


def draw_date(dice, first=1, last=9999):
    return date.fromordinal(
        dice.randint(date(first, 1, 2).toordinal(), date(last, 12, 31).toordinal())
    ).isoformat()


def draw_clock(dice, digits, hours=23):
    fraction = f".{dice.randrange(10**digits):0{digits}}" if digits else ""
    return f"{dice.randint(0, hours):02}:{dice.randrange(60):02}:{dice.randrange(60):02}{fraction}"


def moment_text(text):
    """Without the mark of UTC, and without zeros at the end of a fraction."""
    return re.sub(r"\.\d+", lambda found: found[0].rstrip("0").rstrip("."), re.sub(r"Z|\+00", "", text))


def dates(rare):
    edges = ["0001-01-01", "1582-10-10", "1969-12-31", "1999-12-31", "2000-02-29", "9999-12-31"]
    return Column("date", draw_date, edges, rare=rare)


def moments(kind, digits, first=1, last=9999, **more):
    nines = "." + "9" * digits if digits else ""
    edges = [f"{first:04}-01-01 00:00:01", f"{last}-12-31 23:59:59{nines}", f"1999-12-31 23:59:59{nines}"]
    return Column(
        kind,
        lambda dice: f"{draw_date(dice, first, last)} {draw_clock(dice, digits)}",
        edges,
        moment_text,
        **more,
    )


def durations(digits):
    def draw(dice):
        clock = draw_clock(dice, digits, dice.choice([0, 23, 837]))
        return dice.choice(["", "-"]) + clock if clock.strip("0:.") else clock

    return Column(f"time({digits})", draw, ["-838:59:59", "838:59:59", "00:00:00", "24:00:00"], moment_text)


def draw_document(dice, depth=3):
    if depth == 0 or dice.random() < 0.4:
        number = dice.randint(-(2**63), 2**63) >> dice.randrange(64)
        return dice.choice([None, True, False, number, dice.randint(1, 10**9) / 100, draw_text(dice, 20)])
    parts = [draw_document(dice, depth - 1) for _ in range(dice.randrange(4))]
    return parts if dice.random() < 0.5 else {draw_text(dice, 5): part for part in parts}


def documents(kind, keeps_spelling):
    return Column(
        kind,
        lambda dice: json.dumps(
            draw_document(dice), ensure_ascii=dice.random() < 0.5, indent=dice.choice([None, 1])
        ),
        ["null", '""', "[]", "{}", "18446744073709551615"],
        str if keeps_spelling else lambda text: json.dumps(json.loads(text), sort_keys=True),
    )


def uuids():
    edges = [str(uuid.UUID(int=0)), str(uuid.UUID(int=2**128 - 1))]
    return Column(
        "uuid", lambda dice: str(uuid.UUID(int=dice.getrandbits(128), version=dice.choice([1, 4]))), edges
    )


def one_of(kind, values):
    return Column(kind, lambda dice: dice.choice(values), values)


def postgres_columns():
    specials = [math.nan, math.inf, -math.inf]
    endless = ["infinity", "-infinity"]
    far = {NO_MYSQL: [*endless, "4713-01-01 00:00:00.5 BC", "294276-12-31 23:59:59.999999"]}
    return [
        Column("boolean", lambda dice: dice.randrange(2), [0, 1], int, "{}::int"),
        *(signed(kind, bits) for kind, bits in {"smallint": 16, "integer": 32, "bigint": 64}.items()),
        floats("real", "f", specials),
        floats("double precision", "d", specials),
        *(
            decimals("numeric", *sizes, rare={NO_MYSQL: ["NaN"]})
            for sizes in [(1, 1), (19, 4), (65, 30), (200, 77)]
        ),
        Column(
            "numeric",
            lambda dice: spell_decimal(draw_digits(dice, 90), dice.randint(-40, 90)),
            ["0.000", "NaN", "-Infinity", spell_decimal(1, -3000), spell_decimal(-1, 3000)],
            decimal_text,
        ),
        texts("text", 6000, has_zero=False),
        texts("varchar(12)", 12, has_zero=False),
        texts("char(5)", 5, lambda text: text.ljust(5), has_zero=False),
        binaries("bytea", 9000),
        dates({NO_MYSQL: [*endless, "4713-01-01 BC", "0001-12-31 BC", "5874897-12-31"]}),
        Column("time", lambda dice: draw_clock(dice, 6), ["00:00:00", "24:00:00"], moment_text),
        moments("timestamp(0)", 0),
        moments("timestamp", 6, rare=far),
        moments("timestamptz", 6, rare=far),
        documents("json", keeps_spelling=True),
        documents("jsonb", keeps_spelling=False),
        uuids(),
    ]


def postgres_text_columns():
    """With any of these, the log sends every value as text."""
    return [
        Column(
            "bigint[]", lambda dice: f"{{{draw_digits(dice, 18)},NULL}}", ["{}", "{{1,2},{3,4}}", "[0:0]={1}"]
        ),
        one_of("text[]", ['{"a,b","","NULL",NULL}', '{"\\\\","\\"",é}']),
        one_of("interval", ["00:00:00", "-1 years -2 mons +3 days -04:05:06.000007"]),
        one_of("numrange", ["empty", "[1.50,)"]),
        one_of("timetz", ["24:00:00-15:59", "01:02:03.5+05:45"]),
        one_of("varbit", ["", "0010"]),
    ]


def mysql_columns(flavour):
    sizes = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}
    odd = {NO_POSTGRES: ["0000-00-00 00:00:00", "2023-02-31 23:59:59"]}
    return [
        *(signed(kind, bits) for kind, bits in sizes.items()),
        *(integers(f"{kind} unsigned", 0, 2**bits - 1) for kind, bits in sizes.items()),
        *(integers(f"bit({bits})", 0, 2**bits - 1, mysql="CAST({} AS UNSIGNED)") for bits in (1, 13, 63, 64)),
        Column("year", lambda dice: dice.randint(1901, 2155), [0, 1901, 2155], int),
        floats("float", "f"),
        floats("double", "d"),
        *(decimals("decimal", *sizes) for sizes in [(1, 1), (9, 0), (19, 4), (65, 0), (65, 30)]),
        texts("mediumtext", 6000),
        texts("varchar(70)", 70),
        texts("char(5)", 5, lambda text: text.rstrip(" ")),
        texts("varchar(20) CHARACTER SET latin1", 20, letters="a '\\\x81éÿ€"),
        texts("varchar(20) CHARACTER SET utf16", 20),
        one_of("enum('2', '1', 'it''s', 'é', '')", ["2", "1", "it's", "é", ""]),
        one_of("set('z', 'a', '1')", ["", "z", "1", "z,a,1"]),
        binaries("blob", 9000),
        binaries("varbinary(300)", 300),
        binaries("binary(5)", 5, lambda given: given.ljust(5, b"\0")),
        dates({NO_POSTGRES: ["0000-00-00", "0000-01-01", "2023-00-07", "2023-02-31"]}),
        *(durations(digits) for digits in (0, 1, 4, 6)),
        *(moments(f"datetime({digits})", digits, rare=odd) for digits in (0, 3, 6)),
        *(moments(f"timestamp({digits}) NULL", digits, 1970, 2037) for digits in (0, 5)),
        documents("json", keeps_spelling=flavour == "mariadb"),
        *(
            [uuids(), one_of("inet6", ["::", "2001:db8::1", "::ffff:192.0.2.1"])]
            if flavour == "mariadb"
            else []
        ),
    ]


def sqlite_columns():
    return [
        Column("boolean", lambda dice: dice.randrange(2), [0, 1], int, "{}::int"),
        signed("integer", 64),
        floats("real", "d", [math.inf, -math.inf]),
        Column(
            "numeric",
            lambda dice: float(spell_decimal(draw_digits(dice, 15), dice.randint(0, 30))),
            [2**63 - 1, -(2**63), 0.1 + 0.2, 1e34],
            lambda number: Decimal(str(number)),
        ),
        texts("text", 6000),
        texts("varchar(2)", 40),
        binaries("blob", 9000),
        Column("datetime", lambda dice: f"{draw_date(dice)}T{draw_clock(dice, 3)}+02:00", ["yesterday"]),
    ]


def columns_of(source):
    if source in FLAVOURS:
        return mysql_columns(source)
    if source == "sqlite":
        return sqlite_columns()
    return postgres_columns() + (postgres_text_columns() if source == "postgres as text" else [])


class Table:
    """The table t in the source, and what it must hold."""

    def __init__(self, run, columns, dice):
        self.run, self.columns, self.dice, self.rows = run, columns, dice, {}
        self.mark = "?" if run.source.is_sqlite else "%s"
        kinds = ", ".join(f"c{at} {column.kind}" for at, column in enumerate(columns))
        run.source(f"CREATE TABLE t (id int PRIMARY KEY, {kinds})")

    def draw_rows(self):
        """Every edge is among them."""
        drawn = []
        for column in self.columns:
            values = column.edges_for(self.run.target.engine)
            values += [column.draw(self.dice) for _ in range(ROWS - len(values))]
            drawn.append(self.dice.sample(values, ROWS))
        return map(list, zip(*drawn, strict=True))

    def execute(self, statement, values):
        if self.run.source.engine == "postgres":  # It then reads each as the type of its column.
            values = [str(each) if isinstance(each, int | float) else each for each in values]
        self.run.source.connection.cursor().execute(statement, values)

    def insert(self, first):
        for key, row in enumerate(self.draw_rows(), first):
            self.rows[key] = row
            self.execute(f"INSERT INTO t VALUES ({key}{f', {self.mark}' * len(row)})", row)

    def update(self):
        """Some columns of each row stay, so a log may leave them out."""
        for key, row in enumerate(self.draw_rows()):
            changed = [at for at in range(len(row)) if at == key % len(row) or self.dice.random() < 0.5]
            settings = ", ".join(f"c{at} = {self.mark}" for at in changed)
            self.execute(f"UPDATE t SET {settings} WHERE id = {key}", [row[at] for at in changed])
            for at in changed:
                self.rows[key][at] = row[at]

    def differences(self, database):
        """Each is the key, the source's type, the value that was written, and the one that is read."""
        forms = [
            "{}" if database.is_sqlite else each.mysql if database.is_mysql else each.postgres
            for each in self.columns
        ]
        selected = ", ".join(form.format(f"c{at}") for at, form in enumerate(forms))
        found = {key: row for key, *row in database(f"SELECT id, {selected} FROM t")}
        assert found.keys() == self.rows.keys()
        return [
            (key, column.kind, written, read)
            for key, row in self.rows.items()
            for column, written, read in zip(self.columns, row, found[key], strict=True)
            if (written is None) != (read is None)
            or (read is not None and column.plain(written) != column.plain(read))
        ]

    def assert_held(self):
        assert self.differences(self.run.source) == [], f"the source changed them itself; seed {SEED}"
        assert self.differences(self.run.target) == [], f"seed {SEED}"


@pytest.mark.parametrize(
    ("source", "target"), list(itertools.product([*ENGINES, "postgres as text"], ENGINES))
)
def test_values_arrive_as_they_were_written_by_scan_and_by_log(pipeline, source, target):
    engine = source.split()[0]
    run = pipeline(LOGS[engine], source=engine, target=target)
    for each in (run.source, run.target):
        if each.engine == "postgres":
            each("SET timezone = 'UTC'", "SET intervalstyle = postgres")
        elif each.is_mysql:
            each("SET sql_mode = 'STRICT_ALL_TABLES,ALLOW_INVALID_DATES'")
    table = Table(run, columns_of(source), random.Random(f"{SEED} {source} {target}"))

    table.insert(0)
    assert run.sync() == {"new": ROWS}
    table.assert_held()

    table.insert(ROWS)
    table.update()
    assert run.sync()["new"] == ROWS
    assert not any(event["scan"] for event in run.events()[ROWS:])
    table.assert_held()

    run.run("verify")
    assert run.configure({"name": "t", "capture": "compare"}).sync() == {"identical": 2 * ROWS}
