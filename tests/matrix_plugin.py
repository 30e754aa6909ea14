"""The pytest plug-in of tools/matrix.py, which keeps only the cases that use the server under test.

A case asks for its servers as it runs, so neither its name nor its fixtures tell which they are. Each case is
therefore begun. If it first starts Tailrace without having used the server, and the rest of its code opens
no database, it is ended there. A case that has not used the server is reported as deselected.
"""

import ast
import functools
import json
import sys
import threading
import traceback
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

from tools.mysql import Server
from tools.postgres import Cluster
from tools.process import binary

OPENERS = {"database", "pipeline", "request"}


def pytest_addoption(parser):
    parser.addoption("--matrix-engine", choices=["postgres", "mysql"])
    parser.addoption("--matrix-version")
    parser.addoption("--matrix-report", type=Path)


def pytest_configure(config):
    config.pluginmanager.register(Selector(config))


def numbers(version):
    return [int(part) for part in str(version).split(".")]


@functools.cache
def syntax(file):
    return ast.parse(Path(file).read_text())


def names_ahead(file, line):
    """The names that the function at this line may still come to, in later lines or in a loop."""
    around = [
        node
        for node in ast.walk(syntax(file))
        if isinstance(node, ast.stmt) and node.lineno <= line <= node.end_lineno
    ]
    loops = [node.lineno for node in around if isinstance(node, ast.For | ast.While)]
    first = min([line, *loops])
    return {
        node.id
        for function in around[:1]
        for node in ast.walk(function)
        if isinstance(node, ast.Name) and node.lineno >= first
    }


class Selector:
    def __init__(self, config):
        self.config = config
        self.engine = config.option.matrix_engine
        self.kind = Cluster if self.engine == "postgres" else Server
        self.outcomes = {}
        self.uses = 0  # How often the server's address has been asked for.
        self.uses_before_case = 0
        self.serving_fixtures = set()  # Those that later cases may get from pytest's cache.
        self.running = None
        self.count_uses()
        sys.addaudithook(self.on_audit)

    def count_uses(self):
        plain_url = self.kind.url

        def url(server, *arguments, **options):
            self.uses += getattr(server, "flavour", "postgres") == self.engine
            return plain_url(server, *arguments, **options)

        self.kind.url = url

    def has_used_server(self, item):
        return self.uses > self.uses_before_case or bool(
            self.serving_fixtures & set(item._request.fixturenames)
        )

    def may_open_database(self):
        folders = (str(Path(__file__).parent), str(self.running.path.parent))
        frames = [frame for frame in traceback.extract_stack() if frame.filename.startswith(folders)]
        ahead = [names_ahead(frame.filename, frame.lineno) for frame in frames if frame.filename != __file__]
        return bool(set().union(*ahead) & {*OPENERS, self.kind.__name__})

    def on_audit(self, event, arguments):
        if event != "subprocess.Popen" or not self.running or str(arguments[0]) != binary():
            return
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and not self.has_used_server(self.running) and not self.may_open_database():
            pytest.skip("it does not use the server under test")
        # Ended halfway, it could leave a prepared transaction behind, which blocks later cases.
        self.running = None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef):
        before = self.uses
        yield
        if fixturedef.scope != "function" and self.uses > before:
            self.serving_fixtures.add(fixturedef.argname)
        else:
            self.serving_fixtures.discard(fixturedef.argname)

    def admits(self, mark):
        first = mark.kwargs.get(self.engine)
        return first is not None and numbers(first) <= numbers(self.config.option.matrix_version)

    def pytest_collection_modifyitems(self, items):
        for item in list(items):
            if not all(map(self.admits, item.iter_markers("since"))):
                items.remove(item)
                self.deselect(item)

    def deselect(self, item):
        self.outcomes[item.nodeid] = "deselected"
        self.config.hook.pytest_deselected(items=[item])

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item):
        self.running = item
        yield
        self.running = None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_teardown(self, item):
        # Ending a server that earlier cases used is no use of it.
        item.has_used_server = self.has_used_server(item)
        yield

    def pytest_runtest_protocol(self, item, nextitem):
        self.uses_before_case = self.uses
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        # A failure always counts: it may be the server's failure to start.
        has_failed = any(report.failed for report in reports)
        if not has_failed and not item.has_used_server:
            self.deselect(item)
            return True
        was_skipped = any(report.skipped for report in reports)
        self.outcomes[item.nodeid] = "failed" if has_failed else "skipped" if was_skipped else "passed"
        for report in reports:
            self.config.hook.pytest_runtest_logreport(report=report)
        return True

    def pytest_sessionfinish(self):
        self.config.option.matrix_report.write_text(json.dumps(self.outcomes))
