"""The lint for includes that the unity build hides."""

import pytest

from tools.includes import find_missing, with_include


def source(body: str, *includes: str, space: str = "app") -> str:
    head = "".join(f"#include {each}\n" for each in includes)
    return f"{head}namespace {space} {{\n{body}\n}}  // namespace {space}\n"


TREE = {
    "base/text.h": source("constexpr int kWidth = 8;\n[[nodiscard]] int digest(int bytes);", "<set>"),
    "base/row.h": source("struct Row {\n  int size() const;\n};", '"base/text.h"'),
    "db/cursor.h": source("class Cursor {};", space="app::db"),
    "lib/neighbour.cpp": source("using db::Cursor;\nint helper() { return 1; }", '"db/cursor.h"'),
}


def missing(body: str, *includes: str) -> list[str]:
    findings = find_missing(TREE | {"lib/file.cpp": source(body, *includes)})
    return [str(each).split(": ", 1)[1] for each in findings]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("int f() { return digest(1); }", 'digest needs #include "base/text.h"'),
        ("int f() { return kWidth; }", 'kWidth needs #include "base/text.h"'),
        ("void f(const Row& row);", 'Row needs #include "base/row.h"'),
        ("void f(db::Cursor cursor);", 'db::Cursor needs #include "db/cursor.h"'),
        ("void f(std::set<int> all);", "std::set needs #include <set>"),
        ("int f() { return helper(); }", 'helper is declared only in "lib/neighbour.cpp"'),
    ],
)
def test_a_name_from_elsewhere_is_found(body, message):
    assert missing(body) == [message]


def test_a_neighbours_using_declaration_does_not_count():
    assert missing("void f(Cursor cursor);", '"db/cursor.h"') == [
        'Cursor is declared only in "lib/neighbour.cpp"'
    ]


def test_a_header_brings_its_own_includes():
    assert missing("int f(Row row, std::set<int> all) { return digest(kWidth); }", '"base/row.h"') == []


@pytest.mark.parametrize(
    "body",
    [
        '// digest(kWidth)\nconst char* f() { return "Row" R"x(\n" helper())x"; }',
        "int f(auto a) { return a.digest(1) + a->helper(); }",
        "struct Own {\n  struct Row {};\n  int digest(Row row);\n  int f() { return digest({}); }\n};",
        "enum class Size { kWidth };",
        "namespace other {  // NOLINT\nclass Row;\nvoid f(Row* row);\n}  // namespace other",
    ],
)
def test_comments_texts_and_own_names_need_nothing(body):
    assert missing(body) == []


def test_an_include_is_added_once():
    once = with_include("#pragma once\n\nint f();\n", "<set>")
    assert once == with_include(once, "<set>") == "#pragma once\n#include <set>\n\nint f();\n"
