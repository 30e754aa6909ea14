"""From version 9.6 on, MySQL logs what a foreign key cascades."""

import pytest

from tests.capture.test_cascades import PARENT, child

pytestmark = pytest.mark.since(mysql="9.6")


@pytest.mark.parametrize("capture", ["binlog", "trigger"])
def test_each_cascade_arrives_once(pipeline, capture):
    run = pipeline(capture, *PARENT, *child(), source="mysql", target="sqlite")
    run.sync()
    run.events()
    run.source("DELETE FROM parent WHERE id = 1", "UPDATE parent SET id = 7 WHERE id = 2")
    run.sync()
    assert sorted(run.changes()) == [("changed", (2, 2, None), (2, 7, None)), ("deleted", (1, 1, None), None)]
    run.assert_equal()
