"""A few of the seeds of `./dev soak --mixed`, and then the proof that its checks can fail."""

import pytest

from tests.soak import Broken
from tests.soak.mixed.draw import draw
from tests.soak.mixed.player import Player, play
from tests.soak.mixed.scenario import Scenario
from tests.soak.mixed.servers import Servers
from tests.soak.mixed.shrink import shrink

SECRET = "qwhzkxvjpmfb"
HISTORY = Scenario(
    sources={"a": ["postgres", "wal"]},
    sinks={"dw": "sqlite", "files": "jsonl"},
    load="history",
    remember="rows",
    wildcard=False,
    steps=[
        ["hide", "a", "ssn", "exclude", False],
        ["write", "a", ["insert", 1, {"qty": 1, "ssn": SECRET}]],
        ["sync", "purge"],
        ["write", "a", ["update", 1, {"qty": 2}]],
        ["write", "a", ["update", 1, {"qty": 3}]],
        ["sync", "purge"],
    ],
)


@pytest.fixture(scope="module")
def servers():
    with Servers() as started:
        yield started


@pytest.fixture
def played(servers, tmp_path):
    with Player(HISTORY, servers, tmp_path) as player:
        player.play()
        yield player


@pytest.mark.parametrize("seed", range(1, 13))
def test_the_rules_hold_where_features_meet(servers, tmp_path, seed):
    complaint = play(draw(seed), servers, tmp_path)
    assert not complaint, f"./dev soak --mixed --seeds {seed} --shrink\n{complaint}"


@pytest.mark.parametrize(
    ("statements", "complaint"),
    [
        (["UPDATE t SET qty = 9 WHERE qty = 3"], "qty differs"),
        (["UPDATE t SET qty = 9 WHERE qty = 2"], "no state that the row has had"),
        (["DELETE FROM t WHERE qty = 2"], "follows a gap"),
        (["UPDATE t SET _seq = -_seq WHERE qty = 2"], "follows a gap"),
        (["INSERT INTO t (id, qty, _seq, _valid_from, _valid_to) VALUES (1, 1, 0, 'a', 'b')"], "repeats"),
        (["DROP VIEW view_of_qty", "CREATE VIEW view_of_qty AS SELECT id, total qty FROM t"], "view on qty"),
        ([f"CREATE TABLE copy AS SELECT '{SECRET}'"], "hidden value is in the table copy"),
    ],
)
def test_a_wrong_target_is_noticed(played, statements, complaint):
    played.databases["dw"](*statements)
    with pytest.raises(Broken, match=complaint):
        played.check()


@pytest.mark.parametrize(("file", "place"), [("state/extra", "state folder"), ("output.log", "output")])
def test_a_leak_is_noticed(played, file, place):
    with (played.folder / file).open("a") as opened:
        opened.write(SECRET)
    with pytest.raises(Broken, match=f"hidden value is in the {place}"):
        played.check()


def test_a_seed_draws_the_same_steps_and_they_can_be_read_again():
    assert Scenario.parse(draw(7).text()) == draw(7)


def test_shrinking_keeps_only_the_steps_that_matter():
    needed = [HISTORY.steps[3], HISTORY.steps[5]]

    def judge(scenario):
        return f"step {len(scenario.steps)}: wrong" if needed[0] in scenario.steps else None

    assert shrink(HISTORY, judge(HISTORY), judge)[0].steps == needed
