"""What targets and their columns are called, and that they go on being called so."""

import re
import shutil

import pytest

from tests.harness import Tailrace

SNAKE, LOWER = 'names = "snake_case"', 'names = "lower"'
ORDERS = 'CREATE TABLE "OrderLine" ("lineID" int PRIMARY KEY, "unitPrice" int, "CardNumber" text)'
ORDER = "INSERT INTO \"OrderLine\" VALUES ({0}, {0}, 'secret{0}')"
ALL = {"name": "*", "capture": "compare"}


@pytest.fixture
def start(database, tmp_path):
    def make(*statements, source="sqlite", target="sqlite"):
        run = Tailrace(tmp_path, database(source), database(target))
        run.source(*statements)
        return run

    return make


def tables_of(target):
    names = "SELECT name FROM sqlite_master WHERE type = 'table'"
    if not target.is_sqlite:
        space = "database()" if target.is_mysql else "'public'"
        names = f"SELECT table_name FROM information_schema.tables WHERE table_schema = {space}"
    return sorted(name for (name,) in target(names) if not name.startswith("_tailrace"))


def contents_of(target):
    return {name: target.records(target.quote(name)) for name in tables_of(target)}


def lose_state(run):
    (folder,) = run.folder.glob("*/sources")
    shutil.rmtree(folder.parent)
    run.run("resync", "--all")


def test_each_style_spells_tables_and_columns(start, database):
    spellings = {
        "ID": "id",
        "unitPrice": "unit_price",
        "HTTPStatus": "http_status",
        "userIDs": "user_ids",
        "Line2Total": "line2_total",
        "Price ($)": "price",
        "ship-to Name": "ship_to_name",
        "_Old__Name": "_old__name",
        "GrößeÄnderung": "größe_änderung",
        "%": "%",
    }
    run = start(
        f'CREATE TABLE "Order Lines" ({", ".join(f"[{name}] int" for name in spellings)}, PRIMARY KEY (ID))'
    )
    lower, kept = database("sqlite"), database("sqlite")
    sinks = f'[sinks.lower]\nurl = "{lower.url}"\n{LOWER}\n[sinks.kept]\nurl = "{kept.url}"'
    run.configure(ALL, sink=SNAKE + '\ntarget = "Raw_{table}"', more=sinks).sync()
    assert [tables_of(each) for each in (run.target, lower, kept)] == [
        ["Raw_order_lines"],
        ["order lines"],
        ["Order Lines"],
    ]
    assert run.target.columns("Raw_order_lines") == list(spellings.values())
    assert lower.columns('"order lines"') == [name.lower() for name in spellings]
    assert kept.columns('"Order Lines"') == list(spellings)


@pytest.mark.parametrize("target", ["postgres", "mariadb", "sqlite"])
def test_a_styled_target_follows_migrations_and_is_verified_and_repaired(start, target):
    run = start(ORDERS, ORDER.format(1), source="postgres", target=target)
    run.configure(ALL | {"target": "{table}"}, sink=SNAKE).sync()
    run.target("CREATE VIEW report AS SELECT line_id AS id, unit_price AS price FROM order_line")
    run.source(
        'ALTER TABLE "OrderLine" RENAME "unitPrice" TO "netPrice"',
        'ALTER TABLE "OrderLine" RENAME "CardNumber" TO "cardNumber"',
        'ALTER TABLE "OrderLine" ADD "VATRate" int DEFAULT 19',
        ORDER.format(2),
    )
    run.sync()
    run.source('ALTER TABLE "OrderLine" ALTER "netPrice" TYPE text')
    run.sync()
    wanted = [
        {"line_id": n, "net_price": str(n), "card_number": f"secret{n}", "vat_rate": 19} for n in (1, 2)
    ]
    assert run.target.records("order_line") == wanted
    assert run.target.rows("report") == [(1, "1"), (2, "2")]
    run.target("UPDATE order_line SET vat_rate = 0 WHERE line_id = 1")
    assert run.verify(status=3) == {"changed": 1, "identical": 1}
    run.run("verify", "--repair")
    assert run.target.records("order_line") == wanted


