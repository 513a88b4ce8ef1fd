import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.reading.reports import SCRIPT, reading
from torch_repro.reading.read import MAX_CHARACTERS, MAX_LINES
from torch_repro.source.syntax import parse
from torch_repro.util.errors import BadInputError

PIECES = [
    *SCRIPT.splitlines(keepends=True),
    *["```", "~~~", '"""', *"`()['\"\\:#@é\0\ud800\r\t\u201c"],
    *["\n", "    ", "```python\n", "\n```\n", ">>> ", "... ", "$ ", "python -c ", "else:\n"],
    *["class A:\n", "x.cuda()\n", "f'{x.cuda()}'", "import lib\n", "KeyError: ", "return\n"],
    *['File "t.py", line 1\n', "from user code:\n", "### Versions\n", "from . import *\n"],
]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (" \n\ufeff", "empty"),
        ("\0\1\2PNG" * 50, "binary"),
        ("x" * (MAX_CHARACTERS + 1), "2,000,000"),
        ("x\n" * (MAX_LINES + 1), "50,000"),
        ("(" * 2_000, "1,000"),
        ("[\n" * 2_000, "1,000"),
        ("> " * 2_000, "1,000"),
    ],
    ids=range(7),
)
def test_refusal_names_the_limit(body, cause):
    with pytest.raises(BadInputError, match=cause):
        reading(body)


def test_title_alone_is_no_reproducer():
    assert reading("", "Something is off").candidates == ()


@pytest.mark.parametrize("code", ["1" + "+1" * 5_000, "(" * 500 + ")" * 500, "x" + ".y" * 5_000])
def test_code_too_deep_for_python_is_an_obstacle(code):
    assert reading("", code=code).candidates[0].obstacle.kind == "syntax"


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join), st.booleans())
def test_never_raises_and_offers_only_scripts_that_parse(text, as_code):
    title = "A title that is long enough to outweigh the control characters. " * 15
    result = reading(text, title, **({"code": text, "error": text} if as_code else {}))
    assert all(parse(c.script) or c.obstacle for c in result.candidates)
