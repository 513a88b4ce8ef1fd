from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from torch_repro.github.commands import Command, Help, MistakeError, parse_command
from torch_repro.model.options import Options

TRACEBACK = """\
Traceback (most recent call last):
  File "a.py", line 2, in <module>
    x.view(3)
RuntimeError: no such shape
"""


@pytest.mark.parametrize(
    ("body", "options"),
    [
        ("/repro", {}),
        ("\ufeff /Repro \r\n", {}),
        ("Let's see.\r\n/repro\r\nThanks", {}),
        ("> /repro good=2.0\n\n/repro", {}),
        ("/repro versions=2.4,2.9.1,nightly", {"versions": ["2.4", "2.9.1", "nightly"]}),
        ("/repro\u00a0versions = v2.4, Nightly", {"versions": ["2.4", "nightly"]}),
        ("/repro versions=2.4 bisect=no", {"versions": ["2.4"], "bisect": False}),
        ("/repro minimize", {"minimize": True}),
        ("/repro good=2.3 Minimise", {"good": "2.3", "minimize": True}),
        ("/repro --minimize good=2.3", {"good": "2.3", "minimize": True}),
        ("/repro minimize=no", {}),
        ("/repro good=2.3 bad=2.5", {"good": "2.3", "bad": "2.5"}),
        ("/repro good=2.3, bad=2.5", {"good": "2.3", "bad": "2.5"}),
        ("/repro device=CUDA python=3.12", {"device": "cuda", "python": "3.12"}),
        ('/repro error="a = b, it\'s bad" good=2.3', {"error": "a = b, it's bad", "good": "2.3"}),
        (r'/repro error="no \"x\" in C:\tmp"', {"error": r'no "x" in C:\tmp'}),
        ("/repro error=“Curly text”", {"error": "Curly text"}),
        ("/repro error='can't view'", {"error": "can't view"}),
        ("/repro\r\n```python\r\nx = 1\r\n```", {"code": "x = 1\n"}),
        ("/repro bad=2.5\n\nTry:\n\n~~~\nx = 1\n~~~", {"bad": "2.5", "code": "x = 1\n"}),
        ("/repro\n```text\nTraceback\n```", {}),
        (f"/repro\n```\n{TRACEBACK}```", {}),
        (f"/repro\n```python\n{TRACEBACK}```\n```py3\nx = 1\n```", {"code": "x = 1\n"}),
        (
            "/repro\ngood=2.3\r\n\r\nbad=2.5\nx = 3 fails too\ndevice=cpu",
            {"good": "2.3", "bad": "2.5"},
        ),
        ("/repro\nminimize\n```Python3\nx = 1\n```", {"minimize": True, "code": "x = 1\n"}),
        ("```python\nx = 1\n```\n/repro", {}),
    ],
)
def test_commands(body, options):
    assert parse_command(body) == Command(Options(**options))


def test_help():
    assert parse_command("/repro Help") == Help()


@pytest.mark.parametrize(
    "body",
    [
        "",
        "try /repro",
        "`/repro`",
        "> /repro",
        "> quoted\n/repro",
        "```\n/repro\n```",
        "~~~~\n~~~\n/repro",
        "text\n\n    /repro",
        "<!--\n/repro\n-->",
        "/reproduce",
        "/repro.py:3: UserWarning",
    ],
)
def test_what_is_no_command(body):
    assert parse_command(body) is None


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("version=2.4", "`version` is not an option. Did you mean `versions`?"),
        ("\nversion=2.4", "Did you mean `versions`?"),
        ("please", "`please` is not an option. Options are written"),
        ("minimal", "Did you mean `minimize`?"),
        ("halp", "`/repro help` stands alone"),
        ("allow_gpu=true", "`allow_gpu` is not an option"),
        ("versions=2.4,two", "not `two`"),
        ("versions=" + ",".join(["2.4"] * 13), "at most 12"),
        ("device=tpu", "`device` needs `cpu` or `cuda`, not `tpu`"),
        ("python=2.7", "not `2.7`"),
        ("good", "`good=` needs a build"),
        ('error=""', "`error=` needs the text"),
        ("good=2.3 good=2.4", "given twice"),
        ('error="no end', "is not closed"),
        ("```python", "a line of its own"),
        ("\n```\n```", "is empty"),
        pytest.param('a="' * 20_000, "longer than", id="long"),
    ],
)
def test_a_mistake_is_named(arguments, said):
    with pytest.raises(MistakeError) as mistake:
        parse_command(f"/repro {arguments}")
    assert said in str(mistake.value)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"\"'`\\=, \n“", "error", "versions", "bisect", "2.4", "\x00"])))
def test_any_text_is_options_or_a_mistake(pieces):
    with suppress(MistakeError):
        assert isinstance(parse_command("/repro " + "".join(pieces)), Command)
