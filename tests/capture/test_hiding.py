"""A hidden column stays hidden under wildcards, renames and copies, and in the events that are retained."""

import json

import pytest

SSN = "123-45-6789"
TABLE = (
    "CREATE TABLE t (id int PRIMARY KEY, name varchar(20), ssn varchar(20))",
    f"INSERT INTO t VALUES (1, 'ann', '{SSN}'), (2, 'bob', NULL)",
)
EXCLUDE = {"exclude": ["ssn"]}
MASK = {"derive": {"ssn": "left(ssn, 3)"}}
CONSTANT = {"derive": {"ssn": "'x'"}}
BOTH = pytest.mark.parametrize("hide", [EXCLUDE, MASK], ids=["exclude", "mask"])
ALL = {"name": "*", "capture": "trigger"}
ONE = {"name": "t", "capture": "trigger"}
PARTNER = '[sinks.partner]\nurl = "jsonl:partner"'


def retained(run):
    return run.run("tail", "--from", 0).stdout


def stops(run, message):
    """Both `check` and `run` refuse, and nothing hidden is stored."""
    assert message in run.run("check", status=2).stderr
    said = run.fails(2)
    assert message in said
    assert SSN not in retained(run)
    run.said = said


def test_a_wildcard_hides_in_any_case_and_only_where_the_column_is(pipeline):
    run = pipeline(
        "trigger",
        "CREATE TABLE t (id int PRIMARY KEY, SSN text, Pin text)",
        "CREATE TABLE u (id int PRIMARY KEY, v text)",
        f"INSERT INTO t VALUES (1, '{SSN}', '0000')",
        "INSERT INTO u VALUES (1, 'a')",
    )
    run.configure(ALL | MASK | {"exclude": ["pin"]}).sync()
    assert run.target.rows("t") == [(1, "123")]
    assert run.target.rows("u") == [(1, "a")]


@pytest.mark.parametrize(
    ("wildcard", "exact", "row"),
    [
        (EXCLUDE, {"exclude": ["name"]}, (1,)),
        (EXCLUDE, {"columns": ["id", "ssn"]}, (1,)),
        (MASK, {"derive": {"n": "id + 1"}}, (1, "ann", "123", 2)),
        (MASK, {"derive": {"ssn": "ssn"}}, (1, "ann", "123")),
        (MASK, {"derive": {"ssn": "right(ssn, 2)"}}, (1, "ann", "89")),
        (EXCLUDE, {"include": ["SSN"]}, (1, "ann", SSN)),
        (MASK, {"include": ["ssn"]}, (1, "ann", SSN)),
    ],
)
def test_only_include_lifts_what_a_wildcard_hides(pipeline, wildcard, exact, row):
    run = pipeline("trigger", *TABLE).configure(ALL | wildcard, {"name": "t"} | exact)
    run.sync()
    assert run.target.rows("t")[0] == row


@pytest.mark.parametrize("typo", [{"exclude": ["snn"]}, {"derive": {"snn": "left(snn, 3)"}}])
def test_a_name_that_no_table_has_stops_them_all(pipeline, typo):
    run = pipeline("trigger", *TABLE).configure(ALL | typo)
    stops(run, 'names "snn", but no selected table has such a column')


def test_a_name_may_be_in_another_source_only(pipeline, database):
    run, other = pipeline("trigger", *TABLE), database("sqlite")
    other("CREATE TABLE u (id int PRIMARY KEY)", "INSERT INTO u VALUES (1)")
    run.configure(ALL | EXCLUDE | {"source": "*"}, more=f'[sources.other]\nurl = "{other.url}"').sync()
    assert (run.target.rows("t")[0], run.target.rows("u")) == ((1, "ann"), [(1,)])


RENAME = "ALTER TABLE t RENAME COLUMN {} TO {}".format
MOVES = {
    "renamed": ("tax", [RENAME("ssn", "tax")]),
    "added again": ("tax", [RENAME("ssn", "tax"), "ALTER TABLE t ADD ssn varchar(64)"]),
    "swapped": ("name", [RENAME("ssn", "x"), RENAME("name", "ssn"), RENAME("x", "name")]),
    "onto a dropped one": ("name", ["ALTER TABLE t DROP COLUMN name", RENAME("ssn", "name")]),
}


@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize(
    ("capture", "hide"),
    [("wal", EXCLUDE), ("binlog", CONSTANT), ("compare", EXCLUDE | {"remember": "fingerprints"})],
)
def test_a_hidden_column_under_another_name_stops_its_table(pipeline, capture, hide, move):
    column, statements = MOVES[move]
    run = pipeline(capture, *TABLE, "CREATE TABLE u (n int PRIMARY KEY)")
    wildcard = {"name": "*", "capture": capture} | hide
    run.configure(wildcard).sync()
    run.source(*statements, "INSERT INTO u VALUES (1)")
    stops(run, f'column "{column}" may hold what was hidden as "ssn"')
    assert run.target("SELECT n FROM u") == [(1,)], run.said
    assert SSN not in run.run("preview", "--table", "t", status=2).stdout
    run.configure(wildcard, {"name": "t", "exclude": [column]}).sync()
    assert SSN not in retained(run) + str(run.target.rows("t"))