@pytest.mark.parametrize("target", ["postgres", "sqlite"])
def test_a_column_that_is_renamed_only_in_case_is_renamed_in_the_target(start, target):
    run = start(ORDERS, ORDER.format(1), source="postgres", target=target)
    run.configure(ALL).sync()
    run.source('ALTER TABLE "OrderLine" RENAME "unitPrice" TO unitprice', ORDER.format(2))
    run.sync()
    assert run.target.records('"OrderLine"') == run.source.records('"OrderLine"')


def test_the_columns_of_an_existing_target_match_in_another_case(start):
    run = start(ORDERS, ORDER.format(1), target="postgres")
    run.target('CREATE TABLE own (lineid int PRIMARY KEY, unitprice int, cardnumber text, "CARDNUMBER" text)')
    run.configure(ALL | {"target": "own"})
    assert 'has no column "CardNumber"' in run.run("check", status=1).stderr
    run.target('ALTER TABLE own DROP "CARDNUMBER"')
    run.sync()
    run.source('ALTER TABLE "OrderLine" RENAME "unitPrice" TO "UnitPrice"', ORDER.format(2))
    run.sync()
    assert run.target.records("own") == [
        {"lineid": n, "unitprice": n, "cardnumber": f"secret{n}"} for n in (1, 2)
    ]
    assert run.verify() == {"identical": 2}


@pytest.mark.parametrize(("target", "sink"), [("sqlite", ""), ("postgres", LOWER)])
def test_names_that_collide_do_not_depend_on_their_order(database, tmp_path, target, sink):
    found = []
    for order in (["Account", "account", "ACCOUNT"], ["account", "ACCOUNT", "Account"]):
        (tmp_path / order[0]).mkdir()
        run = Tailrace(tmp_path / order[0], database("postgres"), database(target))
        for name in order:
            columns = ", ".join(f"\"{each}\" text DEFAULT '{name}.{each}'" for each in order)
            run.source(
                f'CREATE TABLE "{name}" (id int PRIMARY KEY, {columns})', f'INSERT INTO "{name}" VALUES (1)'
            )
        run.configure(*(ALL | {"name": name} for name in order), sink=sink)
        foreseen = run.run("check")
        run.sync()
        run.run("verify")
        found.append(contents_of(run.target))
        assert all(name in foreseen.stdout + foreseen.stderr for name in found[-1])
    assert found[0] == found[1]
    assert found[0]["account"][0]["account"] == "account.account"
    assert len({value for (row,) in found[0].values() for value in row.values()}) == 10


@pytest.mark.parametrize(
    ("target", "sink", "name"), [("sqlite", "", "Account"), ("mariadb", LOWER, "account")]
)
def test_a_name_stays_with_its_first_holder_through_a_lost_state_folder(start, target, sink, name):
    run = start(
        'CREATE TABLE "Account" (id int PRIMARY KEY, "Account" text)',
        "INSERT INTO \"Account\" VALUES (1, 'first')",
        source="postgres",
        target=target,
    )
    run.configure(ALL, sink=sink).sync()
    run.source(
        "ALTER TABLE \"Account\" ADD account text DEFAULT 'later'",
        "CREATE TABLE account (id int PRIMARY KEY)",
        "INSERT INTO account VALUES (2)",
    )
    run.sync()
    (later,) = set(tables_of(run.target)) - {name}
    assert re.fullmatch("account_[0-9a-f]{8}", later)
    (column,) = set(run.target.columns(name)) - {"id", name}
    assert contents_of(run.target) == {name: [{"id": 1, name: "first", column: "later"}], later: [{"id": 2}]}

    lose_state(run)
    run.source("UPDATE \"Account\" SET \"Account\" = 'a', account = 'b'", "UPDATE account SET id = 3")
    run.sync()
    assert contents_of(run.target) == {name: [{"id": 1, name: "a", column: "b"}], later: [{"id": 3}]}
    # Nor does a name move when the one that it gave way to is gone.
    run.source('ALTER TABLE "Account" DROP "Account"', "UPDATE \"Account\" SET account = 'c'")
    run.sync()
    run.source('DROP TABLE "Account"', "UPDATE account SET id = 4")
    run.sync()
    assert contents_of(run.target) == {name: [{"id": 1, name: "a", column: "c"}], later: [{"id": 4}]}


