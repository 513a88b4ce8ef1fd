"""A Finding for each verdict."""

from torch_repro.model.finding import Finding, Run

ERROR = "RuntimeError: shape '[2, 3]' is invalid for input of size 5"
TRACEBACK = f'Traceback (most recent call last):\n  File "repro.py", line 2, in <module>\n{ERROR}\n'
SCRIPT = "import torch\nprint(torch.ones(5).view(2, 3))\n"
OUTCOMES = {
    "x": {"outcome": "same_failure", "summary": ERROR, "traceback": TRACEBACK, "failures": 1},
    "o": {"outcome": "other_failure", "summary": "TypeError: no", "traceback": "TypeError: no"},
    "+": {"outcome": "passes"},
    "?": {"outcome": "inconclusive", "summary": "it only prints", "stdout": "tensor([1.])\n"},
    "!": {"outcome": "cannot_run", "obstacle": {"kind": "install", "subject": "no wheel"}},
}


def run(word, **fields):
    """`x2.4.0` fails on 2.4.0; see OUTCOMES for the other signs."""
    base = {"torch": word[1:], "python": "3.11", "device": "cpu"}
    return Run(**{**base, **OUTCOMES[word[0]], **fields})


def finding(verdict, history="", introduced=None, gone=None, **fields):
    if introduced:
        fields["introduced"] = {"last_good": introduced[0], "first_bad": introduced[1]}
    if gone:
        fields["gone"] = {"last_bad": gone[0], "first_without": gone[1]}
    base = {
        "runs": [run(word) for word in history.split()],
        "script": SCRIPT,
        "reported": ERROR,
        "symptom": "exception",
        "sandbox": "docker",
        "source": "acme/widgets#7",
    }
    return Finding(verdict=verdict, **{**base, **fields})


BY_VERDICT = {
    "fixed": finding(
        "fixed",
        "+2.3.1 x2.4.0 x2.8.0 x2.13.0 +2.14.0 +2.16.0",
        ("2.3.1", "2.4.0"),
        ("2.13.0", "2.14.0"),
        moved_to_cpu=True,
        repairs=["added `import math`"],
        untested=["nightly: index unreachable"],
    ),
    "reproduced": finding("reproduced", "+2.0.1 x2.1.0 x2.16.0", ("2.0.1", "2.1.0")),
    "changed": finding("changed", "x2.4.0 o2.5.0 o2.16.0", gone=("2.4.0", "2.5.0")),
    "not_reproduced": finding("not_reproduced", "+2.4.0 +2.16.0"),
    "inconclusive": finding("inconclusive", "?2.4.0 ?2.16.0", reported=None),
    "cannot_run": finding("cannot_run", obstacle={"kind": "package", "subject": "flash_attn"}),
    "no_repro": finding("no_repro", script=None, reported=None),
}