def test_a_column_that_is_added_again_in_its_old_place(pipeline):
    run = pipeline("binlog", *TABLE, **EXCLUDE)
    run.sync()
    run.source(RENAME("ssn", "tax"), "ALTER TABLE t ADD ssn varchar(20) AFTER name")
    stops(run, 'column "tax" may hold')
    run.configure({"name": "t", "capture": "binlog", "include": ["tax"]} | EXCLUDE).sync()
    assert run.target("SELECT tax FROM t WHERE id = 1") == [(SSN,)]


def test_a_column_that_a_readded_name_has_passed_is_not_in_doubt(pipeline):
    options = {"remember": "fingerprints", "where": "id > 0"}
    run = pipeline(
        "trigger", *TABLE, "ALTER TABLE t ADD city varchar(20) DEFAULT 'Oslo'", **options, **EXCLUDE
    )
    run.sync()
    run.source(RENAME("ssn", "tax"), "ALTER TABLE t ADD ssn varchar(20)")
    run.configure(ONE | options | {"exclude": ["ssn", "tax"]}).sync()
    assert run.target.rows("t") == [(1, "ann", "Oslo"), (2, "bob", "Oslo")]


def test_a_clear_name_that_is_added_again_behind_a_hidden_column_is_not_in_doubt(pipeline):
    run = pipeline("trigger", *TABLE, **EXCLUDE)
    run.sync()
    run.source(RENAME("name", "nick"), "ALTER TABLE t ADD name text", "UPDATE t SET name = 'new'")
    run.sync()
    assert run.target("SELECT nick, name FROM t WHERE id = 1") == [("ann", "new")]


@BOTH
@pytest.mark.parametrize("runs_between", [False, True])
def test_hiding_reaches_a_name_that_was_changed_without_evidence(pipeline, hide, runs_between):
    run = pipeline("trigger", TABLE[0].replace("ssn", "tax"), TABLE[1], load="history")
    run.sync()
    run.source("UPDATE t SET tax = 'second'")
    run.sync()
    run.source("UPDATE t SET tax = 'third'", RENAME("tax", "ssn"))
    if runs_between:
        run.sync()
    assert "--column ssn" in run.configure(ONE | {"load": "history"} | hide).fails()
    run.run("purge", "--table", "t", "--column", "ssn", "--yes")
    run.sync()
    assert SSN not in retained(run) + str(run.target.rows("t"))


def test_verify_compares_a_table_that_hides_a_column_and_has_just_been_altered(pipeline):
    run = pipeline("trigger", *TABLE, **EXCLUDE)
    run.sync()
    run.source("ALTER TABLE t ADD qty int")
    assert run.verify() == {"identical": 2}


def test_ordinary_changes_beside_a_hidden_column_go_on(pipeline):
    run = pipeline("binlog", *TABLE).configure({"name": "*", "capture": "binlog"} | EXCLUDE)
    run.sync()
    for statements in (
        ["ALTER TABLE t ADD city varchar(20)", "UPDATE t SET city = concat('c', id)"],
        ["ALTER TABLE t ADD note varchar(20) AFTER name"],
        [RENAME("name", "nick")],
        ["CREATE TABLE products (id int PRIMARY KEY, nick varchar(20), price int)"],
        ["ALTER TABLE t DROP ssn"],
    ):
        run.source(*statements)
        run.sync()
    assert run.target("SELECT nick, note, city FROM t WHERE id = 1") == [("ann", None, "c1")]


@pytest.mark.parametrize(
    ("capture", "statements"),
    [
        ("wal", ["ALTER TABLE t RENAME TO u", "ALTER TABLE u RENAME ssn TO tax"]),
        ("trigger", ["ALTER TABLE t RENAME TO u"]),
        (
            "binlog",
            ["CREATE TABLE u LIKE t", "ALTER TABLE u ADD more int", "INSERT INTO u SELECT *, 1 FROM t"],
        ),
    ],
)
def test_a_renamed_or_copied_table_stops(pipeline, capture, statements):
    run = pipeline(capture, *TABLE)
    wildcard = {"name": "*", "capture": capture}
    run.configure(wildcard, {"name": "t"} | MASK).sync()
    run.source(*statements)
    stops(run, 'may hold what was hidden as "ssn" in table')
    column = "tax" if capture == "wal" else "ssn"
    run.configure(wildcard | {"skip": ["t"]}, {"name": "u", "exclude": [column]}).sync()
    assert run.target("SELECT name FROM u ORDER BY id") == [("ann",), ("bob",)]
    assert SSN not in retained(run)


