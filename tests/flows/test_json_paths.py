"""A field's path may start at the row, above it, or at the document's root."""

import json

from tests.flows.flow import step


def read(flow, documents, rows, **paths):
    (flow.folder / "in.json").write_text("".join(f" {json.dumps(each)}\n" for each in documents))
    return step("jsonl", path="in.json", rows=rows, fields=dict.fromkeys(paths, "int"), paths=paths)


def test_a_path_reaches_the_root_and_the_objects_between(flow):
    orders = [{"id": 1, "lines": [{"id": 10, "@n": 5}, {"id": 11}]}, {"lines": [{"id": 20}], "id": 2}]
    documents = [{"id": 7, "orders": orders}, {"id": 8, "orders": [{"lines": [{"id": 30}]}]}]
    paths = {"a": "$$.id", "b": "^^.id", "c": "^.id", "d": "@.id", "e": "id", "f": "@n"}
    for rows in ["$.orders[*].lines[*]", "$..lines[*]"]:
        assert flow.run(read(flow, documents, rows, **paths)) == [
            (7, 7, 1, 10, 10, 5),
            (7, 7, 1, 11, 11, None),
            (7, 7, 2, 20, 20, None),
            (8, 8, None, 30, 30, None),
        ]
    assert "more ^ than" in flow.fails(read(flow, documents, "$.orders[*]", a="^^.id"))


def test_a_dollar_is_taken_only_where_one_reading_fits(flow):
    order = {"id": 1, "lines": [{"n": 5}, {"n": 6}]}
    assert flow.run(read(flow, [order], "$.lines[*]", order_id="$.id", n="$.n")) == [(1, 5), (1, 6)]
    assert flow.run(read(flow, [order], "$", order_id="$.id")) == [(1,)]
    for documents in [[{"id": 1, "lines": [{}, {"id": 10}]}], [order, {"lines": [{"id": 10}]}]]:
        said = flow.fails(read(flow, documents, "$.lines[*]", order_id="$.id"))
        assert 'field "order_id": its path is found both in a row and at' in said
        assert '"$$.id" for the root\'s, or "@.id"' in said
