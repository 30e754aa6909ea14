"""Files as people save them, and files that are safe to open."""

import contextlib
import datetime
import http.server
import threading
import zipfile

import openpyxl
import pytest

from tests.flows.flow import rows, step

FIELDS = {"order_id": "bigint", "name": "text", "amount": "numeric(8,2)", "day": "date"}
CLEAN = "order_id,name,amount,day\n1,张三,1234.5,2026-03-01\n2,b,-2,2026-03-25\n"
EXPECTED = [(1, "张三", "1234.50", "2026-03-01"), (2, "b", "-2.00", "2026-03-25")]
SEMICOLONS = CLEAN.replace(",", ";")


def dated(first, second):
    return CLEAN.replace("2026-03-01", first).replace("2026-03-25", second)


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " , "),
    "a named separator": "sep=^\n" + CLEAN.replace(",", "^"),
    "a byte-order mark": "\ufeff" + CLEAN,
    "Windows": CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "a title": "Orders, March\nPrinted today;by;the;shop;itself\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "headings in words": CLEAN.replace("order_id,name", '"Order ID",NAME'),
    "other columns": "x,day,amount,name,order_id\n,2026-03-01,1234.5,张三,1\n,2026-03-25,-2,b,2",
    "a repeated header": CLEAN + CLEAN.splitlines()[0],
    "decimal commas": SEMICOLONS.replace("1234.5", "1.234,50 €"),
    "accounts": CLEAN.replace("1234.5", '"$1,234.50"').replace("-2,", "(2.00),"),
    "Swiss": CLEAN.replace("1234.5", "1'234.50").replace("\n2,", "\n2.0,"),
    "full-width digits": dated("２０２６／３／１", "2026-03-25").replace("1234.5", "１２３４．５"),  # noqa: RUF001
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "quoted headings and empty rows": CLEAN.replace("order_id", '"Order ID"') + ",,,\n",
    "points in dates": dated("1.3.2026", "25.03.2026"),
    "the day first": dated("01/03/2026", "25/03/2026"),
    "the month first": dated("3/1/2026", "3/25/2026 12:00 AM"),
    "named months": dated('"March 1st, 2026"', "25-MAR-2026"),
    "the year first": dated("2026年3月1日", "20260325"),
}


def csv(flow, text, **options):
    (flow.folder / "in.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return step("csv", path="in.csv", **{"fields": FIELDS} | options)


@pytest.mark.parametrize("way", SAVED)
def test_a_csv_file_gives_the_clean_result(flow, way):
    assert flow.run(csv(flow, SAVED[way])) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message", "remedy"),
    [
        (CLEAN.encode("gbk"), "in.csv:2: this is no UTF-8 text", {"encoding": "GBK"}),
        (CLEAN.encode("utf-16-le"), "in.csv:1: this is no UTF-8 text", {"encoding": "UTF-16LE"}),
        (
            dated("01/03/2026", "2026-03-25"),
            'in.csv:2: field "day" has "01/03/2026": its day or its month',
            {"date_order": "dmy"},
        ),
        (dated("01.03.26", "25.03.26"), "has no century", {"formats": {"day": "DD.MM.YY"}}),
        (
            SEMICOLONS.replace("1234.5", "1234.50").replace("-2;", "-2.000;"),
            "its point may be a decimal mark",
            {"decimal": "."},
        ),
        (CLEAN.split("\n", 1)[1], 'has no column "order_id"', {"header": False}),
    ],
)
def test_what_is_ambiguous_is_named_and_has_a_remedy(flow, text, message, remedy):
    assert message in flow.fails(csv(flow, text))
    assert flow.run(csv(flow, text, **remedy)) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("order_id;name;amount;day\n1;a;1.230;", "its point may be a decimal mark"),
        ('order_id,name,amount,day\n1,a,"1,230",', "its comma may be a decimal mark"),
        (
            SEMICOLONS.replace("-2;", "-2,5;"),
            'in.csv:3: field "amount" has "-2,5": the file\'s decimal mark is "."',
        ),
        (dated("25/03/2026", "03/25/2026"), 'in.csv:3: field "day"'),
        (CLEAN.replace("1234.5", "0.125"), "numeric(8,2) cannot hold a value exactly"),
        (CLEAN + "Total,2\n", "in.csv:4: the row has 2 value(s), and the header 4"),
        (CLEAN + "3,Doe, J.,1,2026-03-01\n", "in.csv:4: the row has 5 value(s)"),
        (CLEAN + '3,"open,1,\n', "in.csv:4: a quotation mark is never closed"),
        (CLEAN + '3,"' + "x" * 2**25, "in.csv:4: the row has more than 16 MiB"),
        (CLEAN + "," * 9999, "more than 2000 values"),
        (CLEAN.replace("amount", "sum"), 'the header in line 1 has no column "amount"'),
        ("", "in.csv: it is empty"),
    ],
    ids=range(12),
)
def test_a_bad_file_is_reported_with_its_place(flow, text, message):
    assert message in flow.fails(csv(flow, text))


