"""A reader guesses only where one reading fits, says what it has guessed, and counts what it leaves out."""

import datetime
import gzip
import io
import json
import zipfile

import openpyxl
import pytest

from tests.flows.flow import rows, step

PRICES = {"item": "text", "price": "numeric"}
PARTS = [("Schraube", "1.50"), ("Mutter", "0.25")]


def saved(flow, name, content, **options):
    (flow.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return step(name.split(".")[1], path=name, **options)


def book(**sheets):
    workbook, out = openpyxl.Workbook(), io.BytesIO()
    workbook.remove(workbook.active)
    for name, lines in sheets.items():
        sheet = workbook.create_sheet(name)
        for line in lines:
            sheet.append(line)
    workbook.save(out)
    return out.getvalue()


def zipped(members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Schraube;1,50\nMutter;0,25\n", {"header": False, "fields": PRICES}),
        ("Schraube;1,50", {"header": False, "fields": PRICES}),
        ("item;price, net\nSchraube;1,50\nMutter;0,25\n", {}),
    ],
)
def test_two_separators_that_fit_are_both_named(flow, text, options):
    source = saved(flow, "in.csv", text, **options)
    assert 'in.csv: both "," and ";" fit as its separator' in flow.fails(source)
    assert flow.run(source | {"separator": ";"})[0][0] == "Schraube"


def test_one_separator_that_fits_is_taken(flow):
    source = saved(flow, "in.csv", "Schraube;1,50\nMutter;2\n", header=False, fields=PRICES)
    assert flow.run(source) == [("Schraube", "1.50"), ("Mutter", "2")]
    assert flow.run(saved(flow, "in.csv", "item;price\n" + "a;1,50\n" * 50)) == [("a", "1,50")] * 50


@pytest.mark.parametrize("gap", ["", "\n"])
def test_one_column_with_commas_loses_no_row(flow, gap):
    source = saved(flow, "in.csv", f"name\n{gap}Meier, Hans\nKurz, Eva\n")
    names = [("Meier, Hans",), ("Kurz, Eva",)]
    assert 'for one column, write separator = "none"' in flow.fails(source)
    assert 'for one column, write separator = "none"' in flow.fails(source | {"separator": ","})
    assert flow.run(source | {"separator": "none"}) == names
    assert flow.run(source | {"fields": {"name": "text"}}) == names
    assert flow.run(saved(flow, "in.csv", "n\n1,5\n2,25\n", fields={"n": "numeric"})) == [("1.5",), ("2.25",)]


@pytest.mark.parametrize("kind", ["csv", "jsonl", "xml", "xlsx"])
@pytest.mark.parametrize(
    ("zip_type", "zips"),
    [
        ("int", ["13520", "17,00", "18,00"]),
        ("numeric(5,0)", ["13520", "17,00", "18,00"]),
        ("numeric", ["13520", "17520", "18,00"]),
    ],
)
def test_an_integer_column_or_a_lone_value_proves_no_decimal_mark(flow, kind, zip_type, zips):
    content = {
        "csv": "zip,amount\n" + "".join(f'"{each}","25,000"\n' for each in zips),
        "jsonl": "\n".join(json.dumps({"zip": each, "amount": "25,000"}) for each in zips),
        "xml": "<r>" + "".join(f'<o zip="{each}" amount="25,000"/>' for each in zips) + "</r>",
        "xlsx": book(a=[["zip", "amount"], *([each, "25,000"] for each in zips)]),
    }[kind]
    source = saved(flow, f"in.{kind}", content, fields={"zip": zip_type, "amount": "numeric"})
    assert '"25,000": its comma may be a decimal mark' in flow.fails(
        source | ({"rows": "/r/o"} if kind == "xml" else {})
    )


