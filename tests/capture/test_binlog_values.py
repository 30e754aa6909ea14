"""A value is the same by log and by scan, for every column type and character set."""

import json
import random
import struct

import pytest

from tools.mysql import FLAVOURS

ROWS = 300


@pytest.fixture(params=FLAVOURS)
def flavour(request):
    return request.param


@pytest.fixture
def agree(pipeline, flavour):
    """Logs rows, then scans them. `columns` maps each type to its values, as SQL. Returns the logged rows."""

    def check(columns, *settings):
        definitions = ", ".join(f"c{n} {kind}" for n, kind in enumerate(columns))
        run = pipeline("binlog", f"CREATE TABLE t (id int PRIMARY KEY, {definitions})", source=flavour)
        # Files hold every value, so a difference can only come from capture.
        run.target.url = "jsonl:out"
        run.configure({"name": "t", "capture": "binlog"}).sync()
        count = max(map(len, columns.values()))
        rows = [
            [n, *(values[n] if n < len(values) else "NULL" for values in columns.values())]
            for n in range(count)
        ]
        run.source("SET sql_mode = 'ALLOW_INVALID_DATES'", *settings)
        run.source("INSERT INTO t VALUES " + ", ".join(f"({', '.join(map(str, row))})" for row in rows))
        assert run.sync() == {"new": count}
        logged = run.events()
        assert not any(event["scan"] for event in logged)
        counts = run.configure({"name": "t", "capture": "compare"}).sync()
        assert [
            (list(columns)[int(name[1:])], value, event["after"][name])
            for event in run.events()
            for name, value in event["before"].items()
            if value != event["after"][name]
        ] == []
        assert counts == {"identical": count}
        return [list(event["after"].values())[1:] for event in logged]

    return check


def test_what_events_show(agree):
    shown = {
        "tinyint": ("-128", -128),
        "int unsigned zerofill": ("4294967295", 2**32 - 1),
        "bigint unsigned": ("18446744073709551615", 2**64 - 1),
        "decimal(20, 10)": ("-0.5", "-0.5000000000"),
        "float": ("0.1", 0.1),
        "bit(9)": ("257", 257),
        "year": ("0", 0),
        "date": ("'2023-02-31'", "2023-02-31"),
        "time(1)": ("'-100:00:00.5'", "-100:00:00.500000"),
        "datetime": ("'0000-00-00'", "0000-00-00 00:00:00"),
        "timestamp(3) NULL": ("'1970-01-01 00:00:01.25'", "1970-01-01T00:00:01.250000Z"),
        "char(5)": ("' é '", " é"),
        "binary(3)": ("x'0100'", "\\x010000"),
        "text CHARACTER SET latin1": ("'€'", "€"),
        "enum('é', 'b') CHARACTER SET latin1": ("'é'", "é"),
        "set('a', 'b', 'c')": ("'c,a'", "a,c"),
    }
    assert agree({kind: [written] for kind, (written, _) in shown.items()}) == [
        [value for _, value in shown.values()]
    ]


def random_double(dice):
    if dice.random() < 0.5:
        return float(
            f"{dice.randint(-(10 ** dice.randint(1, 17)), 10 ** dice.randint(1, 17))}e{dice.randint(-35, 20)}"
        )
    return struct.unpack("d", struct.pack("Q", dice.getrandbits(64) & ~(1 << 52)))[0]


def random_decimal(dice, precision, scale):
    digits = str(dice.randrange(10 ** dice.randint(1, precision)) * 10 ** dice.choice([0, 0, 9]))[
        :precision
    ].zfill(scale + 1)
    return f"{dice.choice('+-')}{digits[: len(digits) - scale]}.{digits[len(digits) - scale :]}0"


def test_numbers(agree):
    dice, columns = random.Random(1), {}
    for kind, bits in {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}.items():
        values = [0, 2**bits - 1, 2 ** (bits - 1), *(dice.getrandbits(bits) for _ in range(ROWS))]
        columns |= {kind: [each - 2 ** (bits - 1) for each in values], f"{kind} unsigned": values}
    for bits in (1, 7, 8, 9, 33, 63, 64):
        columns[f"bit({bits})"] = [2**bits - 1, *(dice.getrandbits(bits) for _ in range(ROWS))]
    for precision, scale in [
        (1, 0),
        (1, 1),
        (9, 0),
        (9, 9),
        (18, 9),
        (65, 0),
        (65, 30),
        (30, 30),
        *((n + 12, n) for n in range(1, 11)),
    ]:
        columns[f"decimal({precision}, {scale})"] = [
            0,
            *(random_decimal(dice, precision, scale) for _ in range(ROWS)),
        ]
    columns["decimal(8, 2) zerofill"] = [0, 1.5]
    for kind in ("float", "double", "float(7, 2)", "double(20, 5)"):
        columns[kind] = ["-0e0", *(f"{random_double(dice):.17e}" for _ in range(ROWS))]
    agree(columns)


