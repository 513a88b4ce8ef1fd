"""Makes a script of each test that a diff adds. Pure."""

import ast
import re
import textwrap
from collections.abc import Iterator

from torch_repro.source.syntax import Function, Import, parse

# A reader wants to know that a fix has a test, and each costs two runs.
MOST_TESTS = 3

FILE = re.compile(r"^(?=diff --git |--- \S.*\n\+\+\+ )", re.MULTILINE)
TEST_FILE = re.compile(r"^\+\+\+ \S*test\S*\.py\b", re.MULTILINE)
START = re.compile(r"\s*(?:@|def test)")


def added_tests(diff: str) -> dict[str, str]:
    """By name. The rest of its file is not at hand, so each gets only the imports in the diff."""
    found = {}
    for part in filter(TEST_FILE.search, FILE.split(diff.replace("\r\n", "\n"))):
        lines = part.partition("\n@@")[2].split("\n")[1:]
        kept = [line[1:] for line in lines if line[:1] in "+ "]
        whole = parse("\n".join(kept)) if "\n--- /dev/null" in f"\n{part}" else None
        # A new file is all there, with its helpers.
        shared = (
            [ast.unparse(one) for one in whole.body if not _is_a_test(one)]
            if whole
            else list(_imports(kept))
        )
        for test in _tests(lines):
            found[test.name] = "\n".join([*shared, ast.unparse(test)])
    return dict(list(found.items())[:MOST_TESTS])


def _is_a_test(node: ast.stmt) -> bool:
    return getattr(node, "name", "").lower().startswith("test") or isinstance(node, ast.If)


def _imports(lines: list[str]) -> Iterator[str]:
    trees = (parse(line) for line in lines if line.startswith(("import ", "from ")))
    return (ast.unparse(tree) for tree in trees if tree and isinstance(tree.body[0], Import))


def _tests(lines: list[str]) -> Iterator[Function]:
    """Git may show a test's last lines as context, where the next one ends in the same words."""
    at = 0
    while at < len(lines):
        if not (lines[at].startswith("+") and START.match(lines[at][1:])):
            at += 1
            continue
        start, margin, has_body = at, _margin(lines[at]), False
        while at < len(lines) and lines[at][:1] in ("+", " ", ""):
            is_outer = (
                lines[at][1:].strip()
                and _margin(lines[at]) <= margin
                and lines[at][1:].strip()[0] != ")"
            )
            if is_outer and has_body:
                break
            has_body |= lines[at][1:].strip().startswith("def ")
            at += 1
        tree = parse(textwrap.dedent("\n".join(line[1:] for line in lines[start:at])))
        if tree and isinstance(test := tree.body[0], Function) and test.name.startswith("test"):
            yield test


def _margin(line: str) -> int:
    return len(line[1:]) - len(line[1:].lstrip())
