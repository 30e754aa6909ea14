"""`check` says each thing once, however many tables, sources and sinks it concerns."""


def numbered(count, statement):
    return "; ".join(statement.format(f"t{number:03}") for number in range(count))


def test_a_note_on_400_tables_takes_three_lines(pipeline):
    run = pipeline("wal", numbered(400, "CREATE UNLOGGED TABLE {} (id int PRIMARY KEY)"), target="sqlite")
    done = run.configure({"name": "*", "capture": "wal", "fallback": "compare"}).run("check")
    assert done.stderr.splitlines() == [
        'source "src": table public.t000: note: t000 is not written to the log; '
        'so it is captured by "compare" in place of "wal"',
        "  hint: ALTER TABLE t000 SET LOGGED",
        "  likewise for 399 more tables: public.t001, public.t002, public.t003, public.t004, public.t005 "
        "and 394 more",
        "no problems found",
    ]
    assert "ALTER TABLE t399 SET LOGGED" in run.run("check", "--table", "t399").stderr
    assert run.run("check", "--verbose").stderr.count("SET LOGGED") == 400


def test_problems_of_several_sinks_are_said_once_and_kept_apart_by_cause(pipeline, database):
    run = pipeline("compare", source="postgres")
    other = database("postgres")
    run.source(numbered(40, "CREATE TABLE {} (id int PRIMARY KEY, n bigint)"))
    for target in (run.target, other):
        target(numbered(38, "CREATE TABLE {0} (id int PRIMARY KEY, n bigint); INSERT INTO {0} VALUES (1)"))
    run.target(
        "CREATE TABLE t038 (id int PRIMARY KEY, n int)", "CREATE TABLE t039 (id int PRIMARY KEY, n int)"
    )
    run.configure({"name": "*", "capture": "compare"}, more=f'[sinks.second]\nurl = "{other.url}"')
    said = run.run("check", status=1).stderr
    assert said.count("hint:") == said.count("is bigint in the source") == 1
    assert [line.split(":")[0] for line in said.splitlines() if "likewise" in line] == [
        "  likewise for 37 more tables",
        '  likewise in sink "second" for 38 tables',
        "  likewise for 1 more column",
    ]


def test_a_sink_that_two_sources_cannot_reach_is_named_once(pipeline, database):
    run = pipeline("compare", "CREATE TABLE t (id int PRIMARY KEY)", target="postgres")
    run.target.url += "_missing"
    more = f'[sources.second]\nurl = "{database("sqlite").url}"'
    run.configure({"source": "*", "name": "*", "capture": "compare"}, more=more)
    assert run.run("check", status=1).stderr.count('sink "dst"') == 1


def test_notes_that_differ_in_details_are_folded(pipeline):
    run = pipeline("binlog", target="sqlite")
    for number in range(8):
        run.source(
            f"CREATE TABLE p{number} (id int PRIMARY KEY)",
            f"CREATE TABLE c{number} (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES p{number} (id) "
            "ON DELETE CASCADE)",
        )
    said = run.configure({"name": "*", "capture": "binlog"}).run("check").stderr
    assert said.count("is scanned after") == 1
    assert "likewise for 7 more tables" in said


def test_notes_on_values_are_folded_whatever_their_columns_are_called(pipeline):
    run = pipeline("compare", "SET sql_mode = ''", source="mariadb", target="postgres")
    for n in range(5):
        run.source(f"CREATE TABLE t{n} (id int PRIMARY KEY, zero{n} date, odd{n} date)")
        run.source(f"INSERT INTO t{n} VALUES ({n}, '0000-00-00', '2020-00-15')")
    said = (
        run.configure({"name": "*", "capture": "compare"}, sink='unfit_values = "null"').run("check").stderr
    )
    assert (said.count("note:"), said.count("likewise for 4 more tables")) == (2, 2)
