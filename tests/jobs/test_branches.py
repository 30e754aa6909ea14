"""Entries that can never run, and after_one_of."""

import itertools
import json
import random
import re
import subprocess

import pytest

from tests.jobs.job import entry, say

CHOICE = [entry("condition", "c", where="${n:-1} = '1'"), say("yes", after="c"), say("no", after_failure="c")]


def chain(first, length):
    """Its last entry is FIRST_LENGTH."""
    names = [first, *(f"{first}_{n + 1}" for n in range(length))]
    return [say(name, after=before) for before, name in itertools.pairwise(names)]


def diamonds(first, length):
    """Branches that meet again, one after another. The last entry is FIRST_LENGTH."""
    names = [first, *(f"{first}_{n + 1}" for n in range(length))]
    return [
        each
        for before, name in itertools.pairwise(names)
        for each in (
            entry("condition", f"{name}c", where="true", after=before),
            say(f"{name}y", after=f"{name}c"),
            say(f"{name}n", after_failure=f"{name}c", after=before),
            say(name, after_one_of=[f"{name}y", f"{name}n"]),
        )
    ]


@pytest.mark.parametrize(
    ("entries", "needs"),
    [
        ([say("other"), say("end", after=["yes", "other", "no"])], '"yes" to succeed and "no" to succeed'),
        ([say("end", after="yes", after_failure="c")], '"yes" to succeed and "c" to fail'),
        (
            [*chain("yes", 40), *chain("no", 3), say("end", after=["yes_40", "no_3"])],
            '"yes_40" to succeed and "no_3" to succeed',
        ),
        (
            [*chain("yes", 2), say("end", after="no", after_one_of=["yes_1", "yes_2"])],
            '"no" to succeed and "yes_1" or "yes_2" to succeed',
        ),
        (
            [*diamonds("yes", 200), *diamonds("no", 200), say("end", after=["yes_200", "no_200"])],
            '"yes_200" to succeed and "no_200" to succeed',
        ),
    ],
    ids=["branches", "both ways", "deep", "one of", "behind many choices"],
)
def test_an_entry_that_can_never_run_is_refused(job, entries, needs):
    said = job.refuses(*CHOICE, *entries, say("later", after=["end", "c"]))
    assert re.findall(r'job.toml:\d+: entry "(\w+)" can never run: it needs (.*), which', said) == [
        ("end", needs)
    ]
    assert "after_one_of" in said


def test_a_called_job_with_such_an_entry_fails_before_it_begins(job):
    job.write(*CHOICE, say("end", after=["yes", "no"]), file="sub.toml")
    assert job.run(entry("job", file="sub.toml"), status=1) == {"job": "failed"}
    assert 'entry "end" can never run' in job.record["error"]


def states_under(entries, outcomes):
    """What docs/jobs.md says of hops."""
    states = {}
    for each, outcome in zip(entries, outcomes, strict=True):
        every, one, failure = (
            {states[name] for name in each[option]} for option in ("after", "after_one_of", "after_failure")
        )
        unmet = (every - {"succeeded"}) | (set() if "succeeded" in one else one)
        if failure and not failure & {"failed", "blocked", "false"}:
            outcome = "skipped"
        elif unmet:
            outcome = "blocked" if unmet & {"failed", "blocked"} else "skipped"
        states[each["name"]] = outcome
    return states


def random_entries(dice):
    entries = []
    for n in range(8):
        hops = {"after": [], "after_one_of": [], "after_failure": []}
        for before in dice.sample(entries, min(n, dice.randint(1, 3))):
            hops[dice.choice(list(hops))].append(before["name"])
        entries.append(entry("condition" if dice.random() < 0.4 else "program", f"e{n}", **hops))
    return entries


def ending_in(each, outcome):
    if each["kind"] == "program":
        return each | {"command": [str(outcome == "succeeded").lower()]}
    return each | {"where": {"succeeded": "true", "false": "false", "failed": "no_such_field"}[outcome]}


def test_exactly_those_are_refused_that_no_outcomes_let_run(job):
    dice, refusals = random.Random(1), 0
    for _ in range(80):
        entries = random_entries(dice)
        ways = list(
            itertools.product(
                *(["succeeded", "failed"] + ["false"] * (each["kind"] == "condition") for each in entries)
            )
        )
        dead = {each["name"] for each in entries}
        for outcomes in ways:
            dead &= {
                name
                for name, state in states_under(entries, outcomes).items()
                if state in ("skipped", "blocked")
            }
        outcomes = dice.choice(ways)
        job.write(*map(ending_in, entries, outcomes))
        result = subprocess.run(job.command("run", "--json"), capture_output=True, text=True)
        named = set(re.findall(r'entry "(\w+)" can never run', result.stderr))
        assert named <= dead
        if dead:
            assert min(dead) in named
            refusals += 1
        else:
            assert job.note(json.loads(result.stdout)) == states_under(entries, outcomes)
    assert 20 <= refusals <= 60


@pytest.mark.parametrize(("n", "branch"), [(1, "yes"), (2, "no")])
def test_branches_meet_again_with_their_rows_and_variables(job, n, branch):
    job.run(
        CHOICE[0],
        entry("program", "yes", command=["echo", "yes"], lines=True, after="c"),
        entry("program", "no", command=["echo", "no"], lines=True, after_failure="c"),
        entry("set", "y", values={"way": "yes"}, after="yes"),
        entry("set", "n", values={"way": "no"}, after="no"),
        say("end", "${line}", "${way}", after_one_of=["y", "n"], per_row=True),
        n=str(n),
    )
    assert job.trace() == [f"{branch}|{branch}"]
    assert job.call("plan").splitlines()[6].split()[1:] == [
        "end",
        "program",
        "y",
        "(one_of),",
        "n",
        "(one_of)",
    ]


def test_after_one_of_needs_a_success(job):
    states = job.run(
        say("good"),
        entry("fail", "bad"),
        entry("condition", "no", where="false"),
        say("one", after_one_of=["bad", "good", "no"]),
        say("none", after_one_of=["bad", "no"]),
        say("not_needed", after_one_of="no"),
        say("alarm", after_failure="none"),
        status=1,
    )
    assert [states[name] for name in ("one", "none", "not_needed", "alarm")] == [
        "succeeded",
        "blocked",
        "skipped",
        "succeeded",
    ]