def test_bad_rows_can_go_their_own_way(flow):
    source = csv(flow, CLEAN + '3,"two\nlines",NA,\nx,c,1,\n5\n', null="NA")
    assert flow.run(source, step("select", "csv.errors", fields=["line", "field"])) == [
        (6, "order_id"),
        (7, None),
    ]
    assert flow.counts["csv"]["out"] == 3


def test_many_files_without_fields_are_text(flow):
    for name, text in {
        "a/10.csv": "b;a\n4;3",
        "a/2.CSV": "Title\na,b\n1,\n",
        "a/b/c.csv": 'a,b\n5,""',
        "a/.x.csv": "?",
    }.items():
        (flow.folder / name).parent.mkdir(exist_ok=True)
        (flow.folder / name).write_text(text)
    found = flow.run(
        step("csv", path="a/**/*.csv", file_field="f", line_field="n"),
        step("derive", derive={"f": "right(f, 5)"}),
    )
    assert found == [("1", None, "2.CSV", 3), ("3", "4", "0.csv", 2), ("5", "", "c.csv", 2)]
    assert flow.run(
        step("csv", path="a/10.csv", separator="none", header=False, fields={"line": "text"})
    ) == [("b;a",), ("4;3",)]
    assert "there is no file" in flow.fails(step("csv", path="b/*.csv"))


def workbook(path, *lines, epoch=None):
    book = openpyxl.Workbook()
    book.epoch = epoch or book.epoch
    book.active.sheet_state = "hidden"
    sheet = book.create_sheet("Orders")
    book.active = 1
    for line in lines:
        sheet.append(line)
    path.parent.mkdir(exist_ok=True)
    book.save(path)


def test_workbooks_give_the_clean_result(flow):
    header = ["Order ID", "Name", None, "Amount", "Day"]
    workbook(
        flow.folder / "1.xlsx",
        ["Orders"],
        [],
        header,
        [1, "张三", None, 1234.4999999999998, datetime.date(2026, 3, 1)],
        epoch=datetime.datetime(1904, 1, 1),
    )
    workbook(flow.folder / "sub/2.xlsx", header, [], ["2", " b", None, "-2,00", "25.3.2026"])
    (flow.folder / "~$1.xlsx").write_text("a lock")
    assert flow.run(step("xlsx", path="**/*.xlsx", fields=FIELDS)) == EXPECTED
    assert 'did you mean "Orders"' in flow.fails(step("xlsx", path="1.xlsx", sheet="Order"))
    workbook(flow.folder / "1.xlsx", header, [1, "a", None, "=1+1"])
    assert "a formula in row 2 has never been computed" in flow.fails(step("xlsx", path="1.xlsx"))
    workbook(flow.folder / "1.xlsx", header, [], [1.5])
    assert '1.xlsx:3: field "order_id" has "1.5"' in flow.fails(step("xlsx", path="1.xlsx", fields=FIELDS))


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        (b"<a>" + b" " * 2**25 + b"</a>", "expands to more than 200 times"),
        (b'<!DOCTYPE a [<!ENTITY e SYSTEM "flow.toml">]><a>&e;</a>', "has a DOCTYPE"),
        (b"<a>" * 300, "nested too deeply"),
        (b"<a>", "is no sound XML"),
    ],
    ids=range(4),
)
def test_an_unsound_workbook_is_refused(flow, xml, message):
    with zipfile.ZipFile(flow.folder / "in.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", xml)
    assert message in flow.fails(step("xlsx", path="in.xlsx"))


