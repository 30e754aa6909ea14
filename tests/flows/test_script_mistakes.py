"""A mistake in a script gets a message, and no silent NULL."""

import pytest

from tests.flows.flow import rows, step

GIVEN = rows("id int; v text; doc json", (1, "x", '{"n": 1}'))


def script(text, **fields):
    return step("javascript", script=text, **({"fields": fields} if fields else {}))


@pytest.mark.parametrize(
    ("made", "status", "message"),
    [
        (script("var a = 'x'", a="text"), 2, 'a variable "a", but never the field'),
        (script("var b, v = row.v + '!'", v="text"), 2, 'a variable "v", but never the field'),
        (script("row.totl = 1 // row.total = 1", total="int"), 2, 'never sets the field "total"'),
        (script("if (row.a == 1) return false", a="int"), 2, 'never sets the field "a"'),
        (script("row.a = row.vv", a="text"), 1, 'no field "vv"; there are: id, v, doc, a'),
        (script("row.a = parameters.dya", a="text"), 1, 'no parameter "dya"'),
        (script("row.a = 1; row.b = 2", a="int"), 1, "sets row.b, which is not among fields"),
        (script("row.v = 'y'"), 1, "sets row.v, which is not among fields"),
        (script("emit({a: 1, b: 2})", a="int"), 1, "sets row.b, which is not among fields"),
        (script("return {a: 1}", a="int"), 1, "hand it to emit()"),
    ],
    ids=range(10),
)
def test_a_mistake_is_named(flow, made, status, message):
    assert message in flow.fails(GIVEN, made, status=status)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("var a = 'y'; row.a = a", "y"),
        ("if (row.id > 5) row.a = 'y'", None),
        ("row['a'] = row.v.replace(/'|\\//, '') + '//'", "x//"),
        ("['a'].forEach(function (name) { row[name] = Object.keys(row).join(); })", "id,v,doc"),
        ("var copy = JSON.parse(JSON.stringify(row)); copy.a = 'y'; emit(copy)", "y"),
        ("[{n: 'y'}].forEach(function (row) { state.n = row.n; }); row.a = state.n", "y"),
    ],
    ids=range(6),
)
def test_each_way_to_set_a_field_works(flow, text, value):
    assert flow.run(GIVEN, script(text, a="text", id="text"), step("select", fields=["id", "a"])) == [
        ("1", value)
    ]
    assert "always NULL" not in flow.said


def test_a_field_that_only_a_run_can_miss_gets_a_warning(flow):
    flow.run(GIVEN, script("var a = {}; a[row.v] = 1", a="text"))
    assert 'has set the field "a" in no row' in flow.said
