"""What write_csv has written, csv reads back as the same rows."""

import csv
import random

import pytest

from tests.flows.flow import rows, step

NAMES = ["x", "Order ID", "a,b", "c;d", "=f", "7", "Total"]
TEXTS = [
    *[
        None,
        None,
        "",
        " ",
        "a",
        "1",
        "Total",
        "n/a",
        "Meier, Hans",
        "a;1,50",
        "a|b",
        "a\tb",
        '"',
        "a\r\nb",
        "\n",
    ],
    *["=1+1", "'=x", "''@x", " =x", "'", "-1", "'-1", "+49 30 123", " x", "é", "sep=;"],
]


def table(chance):
    names = chance.sample(NAMES[:2], 1) + chance.sample(NAMES[2:], chance.choice([0, 0, 1, 2, 3]))
    chance.shuffle(names)
    special = [[None] * len(names), [""] * len(names), names, [f" {name}" for name in names]]
    values = [
        chance.choice(special) if chance.random() < 0.25 else chance.choices(TEXTS, k=len(names))
        for _ in range(chance.randrange(8))
    ]
    return names, [tuple(row) for row in values]


@pytest.mark.parametrize("seed", range(40))
def test_any_text_comes_back(flow, seed):
    chance = random.Random(seed)
    names, values = table(chance)
    fields = dict.fromkeys(names, "text")
    given = [{name: v for name, v in zip(names, row, strict=True) if v is not None} for row in values]
    both = chance.choice([{}, {}, {"guard_formulas": False}])
    options = chance.choice(
        [{}, {}, {"separator": ";", "bom": True}, {"separator": "tab", "encoding": "UTF-16"}]
    )
    flow.run(step("rows", fields=fields, rows=given), step("write_csv", path="out.csv", **both, **options))
    assert flow.run(step("csv", path="out.csv", **both)) == values
    assert flow.run(step("csv", path="out.csv", fields=fields, **both)) == values


def test_other_programs_read_a_marked_file_as_any_other(flow):
    written = flow.run(rows("n int; v text", (None, None), (1, "a")), step("write_csv", path="out.csv"))
    with (flow.folder / "out.csv").open() as lines:
        assert list(csv.reader(lines)) == [["n", "v"], ["", ""], ["1", "a"]]
    assert flow.run(step("csv", path="out.csv", fields={"n": "int", "v": "text"})) == written
    assert not list(flow.folder.glob(".tailrace-draft-*"))


def test_without_a_header_the_writer_names_the_option(flow):
    source = rows("n int; v text", (None, None), (1, "a"))
    written = flow.run(source, step("write_csv", path="out.csv", header=False))
    assert "read it with keep_empty_rows" in flow.said
    reader = step("csv", path="out.csv", header=False, fields=source["fields"], keep_empty_rows=True)
    assert flow.run(reader) == written


def test_a_file_that_quotes_everything_is_not_marked(flow):
    (flow.folder / "in.csv").write_text('"name"\n"Ann"\n\n')
    assert flow.run(step("csv", path="in.csv")) == [("Ann",)]


@pytest.mark.parametrize("names", ["item,amount", "the item,the amount"])
def test_an_id_that_is_quoted_for_excel_s_sake_is_no_mark(flow, names):
    (flow.folder / "in.csv").write_text(f'"ID",{names}\n1,a,5\n2,b,6\nTotal,,11\n')
    assert "labelled as a total" in flow.fails(step("csv", path="in.csv"))


def test_the_mark_does_not_follow_a_byte_order_mark(flow):
    flow.run(rows("n int; v text", (None, None)), step("write_csv", path="out.csv", bom=True))
    with (flow.folder / "out.csv").open(encoding="utf-8") as lines:
        assert next(csv.reader(lines)) == ["\ufeffn", "v"]