def test_dates_and_times(agree):
    dice = random.Random(2)

    def clock(hours):
        return (
            f"{dice.randint(0, hours)}:{dice.randrange(60)}:{dice.randrange(60)}.{dice.randrange(10**6):06}"
        )

    def day(first, last):
        return f"{dice.randint(first, last):04}-{dice.randint(0, 12):02}-{dice.randint(0, 31):02}"

    columns = {"year": [0, 1901, 2155], "date": ["'0000-00-00'", *(f"'{day(0, 9999)}'" for _ in range(ROWS))]}
    for digits in range(7):
        edges = ["'-838:59:59'", "'838:59:59'", "'-00:00:00.1'", "'-00:00:00.000001'", "'-00:00:01'", 0]
        columns[f"time({digits})"] = [
            *edges,
            *(f"'{dice.choice(['', '-'])}{clock(837)}'" for _ in range(ROWS)),
        ]
        columns[f"datetime({digits})"] = [0, *(f"'{day(0, 9998)} {clock(23)}'" for _ in range(ROWS))]
        columns[f"timestamp({digits}) NULL"] = [0, *(f"'{day(1970, 2037)} {clock(23)}'" for _ in range(ROWS))]
    agree(columns, "SET time_zone = '-03:30'")


def test_strings_labels_and_shapes(agree):
    dice, columns = random.Random(3), {}
    for kind, most in {
        "binary(1)": 1,
        "binary(255)": 255,
        "varbinary(255)": 255,
        "varbinary(256)": 256,
        "tinyblob": 255,
        "blob": 65535,
        "mediumblob": 70000,
        "longblob": 70000,
    }.items():
        columns[kind] = ["x''", "x'00'", "' '", f"x'{dice.randbytes(most).hex()}'"]
    for kind in (
        "char(0)",
        "char(63)",
        "char(64)",
        "char(255)",
        "char(200) CHARACTER SET utf32",
        "varchar(63)",
        "varchar(64)",
        "tinytext",
        "longtext",
    ):
        columns[kind] = ["''", "' '", r"'a\t '", "repeat('😀', 255)", r"'\0'"]
    columns[f"enum({', '.join(repr(f'v{n}') for n in range(300))})"] = ["'none of them'", "'v0'", "'v299'"]
    columns["enum('', 'a''b', '😀', 'c\\\\d')"] = [1, 2, 3, 4]
    columns["enum('a', 'é') CHARACTER SET ucs2"] = [1, 2]
    columns["enum('a', 'b') CHARACTER SET binary"] = [1, 2]
    columns["set('', 'a', 'b')"] = list(range(8))
    for size in (8, 9, 17, 33, 64):
        columns[f"set({', '.join(repr(f's{n}') for n in range(size))})"] = [
            0,
            2**size - 1,
            dice.getrandbits(size),
        ]
    columns["point"] = ["ST_GeomFromText('POINT(1 2)', 4326)"]
    columns["geometry"] = ["ST_GeomFromText('POLYGON((0 0, 1 0, 1 1, 0 0))')"]
    agree(columns)


def test_every_character_set(agree, database, flavour):
    dice, columns = random.Random(4), {}
    wide = "".join(
        map(chr, [*range(0x500), *range(0x2010, 0x2040), *range(0x3000, 0x3100), *range(0xFF00, 0xFFA0)])
    )
    wide += "".join(chr(dice.randrange(0x4E00, 0xD7A3)) for _ in range(1500)) + "😀𠀀"
    for name, _, _, longest in database(flavour)("SHOW CHARACTER SET"):
        values = [f"CONVERT(_utf8mb4 x'{wide.encode().hex()}' USING {name})", "'plain \\\\ ~ [text]'"]
        if longest == 1:
            values.append(f"x'{bytes(range(256)).hex()}'")
        columns[f"text CHARACTER SET {name}"] = values
        columns[f"char(9) CHARACTER SET {name}"] = ["' a '", "''"]
    agree(columns)


