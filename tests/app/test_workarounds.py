"""The search for workarounds, in real sandboxes, on a tiny torch that has a compiler."""

import json

import pytest

from tests.features.workarounds.entries import write_entry
from tests.support.index import TINY_TORCH, torch_wheel
from tests.support.machine import run_report, torch_repro
from torch_repro.app.context import Context
from torch_repro.app.reproduce import searching
from torch_repro.features.stage import Setup, run_stage
from torch_repro.features.workarounds.stage import Workarounds
from torch_repro.model.config import Config
from torch_repro.model.options import Options
from torch_repro.model.report import Report
from torch_repro.util.progress import Messages

pytestmark = pytest.mark.sandbox

COMPILER = """
import os

def compile(f, backend="inductor", dynamic=None):
    return lambda: f(None if os.environ.get("TORCHDYNAMO_DISABLE") else backend)
"""
ERROR = "RuntimeError: the frobnicator expected a contiguous tensor"


@pytest.fixture
def run(tmp_path, index, tiny_config, bubblewrap_backend, monkeypatch):
    for version in ("2.3.0", "2.4.0"):
        index.add("simple", torch_wheel(version, source=TINY_TORCH + COMPILER), "2023-01-01")
    monkeypatch.setenv("TORCH_REPRO_HOME", str(tmp_path / "store"))

    def run(statement, replies=(), **settings):
        code = f"import torch\ndef f(backend):\n    {statement}\ntorch.compile(f)()"
        comments = [
            {"body": f"As a workaround:\n```python\n{reply}\n```", "html_url": f"https://a.b/{at}"}
            for at, reply in enumerate(replies)
        ]
        body = f"It fails.\n```python\n{code}\n```\n```\n{ERROR}\n```"
        issue = json.dumps({"title": "A bug", "body": body, "comments": comments})
        config = tiny_config(indexes=index.config, sandbox="bubblewrap", **settings)
        flags = ("--config", config, "--versions", "2.3,2.4", "--no-bisect")
        return run_report(tmp_path, issue, *flags, name="issue.json")

    return run


def listed(finding):
    return [(one["title"], one["torch"], one["verified"]) for one in finding["workarounds"]]


def test_catalogue_release_ladder_and_replies(tmp_path, run):
    write_entry(tmp_path / "known", "good")
    write_entry(tmp_path / "known", "stale", title="Stale", workaround="raise KeyError")
    write_entry(tmp_path / "known", "vacuous", title="Vacuous", failing="import torch")
    replies = ["import torch\ntorch.bug('2.0.0')", "import torch\ntorch.ones(2)", "torch.ones(n)"]
    finding, process = run(
        "backend in ('inductor', 'aot_eager') and torch.bug('2.4.0')",
        replies,
        workarounds={"catalogue": str(tmp_path / "known")},
    )
    assert listed(finding) == [
        ("Make the tensor contiguous", "2.4.0", True),
        ("Go back to torch 2.3.0", "2.3.0", True),
        ('Compile with `backend="eager"`', "2.4.0", True),
        ("Code from a reply", "2.4.0", True),
        ("Stale", None, False),
        ("Vacuous", None, False),
        ("Code from a reply", None, False),
    ]
    assert finding["workarounds"][3]["url"] == "https://a.b/1"
    assert "**Layer:** AOTAutograd" in process.stdout


def spend_the_budget(executor, monkeypatch):
    executor.provisioner.installer.tools.cancellation.cancel()


def break_the_sandbox(executor, monkeypatch):
    executor.close()
    monkeypatch.setattr(executor.provisioner.backend, "start", None)


@pytest.mark.parametrize(
    ("trouble", "note"),
    [(spend_the_budget, "the time budget ran out"), (break_the_sandbox, "the bot met an error")],
)
@pytest.mark.usefixtures("bubblewrap_backend")
def test_trouble_keeps_the_verdict_and_verifies_nothing_more(
    tiny_settings, monkeypatch, tmp_path, trouble, note
):
    report = Report(body="import torch\ntorch.bug('2.4.0')\n", is_script=True)
    options = Options(versions=("2.3", "2.4"), bisect=False, error=ERROR)
    write_entry(tmp_path)
    config = Config(**tiny_settings, workarounds={"catalogue": str(tmp_path)})
    with searching(report, Context(config, options, "bubblewrap", Messages())) as result:
        trouble(result.executor, monkeypatch)
        finding = run_stage(Workarounds(Setup(config, Messages())), result)
    assert listed(finding.model_dump()) == [
        ("Go back to torch 2.3.0", "2.3.0", True),
        ("Make the tensor contiguous", None, False),
    ]
    assert finding.notes[-1].startswith(f"While trying workarounds, {note}")
    assert finding.model_copy(update={"workarounds": (), "notes": ()}) == result.finding


def test_it_can_be_switched_off(run):
    finding, _ = run("torch.bug('2.4.0')", workarounds={"enabled": False})
    assert (finding["verdict"], finding["workarounds"]) == ("reproduced", [])


def test_a_finding_becomes_an_entry_that_verifies(tmp_path, run):
    (tmp_path / "known").mkdir()
    run(
        "backend == 'inductor' and torch.bug('2.4.0')",
        workarounds={"catalogue": str(tmp_path / "known")},
    )
    config = ("--config", tmp_path / "config.yml")
    made = ("add", tmp_path / "finding.json", "frob", "--explanation", "It reads in order.")
    assert torch_repro("catalogue", *made, *config).returncode == 0
    verified = torch_repro("catalogue", "verify", "frob", *config)
    assert verified.stdout == "ok      frob on 2.4.0\nall 1 checks passed\n"

    (tmp_path / "known/frob/workaround.py").write_text("raise KeyError('k')")
    broken = torch_repro("catalogue", "verify", "frob", *config)
    assert (broken.returncode, "the workaround fails: KeyError" in broken.stdout) == (1, True)
    mistyped = torch_repro("catalogue", "verify", "frobb", *config)
    assert (mistyped.returncode, "did you mean frob?" in mistyped.stderr) == (2, True)


@pytest.mark.parametrize(
    ("luck", "status"), [("", 0), ("import gc\ngc.isenabled() or torch.bug('2.0.0')\n", 1)]
)
def test_the_end_of_an_entrys_range_must_survive_repeats_that_differ(tmp_path, run, luck, status):
    (tmp_path / "known").mkdir()
    catalogue = {"catalogue": str(tmp_path / "known")}
    run("backend == 'inductor' and torch.bug('2.1.0', '2.4.0')", workarounds=catalogue)
    config = ("--config", tmp_path / "config.yml")
    made = ("add", tmp_path / "finding.json", "frob", "--explanation", "It reads in order.")
    assert torch_repro("catalogue", *made, *config).returncode == 0
    failing = tmp_path / "known/frob/failing.py"
    failing.write_text(failing.read_text() + luck)
    verified = torch_repro("catalogue", "verify", "frob", *config)
    assert (verified.returncode, "garbage collector" in verified.stdout) == (status, bool(status))
