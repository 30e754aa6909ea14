"""Types the commands of the tutorials, after the installing. Shell functions stand in for sudo and systemd;
tests/clean_root has the real ones."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.harness import ROOT, shell_blocks
from tools.mysql import FLAVOURS
from tools.postgres import program
from tools.process import binary

STAND_INS = """
trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
sudo() { [[ $1 != -u ]] || shift 2; "$@"; }
mysql() { mariadb --no-defaults --user=root --host=127.0.0.1 --port="$PORT" "$@"; }
systemctl() {
  if [[ $1 == disable ]]; then kill %1; wait %1; return; fi
  tailrace run &
  until [[ -S state/control.sock ]]; do sleep 0.05; done
}
"""


@pytest.mark.parametrize("engine", ["postgres", *FLAVOURS])
def test_a_tutorial_leads_to_the_first_change(request, tmp_path, engine):
    server = request.getfixturevalue("cluster" if engine == "postgres" else engine)
    page = ROOT / f"docs/tutorial-{'postgresql' if engine == 'postgres' else 'mysql'}.md"
    script = "".join(shell_blocks(page.read_text())[1:]).replace("/etc/tailrace", str(tmp_path))
    script = script.replace(":5432", f":{server.port}").replace(":3306", f":{server.port}")
    shutil.copy(ROOT / "examples/tailrace.toml", tmp_path)
    environment = {
        "PATH": f"{Path(binary()).parent}:{Path(program('psql')).parent}:{os.environ['PATH']}",
        **dict.fromkeys(("PORT", "PGPORT"), str(server.port)),
        "PGHOST": "127.0.0.1",
        "PGUSER": "admin",
        "PGDATABASE": "postgres",
    }
    done = subprocess.run(
        ["bash", "-e", "-c", STAND_INS + script],
        cwd=tmp_path,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=False,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    assert f'capture = "{"wal" if engine == "postgres" else "binlog"}"' in done.stdout
    assert '"label":"changed"' in done.stdout
    assert done.stdout.count("paid") == 2
    assert "nothing of Tailrace is left" in done.stderr