def test_a_typo_is_the_only_bad_row(flow):
    def bad_lines(text, **fields):
        source = saved(flow, "in.csv", text, fields=fields)
        return [line for (line,) in flow.run(source, step("select", "csv.errors", fields="line"))]

    assert bad_lines('n\n"18,00"\n1.5\n2.25\n', n="numeric") == [2]
    assert bad_lines('n\n13520\n"18,00"\n', n="int") == [3]
    assert bad_lines("n;m\n18,00;1\n5,00;2\n", n="int", m="int") == []


def test_a_typo_does_not_choose_the_order_of_many_dates(flow):
    source = saved(flow, "in.csv", "day\n" + "03/01/2026\n" * 30 + "13/01/2026\n", fields={"day": "date"})
    assert "say which with date_order" in flow.fails(source)


@pytest.mark.parametrize("verb", ["check", "preview", "run"])
def test_each_guess_is_printed(flow, verb):
    text = "Prices\n\nprice;day\n1,50;25/03/2026\n0,25;01/03/2026\n" + "1,250;01/03/2026\n" * 30
    source = saved(flow, "in.csv", text + "2,5;26/03/2026", fields={"price": "numeric", "day": "date"})
    flow.write(source).call(verb)
    assert (
        'in.csv: guessed separator = ";", the header in line 3, decimal = ",", date_order = "dmy" for "day"'
        in flow.said
    )
    flow.write(source | {"separator": ";", "skip": 2, "decimal": ",", "date_order": "dmy"}).call(verb)
    assert "guessed" not in flow.said
    flow.write(saved(flow, "in.xlsx", book(Empty=[], Parts=[["item"], ["a"]]))).call(verb)
    assert 'guessed sheet = "Parts", the header in line 1' in flow.said


def test_check_refuses_what_the_run_would(flow):
    source = saved(flow, "in.csv", 'item,price\na,"1,500"\n', fields=PRICES)
    flow.write(source).call("check", status=1)
    assert "say which with decimal" in flow.said
    flow.write(source, step("write_csv", "csv.errors", path="bad.csv")).call("check")
    assert not (flow.folder / "bad.csv").exists()


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_rows_that_are_left_out_are_counted_and_can_be_kept(flow, kind):
    content = {
        "csv": "x,y\n1,2\n,\nx,y\n\n3,4\n",
        "xlsx": book(a=[["x", "y"], ["1", "2"], [], ["x", "y"], [], ["3", "4"]]),
    }[kind]
    source = saved(flow, f"in.{kind}", content)
    assert flow.run(source) == [("1", "2"), ("3", "4")]
    assert flow.counts[kind]["left_out"] == 3
    assert f"left out 2 empty row(s), the first at {flow.folder}/in.{kind}:3; keep_empty_rows" in flow.said
    assert "left out 1 row(s) that equal the header" in flow.said
    assert flow.call("run").splitlines()[0].endswith("left out")
    kept = flow.run(source | {"keep_empty_rows": True, "keep_repeated_headers": True})
    assert kept == [("1", "2"), (None, None), ("x", "y"), (None, None), ("3", "4")]
    assert flow.counts[kind]["left_out"] == 0


TABLE = [["item", "price"], ["Schraube", "1.50"], ["Mutter", "0.25"]]


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
@pytest.mark.parametrize(
    ("lines", "message", "remedy"),
    [
        ([*TABLE, ["Total", "1.75"]], "skip_last = 1", {"skip_last": 1}),
        ([*TABLE, [], ["Summe:", "1.75"], ["Source: us", ""]], "skip_last = 1, or more", {"skip_last": 2}),
        ([*TABLE, ["", "the end"]], "skip_last = 1", {"skip_last": 1}),
        ([TABLE[0], ["", "EUR"], *TABLE[1:]], "skip_after_header = 1", {"skip_after_header": 1}),
    ],
)
def test_a_total_or_units_are_refused_with_their_option(flow, kind, lines, message, remedy):
    content = book(a=lines) if kind == "xlsx" else "".join(",".join(line) + "\n" for line in lines)
    source = saved(flow, f"in.{kind}", content, fields=PRICES)
    assert message in flow.fails(source)
    assert flow.run(source | remedy) == PARTS


