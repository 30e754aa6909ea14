"""What an application does so that `timestamp` and `log_table` can follow its tables."""

SERIAL = {"postgres": "bigserial", "sqlite": "INTEGER"}
SQLITE_NOW = "strftime('%Y-%m-%d %H:%M:%f')"


def add_stamp(database, table):
    """Adds the indexed column `stamp`, which the server sets on each write."""
    name = database.quote(table)
    if database.is_mysql:
        database(f"ALTER TABLE {name} ADD stamp timestamp(6) NOT NULL DEFAULT now(6) ON UPDATE now(6)")
    elif database.is_sqlite:
        database(f"ALTER TABLE {name} ADD stamp datetime", f"UPDATE {name} SET stamp = {SQLITE_NOW}")
        for event in ("INSERT", "UPDATE"):
            database(
                f"CREATE TRIGGER {database.quote(f'{table} stamp {event}')} AFTER {event} ON {name} "
                f"BEGIN UPDATE {name} SET stamp = {SQLITE_NOW} WHERE rowid = NEW.rowid; END"
            )
    else:
        database(
            f"ALTER TABLE {name} ADD stamp timestamptz NOT NULL DEFAULT now()",
            "CREATE OR REPLACE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql "
            "AS 'BEGIN NEW.stamp = now(); RETURN NEW; END'",
            f"CREATE TRIGGER stamp BEFORE UPDATE ON {name} FOR EACH ROW EXECUTE FUNCTION stamp()",
        )
    database(f"CREATE INDEX {database.quote(table + ' by stamp')} ON {name} (stamp)")
    return {"timestamp_column": "stamp", "exclude": ["stamp"]}


def create_log(database, name, columns):
    serial = SERIAL.get(database.engine, "bigint AUTO_INCREMENT")
    database(f"CREATE TABLE {database.quote(name)} (entry {serial} PRIMARY KEY, {columns})")
    return {"name": name, "id_column": "entry"}


def add_log(database, table, key):
    """Makes TABLE_log anew, and triggers that fill it. `key` maps the key's columns to their types."""
    name, log = database.quote(table), database.quote(table + "_log")
    columns = [database.quote(column) for column in key]
    database(f"DROP TABLE IF EXISTS {log}")
    option = create_log(
        database, table + "_log", ", ".join(f"{database.quote(each)} {key[each]}" for each in key)
    )
    for event, rows in {"INSERT": ["NEW"], "UPDATE": ["OLD", "NEW"], "DELETE": ["OLD"]}.items():
        values = ", ".join("(" + ", ".join(f"{row}.{column}" for column in columns) + ")" for row in rows)
        body = f"INSERT INTO {log} ({', '.join(columns)}) VALUES {values};"
        trigger = database.quote(f"{table} log {event}")
        action = f"BEGIN {body} END"
        if database.engine == "postgres":
            database(
                f"CREATE OR REPLACE FUNCTION {trigger}() RETURNS trigger LANGUAGE plpgsql "
                f"AS $$BEGIN {body} RETURN NULL; END$$"
            )
            action = f"EXECUTE FUNCTION {trigger}()"
        database(f"CREATE TRIGGER {trigger} AFTER {event} ON {name} FOR EACH ROW {action}")
    return {"log_table": option}


def track(database, capture, table="t", key=None):
    """Prepares the table, and returns an entry under which each poll finds every change."""
    entry = {"name": table, "capture": capture}
    if capture == "timestamp":
        return entry | add_stamp(database, table) | {"sweep_every": "0s"}
    if capture == "log_table":
        return entry | add_log(database, table, key or {"id": "int"})
    return entry
