"""The table that the benchmarks use, and their workloads on it in PostgreSQL."""

from pathlib import Path

from tools.postgres import run_sql

CREATE = """CREATE TABLE orders (
    id bigint PRIMARY KEY, customer_id int, status text, amount numeric(12, 2), note text,
    created_at timestamptz, updated_at timestamptz)"""


def insert(first: str, last: str) -> str:
    return f"""INSERT INTO orders
        SELECT n, random() * 100000, 'open', random() * 1000,
               left(md5(n::text) || md5((-n)::text), 60), now(), now()
        FROM generate_series(({first})::bigint, {last}) n"""


def write_backlog(url: str, rows: int, changes: int) -> None:
    """Transactions of ten changes: four inserts, five updates of random keys, and one delete.

    Only multiples of ten are deleted and those are never updated, so that every statement hits a row.
    """
    assert changes <= rows
    run_sql(
        url,
        "SET synchronous_commit = off",
        "SELECT setseed(0.25)",
        f"""DO $$ DECLARE key bigint; BEGIN
            FOR tx IN 0 .. {changes // 10 - 1} LOOP
                {insert(f"{rows} + 4 * tx + 1", f"{rows} + 4 * tx + 4")};
                FOR each_update IN 1 .. 5 LOOP
                    key := 10 * floor(random() * {rows // 10}) + 1 + floor(random() * 9);
                    UPDATE orders SET status = 'paid', amount = amount + 1, updated_at = now() WHERE id = key;
                END LOOP;
                DELETE FROM orders WHERE id = 10 * (tx::bigint * 7919 % {rows // 10} + 1);
                COMMIT;
            END LOOP; END $$""",
    )


def checksum(url: str) -> object:
    return run_sql(url, "SELECT count(*), sum(hashtextextended(o::text, 0)) FROM orders o")


def write_config(folder: Path, source: str, target: str, capture: str = "wal") -> Path:
    config = folder / "tailrace.toml"
    config.write_text(
        f'[sources.shop]\nurl = "{source}"\n[sinks.warehouse]\nurl = "{target}"\n'
        f'[[tables]]\nname = "orders"\ncapture = "{capture}"\n'
    )
    return config
