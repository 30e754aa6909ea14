"""Real applications' databases go into PostgreSQL by `init` and `run`, with no edit."""

import json

import pytest

from tests.applications import MediaWiki, django, wordpress
from tests.harness import Tailrace
from tools.mysql import Server
from tools.process import wait_until

EXACT = {"postgres": "wal", "mariadb": "binlog", "sqlite": "trigger"}


@pytest.fixture(scope="module")
def mariadb():
    """With its defaults, apart from a binary log of rows."""
    with Server("mariadb", binlog_row_metadata=None, max_allowed_packet=None) as started:
        yield started


def initialized(folder, source, target):
    run = Tailrace(folder, source, target)
    run.run("init", "--source", source.url, "--sink", target.url)
    return run


def verified(run):
    """The strategy of each table, all of which `verify` must have found equal."""
    run.run("check")
    compared = json.loads(run.run("verify", "--json").stdout)["tables"]
    assert "passed over" not in run.said
    strategies = {each["table"].split(".")[-1]: each["capture"] for each in run.status()["tables"]}
    assert len(compared) == len(strategies)
    return strategies


def await_arrival(run, condition, what):
    """`verify` makes the daemon read the catalog, which saves waiting for its timer."""
    wait_until(lambda: run.run("verify", status=None) and condition(), what)


def test_wordpress(database, tmp_path):
    source = database("mariadb")
    wordpress(source, tmp_path, "install")
    run = initialized(tmp_path, source, database("postgres"))
    run.sync()
    wordpress(source, tmp_path, "publish")
    run.sync()
    assert list(verified(run).values()) == ["binlog"] * 12
    drafts = "SELECT post_title, post_date_gmt FROM wp_posts WHERE post_title LIKE '% draft' ORDER BY 1"
    assert run.target(drafts) == [("A late draft", None), ("An early draft", None)]
    published = (
        "SELECT post_title, post_content FROM wp_posts WHERE post_type = 'post' AND post_status = 'publish'"
    )
    assert run.target(published) == [("Grüße 🌊", "Revised")]
    assert "user_email" in run.file.read_text()


@pytest.mark.parametrize("engine", EXACT)
def test_mediawiki(database, tmp_path, engine):
    wiki = MediaWiki(tmp_path)
    source = database(f"sqlite:{tmp_path}/wiki/wiki.sqlite" if engine == "sqlite" else engine)
    wiki.install(source.url)
    run = initialized(tmp_path, source, database("postgres"))
    run.sync()
    wiki.edit("Tailrace", "Grüße from [[Main Page]] and [https://example.org outside]. [[Category:Water]]")
    run.sync()
    strategies = verified(run)
    assert len(strategies) >= 57
    assert strategies["page"] == EXACT[engine]
    assert set(strategies.values()) <= {EXACT[engine], "compare"}
    space = "mediawiki." if engine == "postgres" else ""
    assert run.target.one(f"SELECT count(*) FROM {space}page WHERE page_title = 'Tailrace'") == 1
    assert run.target.one(f"SELECT count(*) FROM {space}text WHERE old_text LIKE 'Grüße from%'") == 1


@pytest.mark.parametrize("engine", EXACT)
def test_django_migrates_under_the_daemon(database, tmp_path, engine):
    run = initialized(tmp_path, database(engine), database("postgres"))
    with run.daemon():
        run.await_message("capturing 0 table(s)")
        # The first shapes reach the target, so that the later migrations must be followed there.
        django(run.source, "migrate", "auth", "0001", "--skip-checks")
        run.source(
            "INSERT INTO auth_user (password, last_login, is_superuser, username, first_name, last_name, "
            "email, is_staff, is_active, date_joined) VALUES ('', '2026-01-01 00:00:00', false, 'ada', "
            "'', '', '', false, true, '2026-01-01 00:00:00')"
        )
        await_arrival(run, lambda: run.target.rows("auth_user"), "the first user")
        assert "name" in run.target.columns("django_content_type")
        django(run.source, "migrate", "--skip-checks")
        long_name = "g" * 150
        django(
            run.source,
            "shell",
            "--command=from django.contrib.auth.models import *; "
            f"User.objects.create_user('{long_name}').user_permissions.set(Permission.objects.all())",
        )
        permissions = run.source.one("SELECT count(*) FROM auth_permission")
        await_arrival(
            run,
            lambda: len(run.target.rows("auth_user_user_permissions") or []) == permissions
            and run.target.rows("django_site"),
            "the last tables",
        )
        assert list(verified(run).values()) == [EXACT[engine]] * 14
    users = run.target("SELECT username, last_login IS NULL FROM auth_user ORDER BY id")
    assert users == [("ada", False), (long_name, True)]
    assert " error " not in run.log.read_text()