def document(flow, kind, text, **options):
    (flow.folder / "in").write_text(text)
    return step(kind, path="in", **{"fields": FIELDS} | options)


def test_xml_is_read_by_xpath(flow):
    text = """<?xml version="1.0"?><shop day="1.3.2026"><order Order-ID="1">
      <name><![CDATA[张]]>&#19977;</name>
      <p:amount>1234.5</p:amount></order></shop>"""
    assert flow.run(document(flow, "xml", text, rows="//order", paths={"day": "../@day"})) == EXPECTED[:1]


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("xml", '<!DOCTYPE r [<!ENTITY e SYSTEM "flow.toml">]><r><name>&e;</name></r>', "declares entities"),
        ("xml", "<r>" * 99999 + "</r>" * 99999, "nested more than 200"),
        ("xml", "<r>\n<a></r>", "in:2: this is no XML"),
        ("xml", "<a>\n<r><name/><name/></r></a>", 'in:2: field "name": it finds several values'),
        ("json", '[{"r": {"order_id": 1}},\n{"r": {"order_id": 1}', "in:2: this is no JSON"),
        ("json", '[{"r": {"order_id": 1}},\n{"r": {"order_id": 1.5}}]', 'in:2: field "order_id" has "1.5"'),
        ("json", "[" * 99999 + "]" * 99999, "nested more than 200"),
        ("jsonl", '{"r": {"name": "a"}}\n\n{"r": {"x": 1}}', "in:3: it has none of the fields"),
    ],
    ids=range(8),
)
def test_a_bad_document_is_reported_with_its_place(flow, kind, text, message):
    assert message in flow.fails(document(flow, kind, text, rows="//r" if kind == "xml" else "$..r"))


def test_json_is_read_by_path_and_in_stages(flow):
    text = """{"data": [{"orderId": 1, "who": {"full name": "\\u5f20三"}, "amount": 1.2345e3,
        "day": "2026-03-01", "items": [{"n": 12345678901234567890.1}, {"n": null}]}]}"""
    first = document(flow, "json", text, rows="$.data[*]", paths={"name": "who['full name']"})
    assert flow.run(first) == EXPECTED[:1]
    first["fields"] = {"name": "text", "items": "json"}
    second = step("json", "json", field="items", fields={"n": "numeric"})
    assert flow.run(first, second, step("select", drop="items")) == [
        ("张三", "12345678901234567890.1"),
        ("张三", None),
    ]


TEXTS = ["=1+1", "'=x", "@a", "-1", " padded ", 'a,"b"\r\nc', "007", "_x0041_", "é😀", "1.3.2026"]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("csv", {}),
        ("csv", {"separator": ";", "decimal": ",", "encoding": "GB18030"}),
        ("jsonl", {}),
        ("xlsx", {}),
    ],
)
def test_what_is_written_reads_back_the_same(flow, kind, options):
    fields = (
        "t text; i bigint; d numeric; f float; b boolean; day date; "
        "at timestamp; z timestamptz; c time; u uuid; j json; y bytea"
    )
    values = (
        2**63 - 1,
        "-0.125",
        1e-7,
        True,
        "2026-03-01",
        "2026-03-01 09:30:00.25",
        "0001-03-01 09:30:00.000001Z",
        "09:30:00",
        "32a90116-b125-8c4e-ad0b-8b6c5cfd0a93",
        '{"a":[1]}',
        "\\x00ff",
    )
    source = rows(fields, *[(text, *values) for text in TEXTS], (None, -1, *[None] * 10))
    written = flow.run(source, step(f"write_{kind}", path="out", **options))
    assert flow.run(step(kind, path="out", fields=source["fields"], trim=False, **options)) == written


