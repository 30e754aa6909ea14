"""The values that scenarios write, and how they compare across engines.

Each text that is written is a marker: random letters that occur nowhere else, so that a search finds a leak.
"""

import functools
import random
import re
import string
from decimal import Decimal

MARKER_LENGTH = 12
TEXT_TYPES = ("varchar(20)", "varchar(60)", "text")


def new_marker(dice):
    return "".join(dice.choices(string.ascii_lowercase, k=MARKER_LENGTH))


def marker_of(value):
    return value[:MARKER_LENGTH] if isinstance(value, str) and value[:MARKER_LENGTH].isalpha() else None


@functools.lru_cache(maxsize=256)
def expanded(value):
    """A marker that ends in "+" stands for a text that is large enough for PostgreSQL to TOAST it."""
    if isinstance(value, str) and value.endswith("+"):
        return value + random.Random(value).randbytes(1500).hex()
    return value


def is_large(value):
    return isinstance(value, str) and len(value) > 2000


def plain(value):
    """A number equals its digits: SQLite and JSON hold decimals as text, and a retype may convert."""
    if isinstance(value, str) and re.fullmatch(r"-?\d+(\.\d+)?", value):
        return Decimal(value)
    return value


def brief(row):
    return {name: f"{value[:13]}..." if is_large(value) else value for name, value in row.items()}