@pytest.mark.parametrize("label", ["Gesamtergebnis", "Ergebnis", "Total HT", "Total 2026", "Общий итог"])
def test_the_totals_that_spreadsheets_write_are_refused(flow, label):
    assert "in.csv:4: the row is labelled as a total" in flow.fails(
        saved(flow, "in.csv", f"item;price\na;1\nb;2\n{label};3\n")
    )


def test_a_subtotal_is_refused_far_from_the_end_too(flow):
    source = saved(flow, "in.csv", "item;price\na;1\nZwischensumme;1\n" + "b;2\n" * 6)
    assert "in.csv:3: the row is labelled as a total" in flow.fails(source)
    dropping = step("filter", where="item <> 'Zwischensumme'")
    assert len(flow.run(source | {"keep_total_row": True}, dropping)) == 7


def test_a_row_called_total_can_be_data(flow):
    source = saved(flow, "in.csv", "item,price\nTotal,1\nb,2\nc,3\nd,4\ne,5\n")
    assert [item for item, _ in flow.run(source)] == ["Total", "b", "c", "d", "e"]
    source = saved(flow, "in.csv", "item,price\nShell,1\nTotal,2\n", keep_total_row=True)
    assert flow.run(source) == [("Shell", "1"), ("Total", "2")]


def test_units_above_untyped_columns_get_a_warning(flow):
    flow.run(saved(flow, "in.csv", "item,price\n,EUR\na,1\nb,2\n"))
    assert "skip_after_header = 1" in flow.said


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("in.csv", "n,day,at\nn/a,46082,46082.75\n", {}),
        ("in.xlsx", book(a=[["n", "day", "at"], ["n/a", 46082, 46082.75]]), {}),
        ("in.json", '{"n": "n/a", "day": 46082, "at": 46082.75}', {}),
        ("in.xml", '<r n="n/a" day="46082" at="46082.75"/>', {"rows": "/r"}),
    ],
    ids=range(4),
)
def test_placeholders_and_serial_dates_name_their_options(flow, name, content, options):
    source = saved(flow, name, content, fields={"n": "int", "day": "date", "at": "timestamp"}, **options)
    assert 'write null = ["n/a"]' in flow.fails(source)
    source["null"] = ["n/a"]
    assert 'write serial_dates = "1900"' in flow.fails(source)
    assert flow.run(source | {"serial_dates": "1900"}) == [(None, "2026-03-01", "2026-03-01T18:00:00")]
    assert flow.run(source | {"serial_dates": "1904"})[0][1] == "2030-03-02"


def test_a_sheet_is_guessed_only_if_no_other_fits(flow):
    source = saved(flow, "in.xlsx", book(Cover=[["Made on", datetime.date(2026, 3, 1)]], Parts=TABLE))
    assert 'each of its sheets "Cover", "Parts" may hold the rows' in flow.fails(source)
    assert flow.run(source | {"fields": PRICES}) == PARTS
    assert "none of its sheets" in flow.fails(source | {"fields": {"cost": "int"}})
    source = saved(flow, "in.xlsx", book(March=TABLE[:2], April=TABLE), fields=PRICES)
    assert '"March", "April" may hold the rows\n  hint: say which to read with sheet =' in flow.fails(source)
    assert flow.run(source | {"sheet": "April"}) == PARTS


def test_xml_children_are_not_run_together(flow):
    source = saved(flow, "in.xml", "<o><price> <net>10</net> <tax>2</tax> </price></o>", rows="/o")
    for kind in ("numeric", "text"):
        assert 'such as "price/net"' in flow.fails(source | {"fields": {"price": kind}})
    assert flow.run(source | {"fields": {"price": "int"}, "paths": {"price": "price/net"}}) == [(10,)]


