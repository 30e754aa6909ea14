"""Rewrites the option tables in docs/ from `tailrace schema`: python3 -m tools.option_tables

A page has a table between the lines `<!-- FORM FILE: NAME... -->` and `<!-- end -->`. FILE is config,
flow or job. Each NAME is one of that schema's definitions, or `top` for the file's top level, and may have
wildcards. `!NAME` leaves definitions out, and `-NAME` leaves out the options that they have. FORM is one of:

    shared   a table of the options that are the same in all the definitions
    options  a table of all their options, which says whose each is if they differ
    kinds    for each definition a heading, its description, its ports and its table

An option that an earlier table has shown for a definition is not shown for it again.
"""

import json
import re
import subprocess
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from tools.process import binary

DOCS = Path(__file__).parents[1] / "docs"
PAGES = ("configuration.md", "kafka.md", "steps.md", "jobs.md")
BLOCK = re.compile(r"(<!-- (shared|options|kinds) (config|flow|job): (.*?) -->\n).*?(<!-- end -->)", re.S)

Schema = dict[str, Any]


def file_schema(kind: str) -> Schema:
    schema: Schema = json.loads(subprocess.check_output([binary(), "schema", kind]))
    return schema


def options_of(definition: Schema) -> dict[str, Schema]:
    """The options without the subsections. A field of an option is named OPTION.FIELD."""
    found = {}
    for name, option in definition.get("properties", {}).items():
        if "x-tailrace" in option:
            found[name] = option | {"is_required": name in definition.get("required", ())}
            fields = options_of(option.get("anyOf", [option])[0])
            found |= {f"{name}.{field}": each for field, each in fields.items()}
    return found


def code(value: object) -> str:
    return f"`{json.dumps(value)}`"


def listing(words: list[str], last: str) -> str:
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def link(target: str) -> str:
    """A link that has the heading of its page or section as its text."""
    page, _, anchor = target.partition("#")
    for heading in re.findall(r"^#+ (.*)", (DOCS / page).read_text(), re.M):
        if anchor in ("", re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")):
            return f"[{heading}]({target})"
    raise ValueError(f"an option refers to {target}, which has no such heading")


def cells(option: Schema) -> list[str]:
    """Its default and its meaning."""
    extension = option["x-tailrace"]
    default = code(option["default"]) if "default" in option else extension.get("default", "")
    meaning = option["description"]
    choices = [code(choice) for choice in option.get("anyOf", [{}])[0].get("enum", ())]
    if not all(choice in meaning for choice in choices):
        meaning += f" One of {listing(choices, 'or')}."
    if "see" in extension:
        meaning += f" See {link(extension['see'])}."
    return ["**Required**" if option["is_required"] else default, meaning]


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join("|" + "".join(f" {cell} |" if cell else " |" for cell in line) + "\n" for line in lines)


def ports_text(ports: Schema) -> str:
    least, most = ports["least_inputs"], ports["most_inputs"]
    sentences = []
    if (least, most) != (1, 1):
        count = (
            f"{least} or more"
            if most is None
            else f"{least} or {most}"
            if least < most
            else str(most or "none")
        )
        sentences.append(
            f"Inputs: {count}" + (f" ({', then '.join(ports['inputs'])})." if ports["inputs"] else ".")
        )
    outlets = [f"`{name}`" for name in ports["outlets"]]
    if ports["outlets_option"]:
        outlets.append(f"one for each name in `{ports['outlets_option']}`")
    if outlets:
        sentences.append(f"Further outlets: {listing(outlets, 'and')}.")
    return " ".join(sentences)


class Reference:
    """Renders the blocks of the pages in order, and keeps track of the options that are yet to be shown."""

    def __init__(self) -> None:
        schemas = {kind: file_schema(kind) for kind in ("config", "flow", "job")}
        self.definitions = {kind: schema["definitions"] | {"top": schema} for kind, schema in schemas.items()}
        self.unshown = {
            kind: {name: options_of(each) for name, each in definitions.items()}
            for kind, definitions in self.definitions.items()
        }

    def pages(self) -> dict[Path, str]:
        return {DOCS / page: BLOCK.sub(self.block, (DOCS / page).read_text()) for page in PAGES}

    def block(self, match: re.Match[str]) -> str:
        start, form, kind, words, end = match.groups()

        def marked(mark: str) -> list[str]:
            patterns = [name for sign, name in re.findall(r"([!-]?)(\S+)", words) if sign == mark]
            return [name for pattern in patterns for name in self.matching(kind, pattern)]

        names = [name for name in marked("") if name not in marked("!")]
        for other in marked("-"):
            for name in names:
                for option in self.unshown[kind][other]:
                    self.unshown[kind][name].pop(option, None)
        if form == "kinds":
            text = "\n".join(self.kind(kind, name) for name in names)
        else:
            text = self.options(kind, names, only_shared=form == "shared")
        return f"{start}\n{text}\n{end}"

    def matching(self, kind: str, pattern: str) -> list[str]:
        names = [name for name in self.definitions[kind] if fnmatchcase(name, pattern)]
        if not names:
            raise ValueError(f"the schema of a {kind} has no definition {pattern}")
        return names

    def options(self, kind: str, names: list[str], only_shared: bool = False) -> str:
        owners: dict[tuple[str, ...], list[str]] = {}
        for name in names:
            for option, schema in self.unshown[kind][name].items():
                owners.setdefault((option, *cells(schema)), []).append(name)
        owners = {row: having for row, having in owners.items() if having == names or not only_shared}
        differs = any(having != names for having in owners.values())
        rows = []
        for (option, *rest), having in owners.items():
            whose = "All" if having == names else ", ".join(f"`{name.partition('.')[2]}`" for name in having)
            rows.append([f"`{option}`", *[whose] * differs, *rest])
            for name in having:
                del self.unshown[kind][name][option]
        return table(["Option", *["For"] * differs, "Default", "Meaning"], rows) if rows else ""

    def kind(self, kind: str, name: str) -> str:
        definition = self.definitions[kind][name]
        ports = ports_text(definition["x-tailrace"]["ports"]) if "x-tailrace" in definition else ""
        about = f"{definition['description']} {ports}".strip()
        parts = [f"### `{name.partition('.')[2]}`\n", about + "\n", self.options(kind, [name])]
        return "\n".join(filter(None, parts))


if __name__ == "__main__":
    for path, page_text in Reference().pages().items():
        path.write_text(page_text)