def test_a_table_that_is_renamed_only_in_case_goes_on_in_its_target(start):
    run = start(ORDERS, ORDER.format(1), source="postgres")
    run.configure(ALL, sink=LOWER).sync()
    run.source(ORDER.format(2), 'ALTER TABLE "OrderLine" RENAME TO "Orderline"')
    run.sync()
    assert tables_of(run.target) == ["orderline"]
    assert run.verify() == {"identical": 2}


@pytest.mark.parametrize(("target", "longest"), [("postgres", 63), ("mariadb", 64)])
def test_names_that_the_target_does_not_allow_are_shortened(start, target, longest):
    long = "x" * 70
    columns = [f"{long}a", f"{long}b", "é" * 70, "ends with a space ", "😀"]
    definitions = ", ".join(f'"{name}" int DEFAULT {at}' for at, name in enumerate(columns))
    run = start("SELECT 1", target=target)
    for at in (1, 2):
        run.source(f"CREATE TABLE {long}{at} (id int PRIMARY KEY, {definitions})")
        run.source(f"INSERT INTO {long}{at} (id) VALUES ({at})")
    run.configure(ALL | {"load": "history"}).sync()
    names = tables_of(run.target)
    assert [re.fullmatch("x+_[0-9a-f]{8}", name).end() for name in names] == [longest] * 2
    run.source(f"UPDATE {long}1 SET {long}b = 7")
    run.sync()
    assert tables_of(run.target) == names
    assert sorted(row[:6] for name in names for row in run.target.rows(name)) == [
        (1, 0, 1, 2, 3, 4),
        (1, 0, 7, 2, 3, 4),
        (2, 0, 1, 2, 3, 4),
    ]
    run.run("verify")


def test_a_loaded_target_keeps_its_names_until_it_is_dropped(start):
    run = start(ORDERS, ORDER.format(1), target="postgres")
    run.configure(ALL).sync()
    run.source(
        ORDER.format(2),
        'ALTER TABLE "OrderLine" ADD "VATRate" int',
        'CREATE TABLE "NewOne" (id int PRIMARY KEY)',
    )
    run.configure(ALL, sink=SNAKE).sync()
    assert tables_of(run.target) == ["OrderLine", "new_one"]
    assert run.target.columns('"OrderLine"') == ["lineID", "unitPrice", "CardNumber", "vat_rate"]
    run.assert_equal('"OrderLine"')
    said = run.run("check")
    assert "target OrderLine keeps the name that it was created with" in said.stdout + said.stderr
    run.target('DROP TABLE "OrderLine"')
    run.sync()
    assert run.target.columns("order_line") == ["line_id", "unit_price", "card_number", "vat_rate"]
    run.source('DELETE FROM "OrderLine" WHERE "lineID" = 1')
    run.configure(ALL).sync()
    assert tables_of(run.target) == ["new_one", "order_line"]
    assert run.target.rows("order_line") == [(2, 2, "secret2", None)]


@pytest.mark.parametrize("hiding", [{"exclude": ["CardNumber"]}, {"derive": {"CardNumber": "'masked'"}}])
@pytest.mark.parametrize("load", ["upsert", "history"])
def test_hiding_and_purge_find_a_column_under_its_name_in_the_target(start, load, hiding):
    run = start(ORDERS, ORDER.format(1), "ALTER TABLE OrderLine ADD card_number text DEFAULT 'shown'")
    entry = {"name": "OrderLine", "capture": "compare", "load": load}
    run.configure(entry, sink=SNAKE).sync()
    run.source("UPDATE OrderLine SET CardNumber = 'secret2'")
    run.sync()
    assert "secret2" in str(contents_of(run.target))
    run.configure(entry | hiding, sink=SNAKE)
    if load == "history":
        assert "holds clear values of the hidden column" in run.fails()
        run.run("purge", "--table", "OrderLine", "--column", "CardNumber", "--yes")
    run.sync()
    assert "secret" not in str(contents_of(run.target))
    assert set(run.target("SELECT card_number FROM order_line")) == {("shown",)}
    assert run.verify() == {"identical": 1}


