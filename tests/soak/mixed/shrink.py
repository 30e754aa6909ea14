"""Takes steps and features out of a failing scenario for as long as it fails in the same way."""

import re
from dataclasses import replace


def kind(complaint):
    """Its first line, without the numbers that shrinking changes."""
    return complaint and re.sub(r"\d+", "", complaint.splitlines()[0])


def simpler_pipelines(scenario):
    yield {"sources": {"a": scenario.sources["a"]}}
    yield {"sinks": {"dw": scenario.sinks["dw"]}}
    yield {"wildcard": False}
    yield {"remember": "rows"}


def shrink(scenario, complaint, play):
    """`play` returns a scenario's complaint, or None. Returns a smaller scenario, with its complaint."""

    def attempt(**changes):
        nonlocal scenario, complaint
        candidate = replace(scenario, **changes)
        if candidate != scenario and kind(found := play(candidate)) == kind(complaint):
            scenario, complaint = candidate, found

    scenario = replace(scenario, steps=scenario.steps[: int(re.match(r"step (\d+)", complaint)[1])])
    for changes in simpler_pipelines(scenario):
        attempt(**changes)
    for size in (8, 3, 1):
        # From the end, so that the steps yet to be tried keep their places. The last one notices the failure.
        for end in range(len(scenario.steps) - 1, 0, -size):
            attempt(steps=scenario.steps[: max(end - size, 0)] + scenario.steps[end:])
    return scenario, complaint