@BOTH
def test_a_column_that_is_hidden_later_is_so_under_the_tables_former_name(pipeline, hide):
    run = pipeline("compare", *TABLE)
    run.sync()
    run.source("ALTER TABLE t RENAME TO u")
    run.configure({"name": "u", "capture": "compare"}).sync()
    assert retained(run).count(SSN) == 2
    run.configure({"name": "u", "capture": "compare"} | hide).sync()
    assert SSN not in retained(run)


def test_a_detached_partition_stops(pipeline):
    partition = "CREATE TABLE old PARTITION OF t FOR VALUES FROM (0) TO (10)"
    run = pipeline("wal", TABLE[0] + " PARTITION BY RANGE (id)", partition, TABLE[1])
    run.configure({"name": "*", "capture": "wal"}, {"name": "t"} | EXCLUDE).sync()
    run.source("ALTER TABLE t DETACH PARTITION old")
    stops(run, 'column "ssn" may hold what was hidden as "ssn" in table public.t')


@BOTH
def test_no_retained_event_shows_a_column_that_is_hidden_later(pipeline, hide):
    run = pipeline("trigger", *TABLE)
    run.sync()
    assert SSN in retained(run)
    run.configure(ONE | hide)
    assert SSN not in retained(run)
    run.source("UPDATE t SET name = 'anne' WHERE id = 1")
    run.sync()
    run.configure(ONE | hide, more=PARTNER).sync()
    run.run("replay", "--sink", "dst", "--from", 0, "--wait")
    files = "".join(file.read_text() for file in (run.folder / "partner").glob("*.jsonl"))
    assert "anne" in files
    assert SSN not in files + retained(run) + str(run.target.rows("t"))
    if hide is MASK:
        assert run.target.rows("t") == [(1, "anne", "123"), (2, "bob", None)]
    run.configure(ONE).sync()
    assert run.target("SELECT ssn FROM t ORDER BY id") == [(SSN,), (None,)]


@pytest.mark.parametrize("remember", ["rows", "fingerprints"])
@pytest.mark.parametrize(("mask", "value"), [("trim(ssn)", SSN), ("nullif(ssn, ssn)", None)])
def test_a_mask_reaches_the_target_whatever_it_gives(pipeline, remember, mask, value):
    run = pipeline("trigger", *TABLE, remember=remember)
    run.sync()
    run.configure(ONE | {"remember": remember, "derive": {"ssn": mask}}).sync()
    assert run.target.rows("t")[0] == (1, "ann", value)
    run.run("replay", "--sink", "dst", "--from", 0, "--wait")
    assert run.target.rows("t")[0] == (1, "ann", value)


def test_a_stronger_mask_withholds_the_weaker_one(pipeline):
    run = pipeline("trigger", *TABLE, derive={"ssn": "trim(ssn)"})
    run.sync()
    run.configure(ONE | MASK).sync()
    assert SSN not in retained(run)
    assert run.target.rows("t")[0] == (1, "ann", "123")


def test_a_key_that_is_masked_later_is_in_no_event(pipeline):
    run = pipeline(
        "trigger", "CREATE TABLE t (ssn text PRIMARY KEY, v int)", f"INSERT INTO t VALUES ('{SSN}', 1)"
    )
    run.sync()
    run.configure(ONE | MASK).sync()
    events = [json.loads(line) for line in retained(run).splitlines()]
    assert [(event["seq"], event["label"]) for event in events] == [(2, "reset"), (3, "new")]
    assert SSN not in str(events)
    assert run.target("SELECT ssn, v FROM t") == [("123", 1)]
    assert SSN not in str(run.target.rows("t"))


def test_a_mistaken_file_costs_a_sink_that_is_behind_nothing(pipeline):
    run = pipeline("trigger", *TABLE)
    run.sync()
    run.run("pause", "--sink", "dst")
    run.source("UPDATE t SET ssn = 'new' WHERE id = 2", "DELETE FROM t WHERE id = 1")
    run.run("run", "--once", status=None)
    run.configure(ONE | {"exclude": ["id", "ssn"]}).run("resume", "--sink", "dst")
    assert "the key needs it" in run.run("run", "--once", status=None).stderr
    run.configure(ONE).sync()
    run.assert_equal()


def test_the_quarantine_withholds_a_hidden_column(pipeline):
    rule = {"rules": [{"name": "r", "check": "id <> 3", "on_fail": "quarantine"}]}
    run = pipeline("trigger", *TABLE, f"INSERT INTO t VALUES (3, 'cy', '{SSN}')")
    run.target("CREATE TABLE t (id int PRIMARY KEY CHECK (id <> 1), name varchar(20), ssn varchar(20))")
    run.configure(ONE | rule, sink='on_error = "quarantine"').run("run", "--once", status=None)
    assert run.run("quarantine", "--json").stdout.count(SSN) == 2
    run.configure(ONE | rule | EXCLUDE, sink='on_error = "quarantine"')
    listed = json.loads(run.run("quarantine", "--json").stdout)
    assert [each["after"] for each in listed] == [
        {"id": 3, "name": "cy", "ssn": None},
        {"id": 1, "name": "ann", "ssn": None},
    ]