def test_shards_share_a_target_and_its_columns_however_they_spell_them(start, database):
    run, other = start(ORDERS, ORDER.format(1), target="postgres"), database("sqlite")
    other(ORDERS.replace("unitPrice", "unit_price").replace("lineID", "LineId"), ORDER.format(2))
    entry = {"source": "*", "name": "OrderLine", "capture": "compare", "source_column": "ShopName"}
    run.configure(entry, sink=SNAKE, more=f'[sources.two]\nurl = "{other.url}"').sync()
    run.source(
        'ALTER TABLE "OrderLine" RENAME "unitPrice" TO "UnitPrice"',
        'ALTER TABLE "OrderLine" DROP "CardNumber"',
    )
    run.sync()
    assert run.target("SELECT shop_name, line_id, unit_price, card_number FROM order_line ORDER BY 1") == [
        ("src", 1, 1, None),
        ("two", 2, 2, "secret2"),
    ]
    run.run("verify")


def test_names_that_collide_outside_the_default_schema_get_a_suffix_under_qualified(start):
    run = start("CREATE SCHEMA shop", source="postgres")
    for name in ("Account", "account"):
        run.source(f'CREATE TABLE shop."{name}" (name text PRIMARY KEY)')
        run.source(f"INSERT INTO shop.\"{name}\" VALUES ('{name}')")
    run.configure(ALL | {"name": "*.*", "target": "{qualified}"}).sync()
    found = contents_of(run.target)
    assert found.pop("shop_account") == [{"name": "account"}]
    assert list(found.values()) == [[{"name": "Account"}]]


def test_a_column_that_came_and_went_gives_no_values_to_one_that_is_spelt_alike(start):
    run = start("CREATE TABLE t (id int PRIMARY KEY)", source="postgres")
    run.configure(ALL | {"load": "history"}, sink=LOWER).sync()
    run.target("ALTER TABLE t ADD own int NOT NULL")  # The sink falls behind.
    run.source('ALTER TABLE t ADD "Note" text, ADD note text', "INSERT INTO t VALUES (1, 'another', NULL)")
    run.fails()
    run.source('ALTER TABLE t DROP "Note"')
    run.fails()
    run.target("ALTER TABLE t DROP own")
    run.sync()
    assert set(run.target("SELECT id, note FROM t")) == {(1, None)}


@pytest.mark.parametrize("load", ["upsert", "history"])
def test_a_new_column_does_not_inherit_from_a_dropped_one_that_is_spelt_alike(start, load):
    run = start(ORDERS, ORDER.format(1), source="postgres")
    run.configure(ALL | {"load": load}, sink=SNAKE).sync()
    run.source(
        'ALTER TABLE "OrderLine" DROP "CardNumber", ADD card_number text',
        'ALTER TABLE "OrderLine" RENAME "unitPrice" TO unit_price',
    )
    run.sync()
    assert run.verify() == {"identical": 1}
    run.run("purge", "--table", "OrderLine", "--column", "CardNumber", "--yes")
    assert "secret" not in str(contents_of(run.target))
    assert [name for name in run.target.columns("order_line") if "price" in name] == ["unit_price"]


def test_a_shard_s_past_follows_a_renamed_column_whose_name_another_would_get(start):
    run = start(ORDERS, ORDER.format(1), source="postgres")
    run.configure(ALL | {"load": "history", "source_column": "origin"}, sink=LOWER).sync()
    run.source('UPDATE "OrderLine" SET "unitPrice" = 2')
    run.sync()
    run.source(
        'ALTER TABLE "OrderLine" RENAME "CardNumber" TO card', 'ALTER TABLE "OrderLine" ADD cardnumber text'
    )
    run.sync()
    assert run.target("SELECT card, cardnumber FROM orderline") == [("secret1", None)] * 2