def test_text_stays_text_in_spreadsheets(flow):
    source = rows("t text; n numeric(4,1); day date", *[(text, -1, "2026-03-01") for text in TEXTS[:4]])
    flow.run(
        source, step("write_csv", path="a.csv", bom=True), step("write_xlsx", path="a.xlsx", sheet="Mine")
    )
    lines = (flow.folder / "a.csv").read_text().splitlines()
    assert lines == [
        "\ufefft,n,day",
        *(f'"\'{text}",-1.0,2026-03-01' for text in TEXTS[:3]),
        "-1,-1.0,2026-03-01",
    ]
    cells = list(openpyxl.load_workbook(flow.folder / "a.xlsx")["Mine"].iter_rows(min_row=2))
    assert [(row[0].data_type, row[0].value) for row in cells] == [("s", text) for text in TEXTS[:4]]
    assert [cell.value for cell in cells[0][1:]] == [-1, datetime.datetime(2026, 3, 1)]
    assert "row 1: latin1 has no form" in flow.fails(
        rows("t text", ("张",)), step("write_csv", path="b", encoding="latin1")
    )


class Echo(http.server.BaseHTTPRequestHandler):
    def do_GET(self):  # noqa: N802
        self.send_response(404 if "missing" in self.path else 200)
        self.end_headers()
        self.wfile.write(f'{{"path": "{self.path}", "key": "{self.headers["Key"]}"}}'.encode())


@contextlib.contextmanager
def serving():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_http_gets_once_or_for_each_row(flow):
    parsed = [
        step("json", "http", field="body", fields={"path": "text", "key": "text"}),
        step("select", drop="body"),
    ]
    with serving() as place:
        assert flow.run(step("http", url=f"http://{place}/a", headers={"Key": "k"}), *parsed) == [("/a", "k")]
        each = step("http", "rows", url_from=f"'http://{place}/' || url_encode(v)", status_field="status")
        found = flow.run(rows("v text", ("a/b",), ("missing",)), each, *parsed)
        assert found == [("a/b", 200, "/a%2fb", "None"), ("missing", 404, "/missing", "None")]
        assert "status 404" in flow.fails(step("http", url=f"http://me:secret@{place}/missing"))
        assert "secret" not in flow.said
        assert "larger than max_size" in flow.fails(
            step("http", url=f"http://{place}/{'x' * 2000}", max_size="1kB")
        )
        assert "line break" in flow.fails(
            step("http", url=f"http://{place}", headers={"A": "b\nC: d"}), status=2
        )
    assert "Unsupported protocol" in flow.fails(step("http", url=f"file://{flow.file}"))


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ('n\n"2,5"\n1.250\n3.75\n', {"n": "numeric"}),
        ("n\n25/03/2026\n01/02/2026\n03/25/2026\n", {"n": "date"}),
    ],
)
def test_no_guess_rests_on_a_doubtful_value(flow, text, fields):
    errors = flow.run(csv(flow, text, fields=fields), step("select", "csv.errors", fields=["line", "error"]))
    assert "say which with" in dict(errors)[3]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (",value\n0,10\n1,20\n", [("0", "10"), ("1", "20")]),
        ("Report\nof,today\n\na,b,c,d\n1,2,3,4\n5,6,7,8\n", [("1", "2", "3", "4"), ("5", "6", "7", "8")]),
        ("a,b,c\n1,,\n2,,\n3,x,y\n", [("1", None, None), ("2", None, None), ("3", "x", "y")]),
        ("id,note\n1,a\n2,one, two, three\n3,b,c,d\n", "in.csv:3: the row has 4 value(s), and the header 2"),
        ("name\nAnn\nDoe, Jane\n", [("Ann",), ("Doe, Jane",)]),
        ("Report,2026-01-01,\na,b,c\n1,2,3\n", "line 1 names fewer columns than the rows have"),
    ],
)
def test_without_fields_no_row_is_taken_for_a_title_unnoticed(flow, text, expected):
    source = {name: value for name, value in csv(flow, text).items() if name != "fields"}
    if isinstance(expected, str):
        assert expected in flow.fails(source)
    else:
        assert flow.run(source) == expected
        assert ("line 4 is taken for the header" in flow.said) == text.startswith("Report")


