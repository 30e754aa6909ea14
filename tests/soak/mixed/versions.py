"""The states that a key has been in, and whether the versions in a target tell that story."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from tests.soak import Broken
from tests.soak.mixed.transform import HELD
from tests.soak.mixed.values import brief, plain


@dataclass(eq=False)
class State:
    """A key's row after a commit, a migration or a new transform."""

    row: dict | None
    round: int
    results: list  # What each transform that may have captured the row makes of it.
    is_logged: bool  # The source's log has it, so it must arrive although it was soon overwritten.
    may_repeat: bool = False  # Tailrace cannot know that it equals the state before.
    last_sync: int = -1  # The last round at whose end this was the key's state.
    unknown: set = field(default_factory=set)  # The outputs that Tailrace may not have known of.
    possible: dict = field(default_factory=dict)  # For each output, the values that it may arrive with.
    certain: dict = field(default_factory=dict)  # The outputs that it must arrive with, and their values.

    def conclude(self):
        """Called at the end of its round."""
        rows = [each for each in self.results if isinstance(each, dict)]
        for row in rows:
            for output, value in row.items():
                self.possible.setdefault(output, set()).add(plain(value))
        for output, values in self.possible.items():
            if (
                output.is_synced
                and output not in self.unknown
                and len(values) == 1
                and all(output in row for row in rows)
            ):
                (self.certain[output],) = values

    def is_present(self):
        return all(isinstance(each, dict) for each in self.results)

    def is_absent(self):
        return all(each is None for each in self.results)

    def may_be_absent(self):
        return any(each is None or each is HELD for each in self.results)

    def may_differ_from(self, earlier):
        def is_same(output):
            if output in self.certain and output in earlier.certain:
                return self.certain[output] == earlier.certain[output]
            namesakes = (each for each in earlier.possible if set(each.names) & set(output.names))
            return self.possible[output].union(*map(earlier.possible.get, namesakes)) == {None}

        return not all(map(is_same, self.possible))

    def __str__(self):
        def shown(result):
            return brief({str(each): result[each] for each in result}) if isinstance(result, dict) else result

        marks = ", logged" * self.is_logged + ", synced" * (self.last_sync >= 0)
        return f"round {self.round}{marks}: " + " or ".join(str(shown(each)) for each in self.results)


@dataclass
class Version:
    """A row of a target, or the `after` of an event."""

    row: dict
    end: str | None = None  # "deleted", "reset", or "closed" if the target does not say why it ended.

    def __str__(self):
        return f"{brief(self.row)} {self.end or ''}"


def base_name(name):
    return re.sub(r"(_dropped_\d+)+$", "", name)


def strangers(row, states):
    """The columns of a target's row with a value that none of the states had under such a name."""
    known = defaultdict(set)
    for state in states:
        for output, values in state.possible.items():
            for name in output.names:
                known[name] |= values
    return [
        name
        for name, value in row.items()
        if value is not None and plain(value) not in known[base_name(name)]
    ]


class Story:
    """Aligns one key's versions with its states: in order, with none missing, invented or repeated."""

    def __init__(self, states, since, fixed):
        """`since` is the round in which the target began. The `fixed` outputs stand under their own name."""
        self.states, self.since, self.fixed = states, since, fixed

    def is_due(self, state):
        return state.last_sync >= self.since or (state.is_logged and state.round > self.since)

    def holds(self, row, output, value):
        if output in self.fixed:
            return plain(row.get(output.name)) == value
        return value is None or any(
            plain(row[name]) == value for name in row if base_name(name) in output.names
        )

    def is_whole(self, row, state):
        if state.round <= self.since and state.last_sync < self.since:
            return True
        return all(self.holds(row, output, value) for output, value in state.certain.items())

    def fits(self, row, state):
        return bool(state.possible) and self.is_whole(row, state) and not strangers(row, [state])

    def stands_for(self, version, shown, later):
        """Whether a later state needs no version of its own."""

        def is_shown(output, value):
            if output not in shown.possible or output in shown.unknown:
                return self.holds(version.row, output, value)
            return value in shown.possible[output] or (
                output.may_be_new and plain(version.row.get(output.name)) == value
            )

        return all(is_shown(*each) for each in later.certain.items())

    def skips_nothing(self, version, first, last):
        """Whether no state between those two indexes lacks a version, if `version` shows the first."""
        is_gone = version is None
        for state in filter(self.is_due, self.states[first + 1 : last]):
            if state.is_absent():
                if not is_gone and not version.end:
                    return False
                is_gone = True
            elif state.is_present() and (is_gone or not self.stands_for(version, self.states[first], state)):
                return False
        return True

    def may_follow(self, version, first, last, repeats):
        if not self.skips_nothing(version, first, last):
            return False
        if version is None:
            return True
        span = self.states[first : last + 1]
        if any(state.may_be_absent() for state in span):
            return True
        return version.end != "deleted" and (
            repeats
            or version.end == "reset"
            or any(state.may_repeat for state in span)
            or span[-1].may_differ_from(span[0])
        )

    def check(self, versions, repeats):
        """With `repeats`, a version may equal the one before it."""
        previous, indexes = None, [-1]
        for number, version in enumerate(versions, 1):
            fitting = [index for index, state in enumerate(self.states) if self.fits(version.row, state)]
            if not fitting:
                self.fail(f"version {number} is no state that the row has had", versions)
            indexes = [
                index
                for index in fitting
                if any(each <= index and self.may_follow(previous, each, index, repeats) for each in indexes)
            ]
            if not indexes:
                self.fail(f"version {number} repeats, goes back, or follows a gap", versions)
            previous = version
        if not any(self.skips_nothing(previous, each, len(self.states)) for each in indexes):
            self.fail("the last versions are missing", versions)
        if previous and previous.end and self.states[-1].is_present():
            self.fail("the last version has ended, but the row exists", versions)

    def check_deleted(self, row):
        """A soft delete keeps the row as it last was. `row` is None if the target lacks it."""
        due = [state for state in self.states if state.is_present() and self.is_due(state)]
        candidates = self.states[self.states.index(due[-1]) :] if due else self.states
        if row is None:
            if due:
                self.fail("the deleted row is missing", [])
        elif strangers(row, self.states) or not any(
            state.possible and self.is_whole(row, state) for state in candidates
        ):
            self.fail("the deleted row is not as it last was", [Version(row)])

    def check_leftovers(self, row):
        """Columns that are no longer written hold nothing of another row, even one with this key."""
        gone = [index for index, state in enumerate(self.states) if state.is_absent() and self.is_due(state)]
        if names := strangers(row, self.states[max(gone, default=0) :]):
            self.fail(f"this row never had the values in {names}", [Version(row)])

    def check_kept(self, row, dropped):
        """A row that has stayed since the sync before keeps what it had in the outputs that were dropped."""
        last_round = self.states[-1].last_sync
        recent = [
            each for each in self.states if each.round == last_round or each.last_sync >= last_round - 1
        ]
        if (
            self.since == last_round
            or recent[0].round == last_round
            or not all(map(State.is_present, recent))
        ):
            return
        for output in dropped & recent[0].certain.keys():
            values = set().union(*(each.possible.get(output, ()) for each in recent))
            if not any(self.holds(row, output, value) for value in values):
                self.fail(f"the value of the dropped column {output.name} is lost", [Version(row)])

    def fail(self, complaint, versions):
        lines = [complaint, "The target has:", *(f"  {each}" for each in versions)]
        raise Broken("\n".join([*lines, "The source had:", *(f"  {each}" for each in self.states)]))
