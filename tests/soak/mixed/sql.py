"""The statements that an application sends to each engine. Names and values need no quoting beyond this."""

from tests.soak.mixed.table import KEY, LOG_TABLE

CREATE_LOG_TABLE = f"CREATE TABLE {LOG_TABLE} (entry int PRIMARY KEY, {KEY} bigint)"


def literal(value):
    if value is None:
        return "NULL"
    return f"'{value}'" if isinstance(value, str) else str(value)


def transaction(table, statements):
    return ["BEGIN IMMEDIATE" if table.engine == "sqlite" else "BEGIN", *statements, "COMMIT"]


def create(table, name=None):
    columns = (f"{each.name} {each.type}" + " PRIMARY KEY" * (each.name == KEY) for each in table.columns)
    return f"CREATE TABLE {name or table.name} ({', '.join(columns)})"


def insert(table, rows):
    tuples = (f"({', '.join(literal(row[each]) for each in table.columns)})" for row in rows)
    names = ", ".join(each.name for each in table.columns)
    return f"INSERT INTO {table.name} ({names}) VALUES {', '.join(tuples)}"


def update(table, key, values):
    changes = ", ".join(f"{column.name} = {literal(value)}" for column, value in values.items())
    return f"UPDATE {table.name} SET {changes} WHERE {KEY} = {key}"


def truncate(table):
    return f"{'DELETE FROM' if table.engine == 'sqlite' else 'TRUNCATE'} {table.name}"


def set_type(table, column, using=None):
    """The table already has the column's new type. Only PostgreSQL takes an expression in `using`."""
    if table.engine == "postgres":
        value = using.format(column.name) if using else f"{column.name}::{column.type}"
        return [f"ALTER TABLE {table.name} ALTER {column.name} TYPE {column.type} USING {value}"]
    if table.engine != "sqlite":
        return [f"ALTER TABLE {table.name} MODIFY {column.name} {column.type}"]
    rebuild = [
        create(table, "rebuilt"),
        f"INSERT INTO rebuilt SELECT * FROM {table.name}",
        f"DROP TABLE {table.name}",
        f"ALTER TABLE rebuilt RENAME TO {table.name}",
    ]
    return transaction(table, rebuild)


def replace(table, name, twin):
    changes = [f"DROP COLUMN {name}", f"RENAME COLUMN {twin} TO {name}"]
    if table.engine in ("postgres", "sqlite"):
        return transaction(table, (f"ALTER TABLE {table.name} {each}" for each in changes))
    return [f"ALTER TABLE {table.name} {', '.join(changes)}"]


def swap_key(table, twin, at_once):
    if table.engine == "postgres":
        changes = [f"DROP {KEY}", f"RENAME {twin} TO {KEY}", f"ADD PRIMARY KEY ({KEY})"]
        return transaction(table, (f"ALTER TABLE {table.name} {each}" for each in changes))
    changes = [
        "DROP PRIMARY KEY",
        f"DROP {KEY}",
        f"CHANGE {twin} {KEY} bigint NOT NULL",
        f"ADD PRIMARY KEY ({KEY})",
    ]
    return [f"ALTER TABLE {table.name} {each}" for each in ([", ".join(changes)] if at_once else changes)]


def make_again(database, name):
    """Replaces a target by an empty table of the same shape."""
    if database.is_sqlite:
        return [f"DROP TABLE {name}", database.one(f"SELECT sql FROM sqlite_master WHERE name = '{name}'")]
    like = f"LIKE {name}" if database.is_mysql else f"(LIKE {name} INCLUDING ALL)"
    return [f"CREATE TABLE again {like}", f"DROP TABLE {name}", f"ALTER TABLE again RENAME TO {name}"]