def test_a_later_file_must_not_have_more_columns(flow):
    (flow.folder / "a.csv").write_text("x,y\n1,2\n")
    (flow.folder / "b.csv").write_text("y,x,z\n1,2,3\n")
    assert 'b.csv: it has a column "z"' in flow.fails(step("csv", path="*.csv"))


@pytest.mark.parametrize(
    ("kind", "path", "text", "is_sound"),
    [
        ("json", "$.items[*]", '{"items": []}', True),
        ("json", "$.items[*]", '{"error": "rate limit"}', False),
        ("xml", "/all/items/item", "<all><note/><items> </items></all>", True),
        ("xml", "//item[@a > 1]", '<all><item a="1"/></all>', True),
        ("xml", "/all/iten", '<all><item a="1"/></all>', False),
        ("xml", "/all/item", "<error/>", False),
    ],
)
def test_a_document_without_a_place_for_rows_is_no_empty_list(flow, kind, path, text, is_sound):
    (flow.folder / "in").write_text(text)
    source = step(kind, path="in", rows=path, fields={"a": "int"})
    if not is_sound:
        assert "nothing where rows points" in flow.fails(source)
    assert flow.run(source | {"may_be_empty": not is_sound}) == []


def test_xml_text_is_whole_or_refused(flow):
    source = step("xml", path="in", rows="/r", fields={"t": "text", "amuont": "int"})
    (flow.folder / "in").write_text(
        "<r><t><b>Ann</b> <b>Lee</b> &#x1F600;&amp;<![CDATA[&x;]]></t><amount>1</amount></r>"
    )
    assert flow.run(source) == [("Ann Lee 😀&&x;", None)]
    assert 'no row has the field "amuont"' in flow.said
    for reference in ("&#xD83D;", "&#0;", "&nbsp;"):
        (flow.folder / "in").write_text(f"<r>\n<t>a{reference}b</t></r>")
        assert f"in:2: {reference} names no character" in flow.fails(source)


def test_durations_and_failed_formulas_in_a_workbook(flow):
    book = openpyxl.Workbook()
    for row in (
        ["took", "v"],
        [datetime.timedelta(hours=30, minutes=5), "#N/A"],
        [datetime.timedelta(hours=3), "x"],
    ):
        book.active.append(row)
    book.save(flow.folder / "in.xlsx")
    assert 'in.xlsx:2: field "v" has "#N/A": its formula has failed' in flow.fails(
        step("xlsx", path="in.xlsx")
    )
    assert flow.run(step("xlsx", path="in.xlsx", null="#N/A")) == [("30:05:00", None), ("03:00:00", "x")]


def test_two_steps_cannot_write_one_file(flow):
    steps = [rows("a int", (1,)), step("write_csv", path="o.csv"), step("write_jsonl", path="./o.csv")]
    assert "another step writes" in flow.fails(*steps, status=2)


def test_a_bad_integer_says_nothing_of_the_decimal_mark(flow):
    source = csv(flow, "n,price\n1,2.500\n1.125,3.750\n", fields={"n": "int", "price": "numeric"})
    assert flow.run(source, step("log", "csv.errors"), step("select", "csv")) == [(1, "2.500")]
