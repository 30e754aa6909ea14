"""Seeded scenarios that combine features on real servers. `./dev soak --mixed --help` lists the options.

`draw` turns a seed into a scenario, which is plain data. `player` carries its steps out, and applies each to
the `model` too. After each "sync" step, `targets` and `leaks` compare what Tailrace wrote with that model.

A round is the steps from one sync to the next. Tailrace may also run within a round, as a daemon, for a
command or until it is killed. What it saw then is unknown, so the model keeps what may have arrived apart
from what must have.
"""
