"""What a table's options make of a row, computed without Tailrace."""

from dataclasses import dataclass, field

from tests.soak.mixed.values import TEXT_TYPES

# Each expression as Tailrace reads it, and as the model computes it for a value that is not NULL.
EXPRESSIONS = {
    "redact({})": lambda value: "***",
    "mask({}, 0, 4)": lambda value: "*" * (len(value) - 4) + value[-4:]
    if len(value) > 4
    else "*" * len(value),
    "length({})": len,
    "{} * 2": lambda value: value * 2,
    "{} + 1": lambda value: value + 1,
    "{} % 3 <> 0": lambda value: value % 3 != 0,
    "{} % 4 <> 1": lambda value: value % 4 != 1,
    "{} < 800": lambda value: value < 800,
    "{} < 1000": lambda value: value < 1000,
}
HELD = "held"


@dataclass(eq=False)
class Output:
    """A column as sinks get it. Another type or another mask is another output with the same name."""

    names: list  # All that it has had; the last is the present one.
    is_synced: bool = False  # It existed at a sync, so Tailrace must know of it.
    may_have_moved: bool = False  # Its earlier values may stand under an earlier name, or in a copy.
    may_be_new: bool = False  # It was renamed without evidence, and may have arrived as a new column.

    @property
    def name(self):
        return self.names[-1]

    def __str__(self):
        return "/".join(self.names)


@dataclass(eq=False)
class Column:
    """A column of the source."""

    names: list
    type: str
    mask: str | None = None  # "exclude", or one of the expressions.
    is_in_wildcard: bool = False  # The wildcard hides it; if there is no mask, `include` lifts that.
    is_newly_hidden: bool = False  # Tailrace may not have seen the mask yet.
    rounds: set = field(default_factory=set)  # Those in which it was added or dropped.
    markers: set = field(default_factory=set)  # All that it has held.
    recent_markers: set = field(default_factory=set)  # Those that it has held in this round.

    def __post_init__(self):
        self.clear = self.output = Output(self.names)

    def is_text(self):
        return self.type in TEXT_TYPES

    @property
    def name(self):
        return self.names[-1]


@dataclass
class Formula:
    expression: str
    column: Column

    def text(self):
        return self.expression.format(self.column.name)

    def value(self, row, by_name):
        """A row from before a swap has another column under the name, which Tailrace may read instead."""
        column = self.column
        namesakes = (each for each in row if each.name == column.name and each.is_text() == column.is_text())
        return evaluate(self.expression, row.get(next(namesakes, column) if by_name else column))


def evaluate(expression, value):
    return None if value is None else EXPRESSIONS[expression](value)


@dataclass
class Transform:
    where: Formula | None = None
    rule: Formula | None = None
    on_fail: str = "warn"
    derived: dict = field(default_factory=dict)  # A formula for each output.

    def formulas(self):
        return list(filter(None, (self.where, self.rule, *self.derived.values())))

    def reads(self, column):
        return any(each.column is column for each in self.formulas())

    def apply(self, row, by_name=False):
        """The value of each output; None for a row that is gone or filtered out; or HELD."""
        if row is None or (self.where and not self.where.value(row, by_name)):
            return None
        if self.rule and self.on_fail == "quarantine" and self.rule.value(row, by_name) is False:
            return HELD
        result = {output: formula.value(row, by_name) for output, formula in self.derived.items()}
        for column, value in row.items():
            if column.output:
                result[column.output] = evaluate(column.mask, value) if column.mask else value
        return result
