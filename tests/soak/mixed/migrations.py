"""The steps that alter a source table. Each changes the model, and returns its statements."""

from tests.soak.mixed import sql
from tests.soak.mixed.table import KEY, STAMP, TWIN
from tests.soak.mixed.transform import Column, Output
from tests.soak.mixed.values import TEXT_TYPES, plain
from tests.soak.mixed.writes import expect

WIDER = {
    "int": ["bigint", "decimal(12, 2)"],
    "varchar(20)": ["varchar(60)", "text"],
    "varchar(60)": ["text"],
}


def alterable(table, name):
    column = table.column(name)
    expect(column and name not in (KEY, STAMP))
    return column


def hidden_namesake(table, name):
    return next((each for each in table.columns + table.dropped if each.mask and name in each.names), None)


def retire(table, column):
    table.dropped.append(column)
    column.rounds.add(table.round)
    column.clear.may_have_moved = True


def add(model, table, name, type, default=None):
    """If the configuration still hides that name, the new column is hidden too."""
    expect(not table.column(name))
    column = Column([name], type)
    namesake = hidden_namesake(table, name)
    expect(bool(namesake) == (name in model.outdated.get(table, ())))
    if namesake:
        expect(column.is_text() and not table.transform.reads(namesake))
        column.mask, column.is_in_wildcard = namesake.mask, namesake.is_in_wildcard
        column.output = namesake.output and Output(column.names, may_have_moved=True)
    column.rounds.add(table.round)
    table.columns.append(column)
    table.reshape(lambda row: row | {column: default})
    return [f"ALTER TABLE {table.name} ADD {name} {type}" + f" DEFAULT {default}" * (default is not None)]


def drop(model, table, name):
    column = alterable(table, name)
    expect(not table.transform.reads(column) and not column.is_newly_hidden and len(table.columns) > 3)
    if column.mask or column.is_in_wildcard:
        model.outdate(table, name)
    elif not table.column(name + TWIN):
        model.dropped_outputs.add(column.clear)
    twin = table.column(name + TWIN)
    if twin and not twin.clear.is_synced and table.engine != "postgres" and not table.reads_log():
        # A new column with the values of one that has vanished is what a rename looks like to a poll.
        column.names.insert(0, twin.name)
    table.columns.remove(column)
    retire(table, column)
    table.reshape(lambda row: {each: row[each] for each in table.columns})
    return [f"ALTER TABLE {table.name} DROP COLUMN {name}"]


def rename(model, table, name, new_name):
    column = alterable(table, name)
    expect(not table.column(new_name) and not column.is_newly_hidden and not hidden_namesake(table, new_name))
    expect(new_name not in model.outdated.get(table, ()))
    if column.mask or column.is_in_wildcard or table.transform.reads(column):
        model.outdate(table, name)
    # A polled table outside PostgreSQL has only its values as evidence, and those may have changed.
    is_evident = (table.engine == "postgres" or table.reads_log()) and table not in model.outdated
    if any(each.name == new_name for each in table.dropped):
        table.note_takeover(column)
    for earlier in table.dropped:
        if name in earlier.names:  # Its values may stand in the column that has taken its place.
            earlier.names.insert(0, new_name)
    column.names.append(new_name)
    if column.output and (not is_evident or model.is_shared(table)):
        column.output.may_have_moved = True
    if column.output and not is_evident:
        column.output.may_be_new = True
        table.maybe_new.add(column.output)
    model.renamed.add(name)
    table.reshape(may_repeat=not is_evident)
    return [f"ALTER TABLE {table.name} RENAME COLUMN {name} TO {new_name}"]


def replace(model, table, name, twin_name):
    """Drops a column and renames its twin at once, so expressions that name the column go on."""
    old, twin = alterable(table, name), alterable(table, twin_name)
    expect(not any(each.mask or each.is_in_wildcard for each in (old, twin)))
    expect(not table.transform.reads(twin) and old.is_text() == twin.is_text())
    for formula in table.transform.formulas():
        if formula.column is old:
            formula.column = twin
    table.columns.remove(old)
    retire(table, old)
    table.note_takeover(twin)
    twin.names.append(name)
    table.reshape(lambda row: {each: row[each] for each in table.columns}, may_repeat=True)
    return sql.replace(table, name, twin_name)


def widen(model, table, name, type):
    column = table.column(name)
    expect(column and type in WIDER.get(column.type, ()) and table.engine != "sqlite")
    expect("decimal" not in type or (name != KEY and not table.transform.reads(column)))
    column.type = type
    table.reshape(may_repeat="decimal" in type)  # An event spells 7 as "7.00" from now on.
    return sql.set_type(table, column)


def retype(model, table, name, type, using=None):
    """Neither type holds the other, or PostgreSQL computes other values: `using` is a length or a product."""
    old = alterable(table, name)
    expect(not old.mask and not old.is_in_wildcard and not table.transform.reads(old))
    is_text = old.is_text()
    if using:
        expect(table.engine == "postgres" and (is_text if "length" in using else old.type == "int"))
        convert = len if is_text else lambda value: value * 2
    elif type in TEXT_TYPES:
        expect(old.type in ("int", "bigint"))
        convert = str
    else:
        expect(is_text and not any(isinstance(plain(row[old]), str) for row in table.rows.values()))
        convert = int
    new = Column(list(old.names), type)
    new.output.may_have_moved = True
    table.columns[table.columns.index(old)] = new
    retire(table, old)

    def converted(row):
        value = None if row[old] is None else convert(row[old])
        return {each: value if each is new else row[each] for each in table.columns}

    table.reshape(converted)
    return sql.set_type(table, new, using)


def swap_key(model, table, twin_name, at_once):
    key, twin = table.column(KEY), alterable(table, twin_name)
    expect(table.engine != "sqlite" and twin.type == "bigint" and not table.transform.reads(twin))
    expect(all(row[twin] == row[key] for row in table.rows.values()))
    key.type = "bigint"
    table.columns.remove(twin)
    retire(table, twin)
    # The twin has become the key, so a target need not keep it as a column.
    twin.clear.is_synced = False
    table.forget([twin.clear])
    table.reshape(lambda row: {each: row[each] for each in table.columns})
    # A daemon that finds the table without a key has to stop it.
    return sql.swap_key(table, twin_name, at_once or model.has_daemon)


def rename_table(model, table, new_name):
    expect(not model.is_shared(table) and table.name == "t" and table.round > 0)
    expect(not any(each.is_newly_hidden for each in table.columns))
    statement = f"ALTER TABLE {table.name} RENAME TO {new_name}"
    model.outdate(table, table.name)
    model.left_behind.add(table.name)
    table.name, table.synced_keys = new_name, set()
    if model.scenario.wildcard:
        table.lacks_entry, table.synced_keys = True, set(table.rows)
    for sink in model.sinks:
        model.since[sink, table] = table.round
    table.reshape(may_repeat=True)
    return [statement]


STEPS = {each.__name__: each for each in (add, drop, rename, replace, widen, retype, swap_key, rename_table)}
