"""Every way of pasting one script gives that script."""

import textwrap

import pytest

from tests.reading.reports import SCRIPT, best, fence, reading

BARE = SCRIPT.rstrip()
TRACEBACK = """Traceback (most recent call last):
  File "/home/ann/t.py", line 6, in <module>
    print(f(torch.ones(2)))
RuntimeError: no luck
"""
ADVICE = """You can suppress this exception and fall back to eager by setting:
    import torch._dynamo
    torch._dynamo.config.suppress_errors = True
"""
SHAPES = {
    "tagged": fence(SCRIPT),
    "untagged": fence(SCRIPT, ""),
    "mistagged": fence(SCRIPT, "bash"),
    "tagged as another language": fence(SCRIPT, "cpp"),
    "tildes": f"~~~ Python\n{SCRIPT}~~~\n",
    "closing fence stuck": f"```python\n{BARE}```\nThanks.",
    "opening fence stuck to prose": f"Run this: ```python\n{SCRIPT}```",
    "opening fence stuck to code": f"```{SCRIPT}```",
    "fence left open": f"```python\n{SCRIPT}\n### Versions\n\nmain",
    "closing fence too short": f"```python\n{SCRIPT}``\nThanks a lot.",
    "fence lost, tag left": f"See below.\n\npython{SCRIPT}\nThat is all.",
    "single backticks": f"`{BARE}`\n\nThat is all.",
    "among prose": f"Hello,\nthis is my code:\n{SCRIPT}What is wrong with it?",
    "bare": SCRIPT,
    "indented": "Code:\n\n" + textwrap.indent(SCRIPT, "    "),
    "in a list": "1. Run\n" + textwrap.indent(fence(SCRIPT), "   ") + "2. Wait",
    "quoted": textwrap.indent(fence(SCRIPT), "> ", lambda line: True),
    "in details": f"<details><summary>Code</summary>\n{fence(SCRIPT)}</details>",
    "in pre": f"<pre><code>{BARE}</code></pre>",
    "cat": fence(f"$ cat t.py\n{SCRIPT}$ python t.py\ntensor([2., 2.])", "console"),
    "with its traceback": fence(SCRIPT + TRACEBACK),
    "with its output": fence(SCRIPT + "\nOutput:\ntensor([2., 2.])"),
    "with its output after a prompt": fence(SCRIPT + ">>> tensor([2., 2.])"),
    "after the logs": fence(TRACEBACK + ADVICE) + "### Minified repro\n" + fence(SCRIPT),
    "before unfenced logs": f"{SCRIPT}\n{TRACEBACK}\n{ADVICE}",
    "notebook": fence("!pip install torch\n%%time\n" + SCRIPT),
    "python -c": fence(f"python -c '{SCRIPT}'", "sh"),
    "numbered": fence("".join(f"{n} {line}\n" for n, line in enumerate(BARE.split("\n"), 1))),
    "indentation lost": SCRIPT.replace("    ", ""),
    "cut short": fence(BARE[:-2]),
    "CRLF": fence(SCRIPT).replace("\n", "\r\n"),
    "BOM": "\ufeff" + fence(SCRIPT),
    "non-breaking spaces": fence(SCRIPT).replace(" ", "\xa0"),
    "curly quotes": SCRIPT.replace('"cpu"', "\u201ccpu\u201d"),
}


@pytest.mark.parametrize("body", SHAPES.values(), ids=SHAPES)
def test_shape_gives_the_script(body):
    (candidate,) = reading(body, "It fails").candidates
    assert (candidate.script, candidate.obstacle) == (SCRIPT, None)


def test_unfenced_script_is_not_split_at_declarations():
    code = (
        "import torch\nclass A:\n    t: torch.Tensor\n"
        "def f(n):\n    def g():\n        nonlocal n\n    g()\nf(1)\n"
    )
    assert best(f"See this:\n{code}Why?").script == code


def test_curly_quotes_inside_a_string_stay():
    code = "import torch\nprint(torch.ones(1), 'it\u2019s')\n"
    assert best(fence(code)).script == code


@pytest.mark.parametrize(
    "session",
    [
        ">>> import torch\n>>> def f(x):\n...     return x\n...\n"
        ">>> f(torch.ones(1))\ntensor([1.])",
        "In [1]: import torch\n\nIn [2]: def f(x):\n   ...:     return x\n\n"
        "In [3]: f(torch.ones(1))\nOut[3]: tensor([1.])",
    ],
)
@pytest.mark.parametrize("wrap", [fence, str])
def test_session_prints_what_the_prompt_showed(session, wrap):
    result = reading(wrap(session), "Wrong result")
    assert result.candidates[0].script == (
        "import torch\ndef f(x):\n    return x\nprint(repr(f(torch.ones(1))))\n"
    )
    assert result.claim.outputs == ("tensor([1.])",)


def test_underlines_of_a_traceback_open_no_fence():
    body = 'File "t.py", line 1, in <module>\nf()\n~~~^^\nKeyError: 1\nMy code:\n' + SCRIPT
    assert best(body).script == SCRIPT


def test_call_in_a_sentence_serves_when_there_is_no_other_code():
    body = "Calling `torch.ones(2).view(3)` gives `RuntimeError: shape is invalid`."
    assert best(body).script == "import torch\ntorch.ones(2).view(3)\n"


@pytest.mark.parametrize("bad", ["y = x +* 2\nprint(x)", "y = torch.add(x,, 1)"])
def test_broken_statement_is_an_obstacle_and_is_not_dropped(bad):
    candidate = best(fence(f"import torch\nx = torch.ones(1)\nx.add_(1)\n{bad}"))
    assert candidate.obstacle.kind == "syntax"
    assert candidate.obstacle.subject.startswith("line 4")


def test_script_that_was_cut_short_proves_nothing():
    candidate = best(SHAPES["cut short"])
    assert (candidate.traits.exercises, candidate.role.said_to_fail) == (False, False)


@pytest.mark.parametrize(
    "body",
    [
        "The docs build is red again.",
        fence(TRACEBACK + ADVICE),
        TRACEBACK + ADVICE,
        fence("-x = torch.ones(1)\n+x = torch.ones(2)", "diff"),
        fence("(Pdb) p x\ntensor([1.])\n(Pdb) torch.ones(1)", ""),
        fence("def step(self):\n    return torch.add(self.a, helper(self.b))"),
        fence("tensor([1., 2.])\ntorch.Size([2])"),
        "### The feature, motivation and pitch\nI would like\n" + fence("torch.new_thing(3)"),
    ],
)
def test_text_that_only_looks_like_a_reproducer(body):
    assert reading(body, "This fails").candidates == ()
