"""The type `vector`, which MySQL has from version 9 on."""

import struct

import pytest

from tests.harness import ENGINES

pytestmark = pytest.mark.since(mysql=9)


@pytest.mark.parametrize("target", ENGINES)
def test_a_vector_keeps_its_floats(pipeline, target):
    run = pipeline("binlog", source="mysql", target=target)
    run.source(
        "CREATE TABLE t (id int PRIMARY KEY, v vector(3))", "INSERT INTO t VALUES (1, to_vector('[1, 2, 3]'))"
    )
    run.run("check")
    run.sync()
    run.source("INSERT INTO t VALUES (2, to_vector('[-0.5]'))")
    run.sync()
    stored = "CAST(v AS BINARY)" if target == "mysql" else "v"
    found = [bytes(each) for (each,) in run.target(f"SELECT {stored} FROM t ORDER BY id")]
    assert found == [struct.pack("<3f", 1, 2, 3), struct.pack("<f", -0.5)]
    assert run.verify() == {"identical": 2}
    if target == "mysql":
        assert "vector(3)" in run.target("SHOW CREATE TABLE t")[0][1]
