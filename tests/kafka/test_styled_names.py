"""`names` in a Kafka sink, and in the sink of a loader."""

import json

from tests.kafka.records import reconfigure
from tests.kafka.test_loading import load_all
from tests.sinks.test_names import ORDER, ORDERS, SNAKE, contents_of


def test_topics_and_fields_get_the_style_and_keep_their_names(publisher, topics):
    run = publisher(ORDERS, ORDER.format(1), sink=SNAKE)
    run.sync()
    run.source('ALTER TABLE "OrderLine" ADD unit_price int', 'INSERT INTO "OrderLine" VALUES (2, 3, NULL, 4)')
    reconfigure(run, "snake_case", "lower")
    run.sync()
    first, second = (record.value["after"] for record in topics.read(topics.name("public.order_line")))
    assert first == {"line_id": 1, "unit_price": 1, "card_number": "secret1"}
    (later,) = second.keys() - first.keys()
    assert second == {"line_id": 2, "unit_price": 3, "card_number": None, later: 4}


def test_a_loader_names_its_targets_and_hides_by_the_source_s_names(publisher, loader, database):
    run = publisher(ORDERS, ORDER.format(1))
    load = loader(database("sqlite"), sink=SNAKE)
    load_all(run, load)
    run.source("CREATE TABLE order_line (id int PRIMARY KEY)", "INSERT INTO order_line VALUES (7)")
    run.source(ORDER.format(2), 'DELETE FROM "OrderLine" WHERE "lineID" = 1')
    run.sync()
    load.run("check")
    load.sync()
    found = contents_of(load.target)
    assert found.pop("order_line") == [{"line_id": 2, "unit_price": 2, "card_number": "secret2"}]
    assert list(found.values()) == [[{"id": 7}]]
    reconfigure(load, 'name = "*"', 'name = "*"\nexclude = ["CardNumber"]')
    load.sync()
    assert load.target.rows("order_line") == [(2, 2, None)]


def test_a_record_without_a_schema_finds_its_columns_in_another_case(topics, loader, database):
    load = loader(database("postgres"), sink='names = "lower"')
    load.target("CREATE TABLE OrderLine (lineID int PRIMARY KEY, shippedOn date)")
    topic = topics.name("public.OrderLine")
    topics.create(topic)
    source = {"connector": "postgresql", "schema": "public", "table": "OrderLine", "ts_ms": 1}
    value = {"op": "c", "source": source, "before": None, "after": {"lineID": 1, "shippedOn": 1}}
    topics.write(topic, json.dumps(value), json.dumps({"lineID": 1}))
    load.sync()
    assert load.target("SELECT lineid, shippedon::text FROM orderline") == [(1, "1970-01-02")]
