"""Values that an engine spells in a way of its own: booleans, geometries and money."""

import os
import subprocess
import tempfile
from decimal import Decimal

import pytest

from tools.mysql import FLAVOURS
from tools.postgres import Cluster


@pytest.mark.parametrize("target", ["postgres", "mariadb"])
def test_t_and_f_in_a_boolean_of_sqlite(pipeline, target):
    table = "CREATE TABLE t (id integer, k boolean, b boolean, PRIMARY KEY (id, k))"
    rows = "INSERT INTO t VALUES (1, 0, 't'), (2, 0, 'f'), (3, 1, 1), (4, 1, 0)"
    run = pipeline("trigger", table, rows, target=target)
    run.sync()
    assert run.target("SELECT b FROM t ORDER BY id") == [(True,), (False,), (True,), (False,)]
    assert run.verify() == {"identical": 4}


SHAPES = [("POINT(13 52)", 3857), ("POLYGON((0 0,1 0,1 1,0 0))", 0), ("MULTILINESTRING((0 0,1 1))", 3857)]


@pytest.mark.parametrize("source", [*FLAVOURS, "postgres"])
def test_a_geometry_stays_one_where_the_target_has_postgis(pipeline, source):
    def insert(number, shape, srid):
        run.source(f"INSERT INTO t VALUES ({number}, ST_GeomFromText('{shape}', {srid}))")

    run = pipeline("wal" if source == "postgres" else "binlog", source=source, target="postgres")
    if source == "postgres":
        run.source("CREATE EXTENSION postgis")
    run.target("CREATE SCHEMA gis", "CREATE EXTENSION postgis SCHEMA gis")
    run.source("CREATE TABLE t (id int PRIMARY KEY, g geometry)")
    # MySQL takes the latitude first.
    insert(0, "POINT(52 13)" if source == "mysql" else "POINT(13 52)", 4326)
    run.sync()
    for number, shape in enumerate(SHAPES, 1):
        insert(number, *shape)
    run.sync()
    found = run.target("SELECT gis.ST_AsText(g), gis.ST_SRID(g) FROM t ORDER BY id")
    assert found == [("POINT(13 52)", 4326), *SHAPES]
    assert run.verify() == {"identical": 4}


def test_a_target_that_gets_postgis_later_keeps_its_bytes(pipeline):
    made = "CREATE TABLE t (id int PRIMARY KEY, g point)", "INSERT INTO t VALUES (1, point(1, 2))"
    run = pipeline("binlog", *made, target="postgres")
    run.sync()
    run.target("CREATE EXTENSION postgis")
    run.source("INSERT INTO t VALUES (2, point(3, 4))")
    run.sync()
    assert [bytes(g) for (g,) in run.target("SELECT g FROM t ORDER BY id")] == [
        g for (g,) in run.source("SELECT g FROM t ORDER BY id")
    ]
    assert run.verify() == {"identical": 2}


YEN, DINAR, DOLLAR = "ja_JP.UTF-8", "ar_KW.UTF-8", "C"


@pytest.fixture(scope="module")
def with_locales():
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        os.chmod(folder, 0o755)
        for name in YEN, DINAR:
            subprocess.run(["localedef", "-i", name[:5], "-f", "UTF-8", f"{folder}/{name}"], check=True)
        patch.setenv("LOCPATH", folder)
        with Cluster() as started:
            patch.undo()
            yield started


@pytest.fixture
def in_locale(with_locales, database):
    def make(locale):
        url = with_locales.create_database()
        database(url)(f"ALTER DATABASE {url.rsplit('/', 1)[1]} SET lc_monetary = '{locale}'")
        return url

    return make


PRICES = "CREATE TABLE t (id money PRIMARY KEY, price money, prices money[])"


def add_price(run, amount):
    run.source(f"INSERT INTO t SELECT m, m, array[m, NULL] FROM CAST({amount} AS money) m")


@pytest.mark.parametrize("capture", ["wal", "trigger"])
@pytest.mark.parametrize(("locale", "amounts"), [(YEN, ["1500", "-7"]), (DINAR, ["1234.567", "-0.005"])])
def test_money_has_the_decimals_of_its_locale(pipeline, in_locale, capture, locale, amounts):
    run = pipeline(capture, PRICES, source=in_locale(locale), target="sqlite")
    for amount in amounts:
        add_price(run, amount)
        run.sync()
    assert set(run.target.rows("t")) == {(each, each, f"{{{each},NULL}}") for each in amounts}
    assert run.verify() == {"identical": 2}


@pytest.mark.parametrize(("source", "target"), [(YEN, YEN), (YEN, DOLLAR), (DOLLAR, DINAR), (DOLLAR, YEN)])
def test_money_keeps_its_amount_between_locales(pipeline, in_locale, source, target):
    run = pipeline("wal", PRICES, source=in_locale(source), target=in_locale(target))
    add_price(run, 1500)
    add_price(run, 7)
    run.sync()
    run.source("DELETE FROM t WHERE id::numeric = 7")
    run.sync()
    assert run.target("SELECT id::numeric, price::numeric, prices[1]::numeric FROM t") == [(1500, 1500, 1500)]
    assert run.verify() == {"identical": 1}
    if (source, target) == (DOLLAR, YEN):
        add_price(run, 0.5)
        assert "cannot hold this value without changing it" in run.fails()


def test_money_loads_into_a_decimal(pipeline):
    made = "CREATE TABLE t (id int PRIMARY KEY, price money)", "INSERT INTO t VALUES (1, -1234.5)"
    run = pipeline("wal", *made, target="mariadb")
    run.target("CREATE TABLE t (id int PRIMARY KEY, price decimal(9, 2))")
    run.sync()
    assert (run.target.rows("t"), run.verify()) == ([(1, Decimal("-1234.50"))], {"identical": 1})
