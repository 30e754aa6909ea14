"""The steps that change rows. Each changes the model's table, and returns its statements."""

from tests.soak.mixed import sql
from tests.soak.mixed.table import KEY, LOG_TABLE, STAMP
from tests.soak.mixed.values import TEXT_TYPES, expanded

BULK_KEYS = range(1000, 2100)  # More than the 1,000 rows that max_deletes always lets go.


class Inapplicable(Exception):
    """The step makes no sense here, as happens when shrinking has taken away an earlier one."""


def expect(condition):
    if not condition:
        raise Inapplicable


def fits(column, value):
    if value is None:
        return column.name != KEY
    if isinstance(value, str):
        return column.type == "text" or (column.type in TEXT_TYPES and len(value) <= 20)
    return column.type not in TEXT_TYPES and (column.type == "bigint" or value < 2**31)


def assignments(table, values):
    """Leaves out what the table cannot take."""
    pairs = [(table.column(name), expanded(value)) for name, value in values.items()]
    if stamp := table.column(STAMP):
        pairs.append((stamp, 1_700_000_000 + len(table.changed_keys)))
    return {column: value for column, value in pairs if column and fits(column, value)}


def insert(table, key, values):
    if key in table.rows or not fits(table.column(KEY), key):
        return []
    row = dict.fromkeys(table.columns) | assignments(table, values | {KEY: key})
    table.put(key, row)
    return [sql.insert(table, [row])]


def update(table, key, values):
    changes, new_key = assignments(table, values), values.get(KEY, key)
    is_free = new_key == key or (new_key not in table.rows and table.column(KEY) in changes)
    if key not in table.rows or not changes or not is_free:
        return []
    earlier = table.rows[key]
    if new_key != key:
        table.put(key, None)
    table.put(new_key, earlier | changes, earlier)
    return [sql.update(table, key, changes)]


def delete(table, key):
    table.put(key, None)
    return [f"DELETE FROM {table.name} WHERE {KEY} = {key}"]


def write(table, *changes):
    """One transaction."""
    verbs = {"insert": insert, "update": update, "delete": delete}
    statements = [each for verb, *arguments in changes for each in verbs[verb](table, *arguments)]
    return sql.transaction(table, statements)


def truncate(table):
    for key in list(table.rows):
        table.put(key, None)
    return [sql.truncate(table)]


def insert_many(table):
    expect(not table.rows.keys() & BULK_KEYS)
    for key in BULK_KEYS:
        table.put(key, dict.fromkeys(table.columns) | assignments(table, {KEY: key}))
    return [sql.insert(table, map(table.rows.get, BULK_KEYS))]


def delete_many(table):
    for key in BULK_KEYS:
        table.put(key, None)
    return [f"DELETE FROM {table.name} WHERE {KEY} BETWEEN {BULK_KEYS[0]} AND {BULK_KEYS[-1]}"]


def backfill(table, twin_name, name):
    twin, column = table.column(twin_name), table.column(name)
    expect(twin and column and not column.mask and not twin.mask)
    expect(all(fits(twin, row[column]) for row in table.rows.values()))
    expect(not any(each.mask and each.markers & column.markers for each in table.dropped))
    for key, row in list(table.rows.items()):
        table.put(key, row | {twin: row[column]}, row)
    return [f"UPDATE {table.name} SET {twin_name} = {name}"]


def apply(verb, table, *arguments):
    """Under `log_table`, the application also notes the keys that it has changed."""
    first = len(table.changed_keys)
    statements = STEPS[verb](table, *arguments)
    entries = list(enumerate(table.changed_keys[first:], first + 1))
    if table.capture == "log_table" and entries:
        statements.append(f"INSERT INTO {LOG_TABLE} VALUES {', '.join(map(str, entries))}")
    return statements


STEPS = {each.__name__: each for each in (write, truncate, insert_many, delete_many, backfill)}