def random_document(dice, depth):
    form = dice.randrange(7 if depth else 5)
    if form == 0:
        return dice.choice([None, True, False])
    if form == 1:
        return dice.choice([1, -1]) * (2 ** dice.choice([0, 15, 16, 31, 32, 63]) - dice.randint(0, 1))
    if form == 2:
        return random_double(dice)
    if form in (3, 4):
        return "".join(dice.choices('a"\\/\b\f\n\r\t\0\x1f\x7fé😀', k=dice.choice([0, 3, 200])))
    parts = [random_document(dice, depth - 1) for _ in range(dice.randrange(6))]
    return parts if form == 5 else {"k\n" * dice.randrange(4) + str(n): part for n, part in enumerate(parts)}


def test_json(agree, flavour):
    dice = random.Random(5)
    documents = [random_document(dice, 3) for _ in range(ROWS)]
    documents += [
        [random_double(dice) for _ in range(2000)],
        [0.0, -0.0, 1e15, 1e14, 1e-15, 1e-16, 2**64 - 1],
    ]
    documents += [
        {"long": "x" * 70000, "parts": documents[:40], "n": -(2**31)},
        ["x" * 70000, *documents[:40]],
    ]
    values = [f"CONVERT(x'{json.dumps(each).encode().hex()}' USING utf8mb4)" for each in documents]
    values += [
        "JSON_ARRAY(1.50, -0.001, 12345678901234567890.5, CAST(7 AS UNSIGNED))",
        "JSON_ARRAY(DATE '2020-01-02', TIME '-100:02:03.5', TIMESTAMP '2020-01-02 23:04:05.6')",
    ]
    # Only the server can spell this one, so it is read again.
    values += ["JSON_OBJECT('bytes', x'00ff')"] if flavour == "mysql" else []
    agree({"json": values})


@pytest.mark.parametrize("flavour", ["mariadb"])
@pytest.mark.parametrize("wrapped", ["ON", "OFF"])
def test_the_types_of_mariadb(agree, wrapped):
    texts = ["''", "'short'", "repeat('é', 150)"]
    rows = agree(
        {
            "uuid": [
                "'00112233-4455-1677-8899-aabbccddee00'",
                "'00112233-4455-7677-8899-aabbccddeeff'",
                "'00000000-0000-0000-0000-000000000000'",
            ],
            "inet6": ["'2001:db8::'", "'::ffff:192.0.2.1'", "'::'"],
            "inet4": ["'192.0.2.0'", "'0.0.0.0'"],
            "year(2)": [1999, 2001, 0],
            "varchar(255) COMPRESSED CHARACTER SET latin1": texts,
            "varchar(200) COMPRESSED": texts,
            "text COMPRESSED": texts,
            "longblob COMPRESSED": [*texts, "repeat('x', 100000)"],
        },
        f"SET column_compression_zlib_wrap = {wrapped}",
    )
    assert rows[0][:3] == ["00112233-4455-1677-8899-aabbccddee00", "2001:db8::", "192.0.2.0"]


@pytest.mark.parametrize("image", ["FULL", "MINIMAL"])
def test_computed_and_hidden_columns(pipeline, flavour, image):
    # Each of these indexes gives the table a column that no query shows.
    index = {"mariadb": "UNIQUE (j)", "mysql": "INDEX ((a + 7)), INDEX ((CAST(j -> '$' AS UNSIGNED ARRAY)))"}[
        flavour
    ]
    run = pipeline(
        "binlog",
        f"""CREATE TABLE t (id int PRIMARY KEY, a int, v int AS (a + 1) VIRTUAL, s int AS (a + 2) STORED,
            hidden int INVISIBLE DEFAULT 5, j json, other int, {index})""",
        source=flavour,
    )
    run.sync()
    run.source(f"SET binlog_row_image = {image}")
    for statement, after in [
        ("INSERT INTO t (id, a, j) VALUES (1, 10, '[1]')", (1, 10, 11, 12, 5, "[1]", None)),
        ("UPDATE t SET a = 20", (1, 20, 21, 22, 5, "[1]", None)),
        ("UPDATE t SET other = 1", (1, 20, 21, 22, 5, "[1]", 1)),
        ("DELETE FROM t", None),
    ]:
        run.source(statement)
        run.sync()
        assert [
            (event["scan"], event["after"] and tuple(event["after"].values())) for event in run.events()
        ] == [(False, after)]
