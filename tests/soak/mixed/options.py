"""The steps that change a table's options, and the configuration that results."""

from tests.harness import toml
from tests.soak.mixed.table import LOG_TABLE, STAMP
from tests.soak.mixed.transform import Formula, Output
from tests.soak.mixed.values import TEXT_TYPES
from tests.soak.mixed.writes import expect

ORIGIN = "origin"


def formula(table, expression, name):
    if expression is None:
        return None
    column = table.column(name)
    expect(column and column.type in (TEXT_TYPES if "length" in expression else ("int", "bigint")))
    return Formula(expression, column)


def where(model, table, expression, name):
    table.transform.where = formula(table, expression, name)


def rule(model, table, expression, name, on_fail):
    table.transform.rule, table.transform.on_fail = formula(table, expression, name), on_fail


def derive(model, table, derived_name, expression, name):
    new, derived = formula(table, expression, name), table.transform.derived
    table.transform.derived = {each: derived[each] for each in derived if each.name != derived_name}
    if new:
        table.transform.derived[Output([derived_name], may_have_moved=True)] = new


def hide(model, table, name, mask, in_wildcard):
    column = table.column(name)
    expect(column and column.type in TEXT_TYPES and column.mask != mask)
    expect(not any(each is not column and each.markers & column.markers for each in table.columns))
    namesakes = [each for each in table.dropped if set(each.names) & set(column.names)]
    if table.engine != "postgres":  # One that went as this one came may have been renamed to it.
        namesakes += [each for each in table.dropped if each.is_text() and each.rounds & column.rounds]
    has_past = table.load != "upsert" or namesakes or len(column.names) > 1 or column.clear.may_have_moved
    if has_past or table.transform.rule:
        model.may_wait.add(table)
    model.erasable.setdefault(table, []).extend(each.clear for each in [column, *namesakes])
    model.erasable[table] += filter(None, [column.output])
    for each in [column, *namesakes]:
        each.clear.is_synced, each.clear.may_have_moved = False, True
    column.mask, column.is_newly_hidden = mask, True
    column.is_in_wildcard = in_wildcard and model.scenario.wildcard
    column.output = None if mask == "exclude" else Output(column.names, may_have_moved=True)


def reveal(model, table, name):
    """By `include` if the wildcard hides the column."""
    column = table.column(name)
    expect(column and column.mask and table not in model.outdated)
    column.mask, column.output = None, column.clear
    column.clear.is_synced, column.clear.may_have_moved = False, True


def capture(model, table, strategy):
    expect({strategy, table.capture} <= {"wal", "binlog", "trigger", "compare"})
    table.capture, table.is_interrupted = strategy, True


STEPS = {each.__name__: each for each in (where, rule, derive, hide, reveal, capture)}


def hiding(columns):
    return {
        "exclude": [each.name for each in columns if each.mask in ("exclude", None)],
        "derive": {
            each.name: each.mask.format(each.name) for each in columns if each.mask not in ("exclude", None)
        },
    }


def strategy(table, capture):
    options = {"source": table.source, "capture": capture}
    if capture == "timestamp":
        options |= {"timestamp_column": STAMP, "sweep_every": "0s"}
    if capture == "log_table":
        options["log_table"] = {"name": LOG_TABLE, "id_column": "entry"}
    return options


def exact_entry(model, table):
    transform = table.transform
    entry = {
        "name": table.name,
        **strategy(table, table.capture),
        "load": table.load,
        "remember": table.remember,
    }
    entry |= hiding([each for each in table.columns if each.mask and not each.is_in_wildcard])
    entry["derive"] |= {output.name: each.text() for output, each in transform.derived.items()}
    entry["include"] = [each.name for each in table.columns if each.is_in_wildcard and not each.mask]
    entry["include"] += table.included
    entry["where"] = transform.where and transform.where.text()
    if transform.rule:
        entry["rules"] = [{"name": "checked", "check": transform.rule.text(), "on_fail": transform.on_fail}]
    entry["keep_hidden_past"] = table.keeps_hidden_past
    entry["source_column"] = model.is_shared(table) and ORIGIN
    return entry


def entries(model):
    for table in model.subjects():
        if model.scenario.wildcard:
            inherited = hiding([each for each in table.columns if each.is_in_wildcard])
            yield {"name": "*", "skip": [LOG_TABLE], **strategy(table, table.wildcard_capture), **inherited}
        yield exact_entry(model, table)
    if not model.scenario.wildcard:
        yield {"name": model.bystander.name, **strategy(model.bystander, model.bystander.capture)}


def configuration(model, urls):
    lines = []
    for part, names in (("sources", model.scenario.sources), ("sinks", model.sinks)):
        lines += [f'[{part}.{name}]\nurl = "{urls[name]}"' for name in names]
    for entry in entries(model):
        lines += ["[[tables]]", *(f"{option} = {toml(value)}" for option, value in entry.items() if value)]
    return "\n".join(lines) + "\n"