DOCUMENTS = {
    "csv": ("v,w\né😀,\n", {}),
    "json": ('[{"v": "é😀"}]', {}),
    "jsonl": ('{"v": "é😀"}\n', {}),
    "xml": ('<?xml version="1.0" encoding="UTF-16"?><r><v>é😀</v></r>', {"rows": "/r"}),
}


@pytest.mark.parametrize("kind", [*DOCUMENTS, "xlsx"])
def test_packed_files_and_byte_order_marks(flow, kind):
    text, options = DOCUMENTS.get(kind, ("", {}))
    plain = text.encode() or book(a=[["v"], ["é😀"]])
    forms = [
        (".gz", gzip.compress(plain[:5]) + gzip.compress(plain[5:]), {}),
        (".ZIP", zipped({"in/": "", "in/a": plain, "__MACOSX/in/._a": "?"}), {}),
        (".zip", zipped({"README": "?", "in/a.txt": plain}), {"member": "*.txt"}),
    ]
    if text:
        forms += [
            ("", ("\ufeff" + text).encode("utf-16-le"), {}),
            (".gz", gzip.compress(("\ufeff" + text).encode("utf-16-be")), {}),
            ("", ("\ufeff" + text).encode(), {"encoding": "windows-1252"}),
        ]
    for suffix, content, more in forms:
        source = saved(flow, f"in.{kind}{suffix}", content, fields={"v": "text"}, **options, **more)
        assert flow.run(source) == [("é😀",)]


def test_xml_is_read_in_the_encoding_that_it_declares(flow):
    text = '<?xml version="1.0" encoding="windows-1252"?><r v="é€"/>'
    assert flow.run(saved(flow, "in.xml", text.encode("cp1252"), rows="/r", fields={"v": "text"})) == [
        ("é€",)
    ]


def test_an_unsound_packed_file_is_refused(flow):
    whole = gzip.compress(b"x,y\n1,2\n")
    bomb = b"x\n" + (b"a" * 2**20 + b"\n") * 20
    for suffix, content, message in [
        ("gz", whole[:-6], "it is cut short"),
        ("gz", whole[:-8] + bytes(8), "it is damaged"),
        ("gz", gzip.compress(bomb), "expands to more than 200 times"),
        ("zip", zipped({"a": bomb}), "expands to more than 200 times"),
        ("zip", zipped({"a": "x\n1\n"})[:-9], "no whole ZIP file"),
        ("zip", zipped({"a": "x", "b": "y"}), 'member = "NAME"; it has "a", "b"'),
    ]:
        assert message in flow.fails(saved(flow, f"in.csv.{suffix}", content))


def test_only_what_a_spreadsheet_would_run_is_guarded(flow):
    plain = ["+49 30 123", "+1 (555) 010-9999", "-1", "-1.5e3", "+0,5", "-"]
    guarded = ["=1+1", "+A1", "-1+1", "@SUM(1)", "-cmd|x", "\t=1", " =1", "'+49"]
    source = rows("t text; n int", *[(text, 1) for text in plain + guarded])
    flow.run(source, step("write_csv", path="out.csv", separator=";"))
    lines = (flow.folder / "out.csv").read_text().splitlines()
    assert lines == ["t;n", *(f"{text};1" for text in plain), *(f'"\'{text}";1' for text in guarded)]


def test_check_reads_only_the_start_of_each_file(flow):
    for name, text in {"a": "n,m\n" + "1,2\n" * 1500 + "x,2\n", "b": "n,m\n1,2\n", "c": "n;m\n1;2\n"}.items():
        (flow.folder / f"{name}.csv").write_text(text)
    source = step("csv", path="*.csv", fields={"n": "int", "m": "int"})
    flow.write(source).call("check")
    assert 'c.csv: guessed separator = ";"' in flow.said
    assert "1 more file(s) had the same guesses" in flow.said
    assert "a.csv:1502" in flow.fails(source)
