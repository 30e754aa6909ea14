"""What an inheriting table hides stays hidden when its parent takes over its rows."""

import pytest

SSN = "123-45-6789"
PARENT = {"name": "t", "capture": "compare"}


@pytest.mark.parametrize("choice", ["exclude", "include"])
def test_a_parent_stops_before_it_shows_what_its_heir_hid(pipeline, choice):
    run = pipeline(
        "compare",
        "CREATE TABLE t (id int PRIMARY KEY, ssn text)",
        "CREATE TABLE child (PRIMARY KEY (id)) INHERITS (t)",
        f"INSERT INTO child VALUES (1, '{SSN}')",
        source="postgres",
        target="sqlite",
    )
    run.configure(PARENT, PARENT | {"name": "child", "exclude": ["ssn"]}).sync()
    run.configure(PARENT)
    assert 'may hold what was hidden as "ssn" in table public.child' in run.fails(2)
    assert run.target.rows("t") == []
    run.configure(PARENT | {choice: ["ssn"]}).sync()
    assert run.target("SELECT id FROM t") == [(1,)]
    assert (SSN in run.run("tail", "--from", 0).stdout) == (choice == "include")
