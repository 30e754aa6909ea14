"""Checks `tailrace schema` against the examples, and the option tables against the specs."""

import re
import subprocess
import tomllib

import pytest
from jsonschema import Draft7Validator

from tests.harness import ROOT
from tools.option_tables import Reference, file_schema, options_of
from tools.process import binary

KINDS = ("config", "flow", "job")


def examples():
    for path in sorted(ROOT.glob("examples/**/*.toml")):
        yield pytest.param(path.read_text(), id=str(path.relative_to(ROOT)))
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        for number, text in enumerate(re.findall(r"```toml\n(.*?)```", path.read_text(), re.S), 1):
            yield pytest.param(text, id=f"{path.name}-{number}")


@pytest.fixture(scope="module")
def validators():
    return {kind: Draft7Validator(file_schema(kind)) for kind in KINDS}


def mistakes(validators, document):
    kind = "flow" if "steps" in document else "job" if "entries" in document else "config"
    return [error.message for error in validators[kind].iter_errors(document)]


@pytest.mark.parametrize("kind", KINDS)
def test_the_schema_is_valid_and_explains_every_option(validators, kind):
    schema = validators[kind].schema
    Draft7Validator.check_schema(schema)
    for owner, definition in (schema["definitions"] | {"top": schema}).items():
        for name, option in options_of(definition).items():
            assert option["description"].endswith("."), (owner, name)
            if "default" in option:
                assert validators[kind].evolve(schema=option).is_valid(option["default"]), (owner, name)


@pytest.mark.parametrize("text", examples())
def test_every_example_is_valid_until_an_option_is_misspelt(validators, text):
    document = tomllib.loads(text)
    if "unique" in document:  # These are options of a table, shown without its heading.
        document = {"tables": [{"name": "customers", **document}]}
    assert mistakes(validators, document) == []

    sections = [document]
    for key in ("sources", "sinks", "connections", "jobs", "flows"):
        sections += document.get(key, {}).values()
    sections += [document[key] for key in ("http", "console", "mail", "alerts") if key in document]
    if "plugins" not in document:  # The schema does not know a plug-in's options.
        sections += [each for key in ("tables", "steps", "entries") for each in document.get(key, [])]
    for section in sections:
        section["nmae"] = "x"
        assert any("'nmae'" in message for message in mistakes(validators, document)), section
        del section["nmae"]


@pytest.mark.parametrize(
    ("text", "is_valid"),
    [
        ('steps = [{ kind = "sort", by = "day" }]', True),
        ('steps = [{ kind = "sort" }]', False),
        ('steps = [{ kind = "srot", by = "day" }]', False),
        ('steps = [{ kind = "sort", by = "day", where = "true" }]', False),
        ('steps = [{ kind = "generate", count = 0 }]', False),
        ('steps = [{ kind = "generate", count = "${rows}" }]', True),
        ('steps = [{ kind = "join", key = "id", how = "outer" }]', False),
        ('entries = [{ kind = "program", command = ["sleep", 1] }]', True),
        ('entries = [{ kind = "progarm" }]', False),
        ('sinks.a = { url = "kafka://b:1", format = "debezium" }', True),
        ('sinks.a = { url = "sqlite:b", format = "debezium" }', False),
        ('sinks.a = { url = "${URL}", format = "debezium" }', True),
        ('sources.a = { url = "kafka://b:1" }', False),
        ('tables = [{ name = "a", rules = [{ name = "b", check = "c", on_fial = "warn" }] }]', False),
    ],
)
def test_kinds_types_and_choices_are_checked(validators, text, is_valid):
    assert (mistakes(validators, tomllib.loads(text)) == []) == is_valid


def test_an_unknown_kind_of_file_is_refused():
    result = subprocess.run([binary(), "schema", "flwo"], capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert 'did you mean "flow"?' in result.stderr


def test_the_option_tables_are_current_and_complete():
    reference = Reference()
    for path, text in reference.pages().items():
        assert path.read_text() == text, "run python3 -m tools.option_tables"
    missing = [
        (kind, name, list(options))
        for kind, definitions in reference.unshown.items()
        for name, options in definitions.items()
        # A job's connections are those of a flow, and its [mail] is that of the configuration.
        if options and not (kind == "job" and name.startswith(("connection.", "mail")))
    ]
    assert missing == []
