"""What may be published holds no variable's value, no password and no path of the host."""

import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.comment.samples import BY_VERDICT
from tests.support.machine import run_report, torch_repro
from torch_repro import Finding, Options, render
from torch_repro.model.finding import Change, ChangedLine, Commits, Obstacle, ShownBehaviour
from torch_repro.model.privacy import for_publishing, hide_values, private_variables, restore_values
from torch_repro.util.text import without_credentials

TOKEN = "hf_Zq8vL2mXw4Tn7RkP"
REPORT = """\
```python
import os, torch
token = os.environ["HF_TOKEN"]
print(token, token[:12], "https://kim:opensesame@a.example/x")
print(open("/proc/self/mountinfo").read())
try:
    torch.bug("2.0.0")
except RuntimeError as error:
    raise RuntimeError(f"{error}, said {token}") from None
```

```
RuntimeError: the frobnicator expected a contiguous tensor
```
"""
# The second is private too, and a word of the error. The verdict must not depend on hiding it.
ENV = (
    "--env",
    f"HF_TOKEN={TOKEN}",
    "--env",
    "WORDS=expected a contiguous",
    "--env",
    "TORCH_LOGS=+x",
)


@pytest.mark.sandbox
def test_a_run_shows_only_harmless_values(tmp_path, tiny_config, tiny_home):
    flags = ("--config", tiny_config(), "--versions", "stable", "--no-bisect", *ENV)
    finding, process = run_report(
        tmp_path, REPORT.replace("kim:opensesame", 'kim:" + "opensesame'), *flags
    )
    assert finding["verdict"] == "reproduced"
    assert finding["runs"][0]["stdout"].startswith(
        "<HF_TOKEN> <HF_TOKEN[0:12]> https://a.example/x"
    )
    assert TOKEN[:8] not in json.dumps(finding) + process.stdout + process.stderr
    assert str(tiny_home) not in json.dumps(finding)
    assert str(tmp_path) not in process.stdout
    assert "--env TORCH_LOGS=+x" in process.stdout
    assert '--env HF_TOKEN="$HF_TOKEN"' in process.stdout


@pytest.mark.sandbox
def test_no_file_of_a_sweep_holds_a_value(tmp_path, tiny_config):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.md").write_text(REPORT)
    flags = ("--config", tiny_config(), "--versions", "stable", "--no-bisect", *ENV)
    process = torch_repro("sweep", tmp_path / "in", "--out", tmp_path / "out", *flags)
    assert "1  reproduced" in process.stdout
    files = list((tmp_path / "out").iterdir())
    assert len(files) == 5
    assert not [file for file in files if TOKEN[:8].encode() in file.read_bytes()]


def test_a_stored_finding_is_rendered_without_them():
    failing = BY_VERDICT["reproduced"]
    obstacle = Obstacle(kind="install", subject="cannot open /home/kim/.cache/x.whl")
    unrun = failing.runs[0].model_copy(
        update={"outcome": "cannot_run", "obstacle": obstacle, "summary": obstacle.subject}
    )
    update = {
        "runs": (unrun, *failing.runs[1:]),
        "options": Options(env={"HF_TOKEN": TOKEN}),
        "env": {"HF_TOKEN": TOKEN},
        "repairs": (f"set HF_TOKEN={TOKEN}",),
        "source": "/home/kim/bug.md",
        "config_file": "/home/kim/config.yml",
        "commits": Commits(history="/home/kim/pytorch", stopped="not a repository: '/home/kim/p'"),
    }
    comment = render(Finding.model_validate(dict(failing) | update))
    assert ("kim" in comment, TOKEN in comment) == (False, False)
    assert "torch-repro run bug.md --history pytorch" in comment


@pytest.mark.parametrize(
    ("name", "value", "is_private"),
    [
        ("TORCH_LOGS", "+dynamo", False),
        ("TORCHINDUCTOR_FREEZING", "1", False),
        ("TORCHINDUCTOR_REDIS_URL", "redis://a", True),
        ("TORCH_PIN", "123456", True),
        ("MINE", "1", True),
    ],
)
def test_only_known_switches_are_harmless(name, value, is_private):
    assert bool(private_variables({name: value})) == is_private


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("https://me:p@ss@a.example/b", "https://a.example/b"),
        ("see https://token@a.example", "see https://a.example"),
        ("ssh://me:secret@a.example/b", "ssh://a.example/b"),
        ("https://a.example/?x=1&access_token=abc", "https://a.example/?x=1&access_token=hidden"),
        (
            "ssh://git@a.example/b https://a.example/@me",
            "ssh://git@a.example/b https://a.example/@me",
        ),
    ],
)
def test_a_url_loses_its_credentials(given, shown):
    assert without_credentials(given) == shown


@given(st.text("ab\n", min_size=4), st.text("ab", min_size=4), st.text("ab \n"), st.integers(0, 30))
def test_hiding_can_be_undone(first, second, around, cut):
    private, text = {"X": first, "Y": second}, f"{around}{first}{around}{second[:cut]}"
    hidden = hide_values(text, private)
    assert (first in hidden, restore_values(hidden, private)) == (False, text)


ESCAPED = [
    repr,
    json.dumps,
    quote,
    quote_plus,
    lambda value: repr(value.encode()),
    lambda value: repr(KeyError(json.dumps(value))),
    lambda value: f"{value[:5]}...{value[-4:]}",
    lambda value: f"{value[:3]}*****{value[-3:]}",
]


@pytest.mark.parametrize("value", ["Q9'Z\\X\"K&7 J/éW", "Q9Z\nXK7\tJW", "Q9ZXK7JW" * 3])
@pytest.mark.parametrize("shown", ESCAPED)
def test_an_escaped_or_shortened_value_is_hidden_and_can_be_restored(value, shown):
    text, private = f"got {shown(value)} here", {"secret": value}
    hidden = hide_values(text, private)
    assert not {*"QZXKJW"} & {*hidden.replace("KeyError", "")}
    assert restore_values(hidden, private) == text


def test_a_value_is_hidden_in_the_output_that_changes():
    did = ShownBehaviour(kind="finishes")
    lines = [ChangedLine(output_before=[TOKEN], output_after=[TOKEN])]
    change = Change(
        before="2.3.0", after="2.4.0", behaviour_before=did, behaviour_after=did, lines=lines
    )
    finding = Finding(verdict="inconclusive", changes=[change], options=Options(env={"KEY": TOKEN}))
    assert TOKEN not in for_publishing(finding).model_dump_json()
