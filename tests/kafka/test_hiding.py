"""A loader's own `exclude`."""

import pytest

from tests.kafka.records import Records, reconfigure
from tests.kafka.test_loading import FORMATS, load_all
from tools.process import wait_until

USERS = "CREATE TABLE t (id int PRIMARY KEY, ssn text, name text)", "INSERT INTO t VALUES (1, 'secret', 'a')"


def hide(load, name):
    reconfigure(load, "exclude = [", f'exclude = ["{name}", ')


@pytest.mark.parametrize("engine", ["postgres", "mariadb"])
def test_a_newly_hidden_column_leaves_the_target_without_a_new_record(loader, database, topics, engine):
    records, load = Records(topics), loader(database(engine), exclude=["none"])
    load.target("CREATE TABLE t (id int PRIMARY KEY, ssn text NOT NULL, name text)")
    records.write("c", {"id": 1, "ssn": "secret", "name": "a"})
    with load.daemon():
        wait_until(lambda: load.target.rows("t"), "the row")
        hide(load, "SSN")
        load.run("reload")
        wait_until(lambda: load.target.rows("t") == [(1, None, "a")], "the value to go")
        records.write("c", {"id": 2, "ssn": "secret", "name": "b"})
        wait_until(lambda: load.target.rows("t") == [(1, None, "a"), (2, None, "b")], "the next row")

    reconfigure(load, '"SSN", ', "")
    records.write("u", {"id": 2, "ssn": "shown", "name": "b"})
    load.sync()
    assert load.target("SELECT ssn FROM t WHERE id = 2") == [("shown",)]
    hide(load, "ssn")
    load.sync()
    assert load.target.one("SELECT count(ssn) FROM t") == 0
    hide(load, "id")
    assert "the key needs it" in load.fails()


@pytest.mark.parametrize(
    ("mode", "choice", "waiting"),
    [("history", "erase", 2), ("append", "keep", 3), ("soft_delete", "erase", 1)],
)
def test_past_values_wait_for_a_choice(loader, database, topics, mode, choice, waiting):
    records, load = Records(topics), loader(database("postgres"), load=mode, exclude=["none"])
    for operation, key in (("c", 1), ("c", 2), ("d", 2)):
        records.write(operation, {"id": key, "ssn": "secret"})
    load.sync()
    hide(load, "ssn")
    assert "keep_hidden_past" in load.run("check", status=1).stderr
    assert "waits, as it holds clear values" in load.fails()
    records.write("c", {"id": 3, "ssn": "secret"})
    said = load.fails()
    assert load.target("SELECT count(ssn), max(id) FROM t") == [(waiting, 2)]
    if choice == "keep":
        reconfigure(load, "[[tables]]", "[[tables]]\nkeep_hidden_past = true")
    else:
        load.target(said.split("run: ")[1].split("\n")[0])
    load.run("check")
    load.sync()
    assert load.target("SELECT count(ssn), max(id) FROM t") == [(waiting if choice == "keep" else 0, 3)]


@pytest.mark.parametrize("spelling", ["own", "debezium"])
def test_a_rename_of_a_hidden_column_or_its_table_stops_it(publisher, loader, database, topics, spelling):
    run, load = publisher(*USERS, sink=FORMATS[spelling]), loader(database("postgres"))
    load.file.write_text(load.file.read_text() + '[[tables]]\nname = "t"\nexclude = ["none"]\n')
    hide(load, "ssn")

    def publish(*statements, table="t", mark):
        run.source(*statements, f"UPDATE {table} SET name = '{mark}'")
        run.sync()
        topic = topics.name(f"public.{table}")
        wait_until(lambda: any(mark.encode() in each.raw_value for each in topics.read(topic)), "the record")

    publish(mark="first")
    load.sync()
    publish("ALTER TABLE t ADD plain int", mark="second")
    load.sync()
    publish("ALTER TABLE t RENAME ssn TO tax_id", mark="third")
    refusal = 'column "tax_id" may hold what was hidden as "ssn"'
    assert refusal in load.run("check", status=1).stderr
    assert refusal in load.fails()
    hide(load, "tax_id")
    load.sync()
    assert load.target.rows("t") == [(1, "third", None)]

    publish("ALTER TABLE t RENAME TO u", table="u", mark="fourth")
    assert 'may hold what was hidden as "tax_id" in table public.t' in load.fails()
    assert load.target.one("SELECT to_regclass('u')") is None
    load.file.write_text(load.file.read_text() + '[[tables]]\nname = "u"\ninclude = ["tax_id"]\n')
    load.sync()
    assert load.target.rows("u") == [(1, "secret", "fourth", None)]


@pytest.mark.parametrize("later", [("b", "ssn", "a"), ("tax_id", "a", "b", "ssn"), ("b", "a")])
def test_the_order_of_debezium_s_fields_shows_a_swap(loader, database, topics, later):
    records, load = Records(topics), loader(database("sqlite"), exclude=["ssn"])
    first = ("ssn", "b", "a") if later[1] == "ssn" else ("ssn", "a", "b")
    records.write("c", {"id": 1} | dict.fromkeys(first, "x"))
    records.write("u", {"id": 1} | dict.fromkeys(later, "secret"))
    assert f'column "{later[0]}" may hold what was hidden as "ssn"' in load.fails()
    assert load.target.rows("t") == [(1, "x", "x")]


def test_a_column_that_is_renamed_to_a_hidden_name_leaves_the_target(publisher, loader, database):
    run, load = publisher(*USERS), loader(database("postgres"), exclude=["tax_id"])
    load_all(run, load)
    run.source("ALTER TABLE t RENAME ssn TO tax_id", "UPDATE t SET name = 'b'")
    run.sync()
    wait_until(lambda: (load.sync(), load.target.one("SELECT name FROM t"))[1] == "b", "the update")
    assert load.target.rows("t") == [(1, None, "b")]


def test_the_quarantine_shows_no_hidden_value(loader, database, topics):
    records, load = Records(topics), loader(database("postgres"), 'on_error = "quarantine"', exclude=["none"])
    load.target("CREATE TABLE t (id int PRIMARY KEY CHECK (id > 0), ssn text)")
    records.write("c", {"id": -1, "ssn": "secret"})
    load.sync()
    hide(load, "ssn")
    records.write("c", {"id": -2, "ssn": "secret"})
    load.sync()
    assert load.status("sinks")["quarantined"] == 2
    assert "secret" not in load.run("quarantine", "--json").stdout
