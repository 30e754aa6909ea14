"""Hidden values stay out of rows that are read by name between two looks at the catalog."""

import pytest


@pytest.mark.parametrize("capture", ["compare", "reload", "trigger", "timestamp"])
def test_a_poll_between_two_looks_at_the_catalog_reads_no_hidden_value(pipeline, capture):
    tailrace = pipeline(
        capture,
        "CREATE TABLE t (id int PRIMARY KEY, note text, ssn text, at timestamptz DEFAULT now())",
        "INSERT INTO t VALUES (1, 'open', 'a-secret')",
        source="postgres",
        target="sqlite",
        exclude=["ssn", "at"],
        every="50ms",
        **({"timestamp_column": "at"} if capture == "timestamp" else {}),
    )
    tailrace.source("CREATE INDEX ON t (at)")
    with tailrace.daemon():
        tailrace.await_rows([(1, "open")])
        tailrace.source(
            "ALTER TABLE t DROP note; ALTER TABLE t RENAME ssn TO note; ALTER TABLE t ADD ssn text; "
            "UPDATE t SET at = now()"
        )
        tailrace.await_message("may hold what was hidden")
    assert "a-secret" not in tailrace.run("tail", "--from", 0).stdout
