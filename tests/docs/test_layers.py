"""tools/layers.py, on small trees of its own."""

from pathlib import Path

import pytest

from tools import layers


def check(root: Path, capsys: pytest.CaptureFixture[str], file: str, text: str) -> tuple[int, str]:
    libraries = ["db", "capture USES db", "flows USES db", "upgrade USES db", "kafka USES db"]
    files = {
        "CMakeLists.txt": "".join(f"tailrace_library({each})\n" for each in libraries),
        "db/postgres/database.h": "",
        "db/mysql/database.h": "",
        "db/odbc/database.h": "",
        file: text,
    }
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    return layers.main(root), capsys.readouterr().out


@pytest.mark.parametrize(
    ("code", "problem"),
    [
        ('if (engine == "postgresql") return;', "names an engine"),
        ("if (dialect.is_mysql()) return;", "names an engine"),
        ("bool kMariaDb;", "names an engine"),
        ("Odbc connection;", "names an engine"),
        ('query("SELECT 1 FROM pg_class");', "names an engine"),
        ('url = "x://host/mysql";', "names an engine"),
        ('url = R"(a "b // mysql)";', "names an engine"),
        ('if (c == \'"\') url = "//mysql";', "names an engine"),
        ('Spec spec = {.help = "A dialect.", .choices = {"mysql"}};', "names an engine"),
        ('#include "db/postgres/database.h"', "includes an engine's folder"),
        ('query("SELECT a FROM t LIMIT 1");', "writes LIMIT"),
    ],
)
def test_generic_code_may_not_know_an_engine(
    tmp_path: Path, capsys: pytest.CaptureFixture[str], code: str, problem: str
) -> None:
    status, output = check(tmp_path, capsys, "flows/step.cpp", f"/* Two\nlines. */\n{code}\n")
    assert (status, output.split(";")[0]) == (1, f"flows/step.cpp:3: generic code {problem}")


def test_a_log_reader_is_an_engines_folder(tmp_path: Path, capsys: pytest.CaptureFixture[str]) -> None:
    status, output = check(tmp_path, capsys, "capture/plan.cpp", '#include "capture/wal/slot.h"\n')
    assert (status, output.split(";")[0]) == (
        1,
        "capture/plan.cpp:1: generic code includes an engine's folder",
    )


def test_comments_and_help_may_name_an_engine(tmp_path: Path, capsys: pytest.CaptureFixture[str]) -> None:
    text = "int rows = 1'000;  // MySQL's LIMIT.\n/* As in\nPostgreSQL. */\n"
    text += 'Spec spec = {.help = "In MySQL, "\n"and in MariaDB."};\n'
    assert check(tmp_path, capsys, "flows/step.cpp", text)[0] == 0


@pytest.mark.parametrize(
    "file",
    ["db/mysql/a.cpp", "capture/binlog/a.cpp", "db/registry.cpp", "upgrade/a.cpp", "kafka/formats/b/a.h"],
)
def test_the_exceptions_may_know_an_engine(
    tmp_path: Path, capsys: pytest.CaptureFixture[str], file: str
) -> None:
    assert check(tmp_path, capsys, file, '#include "db/mysql/database.h"\nmysql::run("LIMIT 1");\n')[0] == 0


def test_includes_point_one_way(tmp_path: Path, capsys: pytest.CaptureFixture[str]) -> None:
    found = check(tmp_path, capsys, "db/a.cpp", '#include "flows/step.h"\n')
    assert found == (1, "db/a.cpp includes flows/step.h, but db/ may use only db\n")
