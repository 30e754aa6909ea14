"""Real Debezium under its converter modes, and its placeholders for every type."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.kafka.records import TYPES, Records, reconfigure
from tools.kafka import connector_settings, connectors

ITEMS = {
    "text": "'a'",
    "jsonb": "'1'",
    "bytea": "'a'",
    "smallint": "1",
    "int": "1",
    "bigint": "1",
    "float8": "1.5",
    "numeric": "1.5",
    "numeric(9,2)": "1.5",
    "bool": "true",
    "date": "'2026-03-01'",
    "timestamp(3)": "'2026-03-01 01:02:03.456'",
    "timestamptz": "'2026-03-01 01:02:03.456+00'",
    "uuid": "gen_random_uuid()",
    "inet": "'1.2.3.4'",
}
LARGE = {f"{kind}[]": f"array_fill(({item})::{kind}, '{{3000}}')" for kind, item in ITEMS.items()} | {
    "text": "repeat('x', 9000)",
    "jsonb": "to_jsonb(repeat('x', 9000))",
    "bytea": "repeat('x', 9000)::bytea",
    "hstore": "hstore('a', repeat('x', 9000))",
    "varbit": "repeat('1', 90000)::varbit",
}
SMALL = {
    "numeric(9,2)": "1234",
    "numeric": "1234",
    "money": "12.5",
    "date": "'2026-03-01'",
    "time": "'01:02:03.456'",
    "time(3)": "'01:02:03.456'",
    "timestamp": "'2026-03-01 01:02:03.456'",
    "timestamp(3)": "'2026-03-01 01:02:03.456'",
    "timestamp(6)": "'infinity'",
    "timestamptz": "'2026-03-01 01:02:03.456+00'",
    "interval": "'04:05:06.7'",
    "bytea": r"'\xfbff00'",
    "hstore": """'a=>"b \\" c", d=>NULL'""",
    "float8[]": "'{1.5}'",
}
OPTIONS = ("decimal_handling_mode", "time_precision_mode", "binary_handling_mode")
BARE = {"key.converter.schemas.enable": "false", "value.converter.schemas.enable": "false"}
OTHERS = {"interval.handling.mode": "string", "hstore.handling.mode": "map"}
# The modes that OPTIONS name, and the connector's other settings.
CONNECTORS = {
    "usual": (("precise", "adaptive", "bytes"), {}),
    "described": (("string", "isostring", "base64"), OTHERS),
    "strings": (("string", "connect", "hex"), BARE | OTHERS | {"unavailable.value.placeholder": "same"}),
    "doubles": (("double", "nanoseconds", "base64-url-safe"), BARE),
    "micros": (("precise", "microseconds", "bytes"), BARE),
}


def creation(table, kinds):
    listed = ", ".join(f'"{kind}" {kind}' for kind in kinds)
    return f"CREATE TABLE {table} (id int PRIMARY KEY, n int, {listed})"


def differing(one, other, table, kinds):
    """The columns whose values differ. An hstore may have arrived as JSON, and a number as text."""
    casts = {"hstore": "to_jsonb({})", "money": "{}::numeric", "numeric[]": "{}::numeric[]"}

    def values(database, kind):
        value = casts.get(kind, "{}").format(f'"{kind}"')
        return database(f"SELECT id, n, md5({value}::text) FROM {table} ORDER BY id")

    return [kind for kind in kinds if values(one, kind) != values(other, kind)]


def test_every_mode_loads_the_source_s_values_and_loses_no_large_one(loader, database, topics, tmp_path):
    source = database("postgres")
    tables = ("CREATE EXTENSION hstore", creation("small", SMALL), creation("large", LARGE))
    source(
        *tables,
        f"ALTER DATABASE {source.one('SELECT current_database()')} SET bytea_output = hex",
        "ALTER TABLE large " + ", ".join(f'ALTER "{kind}" SET STORAGE external' for kind in LARGE),
        f"INSERT INTO small VALUES (1, 1, {', '.join(SMALL.values())})",
        f"INSERT INTO large VALUES (1, 1, {', '.join(LARGE.values())})",
        "CREATE PUBLICATION dbz_publication FOR ALL TABLES",
    )
    settings = [
        connector_settings(source.url, topics.prefix + name, tmp_path)
        | {option.replace("_", "."): mode for option, mode in zip(OPTIONS, modes, strict=True)}
        | more
        for name, (modes, more) in CONNECTORS.items()
    ]

    def await_records(small, large):
        for name in CONNECTORS:
            topics.read(f"{topics.prefix}{name}.public.small", at_least=small)
            topics.read(f"{topics.prefix}{name}.public.large", at_least=large)

    with connectors(topics.broker, settings, tmp_path):
        await_records(1, 1)
        source("UPDATE large SET n = 2", 'UPDATE small SET "float8[]" = NULL')
        await_records(2, 2)

    loads = {
        name: loader(database("postgres"), group=name, prefix=topics.prefix + name) for name in CONNECTORS
    }

    def load_step_by_step(name):
        load, (modes, _) = loads[name], CONNECTORS[name]
        options = [f'{option} = "{mode}"' for option, mode in zip(OPTIONS, modes, strict=True)]
        if name != "usual":
            load.target(*tables)
            if name == "described":  # A schema does not tell the sizes of these items.
                load.target(
                    'ALTER TABLE large ALTER "numeric(9,2)[]" TYPE numeric[], '
                    'ALTER "timestamp(3)[]" TYPE timestamp[]'
                )
            assert "depends on Debezium's" in load.run("check", status=1).stderr
            assert "depends on Debezium's" in load.fails()
            assert load.target.rows("small") == []
            options += ["money_fraction_digits = 2"] + ['unavailable_value_placeholder = "same"'] * (
                name == "strings"
            )
            reconfigure(load, "[sources.src]", "\n".join(["[sources.src]", *options]))
        assert "REPLICA IDENTITY FULL" in load.fails(), name
        assert load.target('SELECT n, cardinality("float8[]") FROM large') == [(1, 3000)]
        reconfigure(load, "[sources.src]", '[sources.src]\nambiguous_nulls = "unchanged"')
        load.sync()

    with ThreadPoolExecutor(len(loads)) as pool:  # A loader mostly waits for the broker.
        list(pool.map(load_step_by_step, loads))
    for name, load in loads.items():
        assert differing(load.target, source, "small", SMALL) == [], name
        assert differing(load.target, source, "large", LARGE) == [], name


@pytest.mark.parametrize(
    ("engine", "mode"), [("postgres", "history"), ("mariadb", "upsert"), ("sqlite", "append")]
)
def test_a_null_array_is_told_by_the_before_image_or_by_the_target(loader, database, topics, engine, mode):
    records = Records(topics, types={"n": TYPES[int], "list": TYPES[list]})
    load, large = loader(database(engine), load=mode), [1.5] * 3000

    def latest():
        order = "" if mode == "upsert" else "ORDER BY _seq"
        rows = load.target(f"SELECT id, n, list IS NOT NULL FROM t {order}")
        return {key: (number, bool(has_list)) for key, number, has_list in rows}

    for key, items in enumerate((large, [1.5], large, large)):
        records.write("c", {"id": key, "n": 1, "list": items})
    load.sync()
    records.write("u", {"id": 0, "n": 2, "list": None}, before={"id": 0, "n": 1, "list": large})
    records.write("u", {"id": 1, "n": 2, "list": None})
    records.write("u", {"id": 2, "n": 2, "list": None})
    assert 'key id = 2: field "list" is null' in load.fails()
    assert latest() == {0: (2, False), 1: (2, False), 2: (1, True), 3: (1, True)}

    reconfigure(load, "[sources.src]", '[sources.src]\nambiguous_nulls = "unchanged"')
    records.write("d", {"id": 3, "n": None, "list": None}, headers={"__debezium.newkey": '{"id":4}'})
    records.write("c", {"id": 4, "n": 1, "list": None}, headers={"__debezium.oldkey": '{"id":3}'})
    assert "under its new key" in load.fails()
    assert latest() == {0: (2, False), 1: (2, False), 2: (2, True), 3: (1, True)}
    reconfigure(load, '"unchanged"', '"null"')
    load.sync()
    assert latest()[4] == (1, False)


def test_the_before_image_fills_a_placeholder_and_encoded_bytes_are_not_lost(loader, database, topics):
    records, load = Records(topics), loader(database("postgres"), load="history")
    encoded = base64.b64encode(bytes(range(256)) * 30).decode()
    old = {"id": 1, "text": "x" * 9000, "bytes": encoded}
    records.write("u", old | {"text": "__debezium_unavailable_value"}, before=old)
    records.write("u", old | {"text": None})
    records.write("u", old | {"text": None, "bytes": None})
    assert 'field "bytes" is null' in load.fails()
    assert load.target("SELECT text, bytes FROM t ORDER BY _seq") == [(old["text"], encoded), (None, encoded)]


def test_dates_before_the_year_one_and_numbers_that_the_parser_would_round(loader, database, topics):
    decimal = {
        "type": "bytes",
        "name": "org.apache.kafka.connect.data.Decimal",
        "parameters": {"scale": "20"},
    }
    types = {"day": {"type": "string", "name": "io.debezium.time.IsoDate"}, "amount": decimal}
    records, load = Records(topics, types=types), loader(database("postgres"))
    records.write("c", {"id": 1, "day": "-0043-03-15Z", "amount": 7})
    records.write("c", {"id": 2, "day": "+5877611-06-21Z", "amount": None})
    records.write("c", {"id": 3, "day": None, "amount": 0.1})
    assert "decimal.format" in load.fails()
    assert load.target("SELECT day::text, amount::text FROM t ORDER BY id") == [
        ("0044-03-15 BC", "7"),
        ("infinity", None),
    ]


def test_an_unsigned_bigint_without_a_schema_shows_its_mode(loader, database, topics):
    load = loader(database("mariadb"))
    load.target("CREATE TABLE t (id int PRIMARY KEY, v bigint unsigned)")
    topics.create(topics.name())
    for key, value in enumerate((-1, base64.b64encode(b"\0" + b"\xff" * 8).decode())):
        source = {"connector": "mysql", "db": "shop", "table": "t", "ts_ms": 1}
        event = {"op": "c", "after": {"id": key, "v": value}, "source": source}
        topics.write(topics.name(), json.dumps(event), json.dumps({"id": key}))
    load.sync()
    assert load.target.rows("t") == [(0, 2**64 - 1), (1, 2**64 - 1)]
