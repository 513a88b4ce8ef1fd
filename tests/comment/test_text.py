import pytest

from torch_repro.comment.templates import prose
from torch_repro.util.text import printable


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("\x1b[1;31mred\x1b[0m", "red"),
        ("\x1b]52;c;aGk=\x07copied", "copied"),
        ("a\r\nb\rc\td é 日本", "a\nb\nc\td é 日本"),
        ("\x1b\x1b[0m[2J", "\ufffd[2J"),
        ("\x08\x9b\u202e\u2066\ud800", "\ufffd" * 5),
    ],
)
def test_printable(text, shown):
    assert printable(text) == shown


@pytest.mark.parametrize(
    ("text", "markdown"),
    [
        ("It's flaky (2 of 5), so: no range.", "It's flaky (2 of 5), so: no range."),
        ("added `import torch.nn as nn`.", "added `import torch.nn as nn`."),
        ("called main() for @you (see #1).", "called `main()` for `@you` (see `#1`)."),
        ('Use backend="eager".', 'Use `backend="eager"`.'),
        ("2.17.0.dev20261220 passes", "2.17.0.dev20261220 passes"),
    ],
)
def test_prose_quotes_only_what_it_must(text, markdown):
    assert prose(text, 300) == markdown
