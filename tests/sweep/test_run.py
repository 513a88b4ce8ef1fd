"""The whole command, in real sandboxes, on tiny builds."""

import json
import re
import signal
import sqlite3
import subprocess
from collections import Counter
from contextlib import closing
from types import SimpleNamespace

import nbformat
import pytest

from tests.github.server import Fault
from tests.support.index import NIGHTLIES, torch_wheel
from tests.support.machine import COMMAND, Recorder, torch_repro
from tests.sweep.backlogs import ERROR, attempts_in, body, issue, write
from torch_repro.app.config import load_config
from torch_repro.app.context import Context
from torch_repro.github.backlog import Filters
from torch_repro.model.options import Options
from torch_repro.sweep import job
from torch_repro.sweep import run as sweeping
from torch_repro.sweep.items import Shard

pytestmark = pytest.mark.sandbox

ISSUES = [
    issue(1, "torch.bug('2.2.1', '2.4.0')"),
    issue(2, "torch.bug('2.1.0')"),
    issue(3, "torch.ones(1)"),
    {"number": 4, "title": "A question", "body": None},
    issue(10, "torch.bug('2.0.0')"),
]
VERDICTS = {
    "#1": "fixed",
    "#2": "reproduced",
    "#3": "not_reproduced",
    "#4": "no_repro",
    "#10": "reproduced",
}


@pytest.fixture
def backlog(tmp_path):
    return write(tmp_path / "issues.jsonl", ISSUES)


def test_shards_merge_into_the_single_runs_result(tmp_path, backlog, flags, swept):
    single = swept(backlog, *flags)
    assert list(single.verdicts.items()) == list(VERDICTS.items())
    assert [single.rows[key]["action"] for key in ("#1", "#2", "#10")] == [
        "probably fixed", "regression", "still failing",
    ]  # fmt: skip
    folders = [tmp_path / f"shard{index}" for index in (1, 2, 3)]
    shards = [
        subprocess.Popen([*COMMAND, "sweep", backlog, *flags, "--out", out, "--shard", f"{at}/3"])
        for at, out in enumerate(folders, start=1)
    ]
    assert [shard.wait() for shard in shards] == [0, 0, 0]
    merged = swept(*folders, command="merge", out="merged")
    for name in ("findings.json", "findings.csv", "index.html"):
        assert (merged.out / name).read_bytes() == (single.out / name).read_bytes()
    assert "shard 2/3 is missing" in swept(*folders[::2], command="merge", out="some").log
    assert attempts_in(swept(backlog, *flags, out="merged").log) == []

    alone = tmp_path / "alone.json"
    assert torch_repro("run", single.findings[0]["source"], *flags, "--json", alone).returncode == 0
    decided = ("verdict", "introduced", "gone", "workarounds")
    assert [json.loads(alone.read_text())[key] for key in decided] == [
        single.findings[0][key] for key in decided
    ]


def test_a_killed_sweep_loses_and_repeats_nothing(tmp_path, backlog, flags, swept):
    command = [*COMMAND, "sweep", backlog, *flags, "--out", tmp_path / "out"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as bot:
        log = ""
        while len(attempts_in(log)) < 12:
            log += next(bot.stderr)
        # Or it might finish first.
        bot.send_signal(signal.SIGSTOP)
        busy = torch_repro("sweep", backlog, *flags, "--out", tmp_path / "out", "--max-minutes", 0)
        bot.kill()
    assert (busy.returncode, "another command is using" in busy.stderr) == (2, True)

    def stored():
        with closing(sqlite3.connect(tmp_path / "out/sweep.sqlite")) as database:
            return database.execute("SELECT count(*) FROM attempts").fetchone()[0]

    before = stored()
    resumed = swept(backlog, *flags)
    assert resumed.verdicts == VERDICTS
    assert 10 <= before < stored()
    assert before + len(attempts_in(resumed.log)) == stored()


def test_only_what_changed_is_run_again(tmp_path, flags, swept):
    quick = (*flags, "--versions", "2.3.0", "--no-bisect")
    one, two = issue(1, "torch.bug('2.0.0')"), issue(2, "torch.bug('2.0.0')")
    swept(write(tmp_path / "a.jsonl", [one, two, issue(3, "torch.ones(1)")]), *quick)
    one["comments"] = [{"body": "Any news?"}]
    second = swept(write(tmp_path / "a.jsonl", [one, issue(2, "torch.ones(1)")]), *quick)
    assert {key for key, _ in attempts_in(second.log)} == {"#2"}
    assert second.verdicts == {"#1": "reproduced", "#2": "not_reproduced"}
    again = swept(tmp_path / "a.jsonl", *quick, "--again")
    assert {key for key, _ in attempts_in(again.log)} == {"#1", "#2"}


def test_one_bad_report_never_stops_the_rest(tmp_path, flags, swept):
    folder = tmp_path / "reports"
    (folder / "old").mkdir(parents=True)
    (folder / "old/good.md").write_text(body("torch.bug('2.0.0')"))
    (folder / "binary.txt").write_bytes(b"\xff\xfe\x00")
    (folder / "list.json").write_text("[]")
    (folder / "huge.md").write_text("x" * 5_000_000)
    (folder / "exits.py").write_text("import os, torch\ntorch.ones(1)\nos.kill(os.getpid(), 9)")
    for _ in range(2):
        result = swept(folder, *flags, "--versions", "2.3.0", "--no-bisect", out="reports/out")
        assert result.verdicts == {
            "binary.txt": "error",
            "exits.py": "cannot_run",
            "huge.md": "error",
            "list.json": "error",
            "old/good.md": "reproduced",
        }
    assert "the report is binary data" in result.rows["binary.txt"]["detail"]


def test_a_store_too_small_for_two_builds_installs_each_once_a_round(
    tmp_path, backlog, tiny_config, bubblewrap_backend, swept, monkeypatch
):
    monkeypatch.setenv("TORCH_REPRO_HOME", str(tmp_path / "store"))
    # Each tiny build claims the room of a real one, so the next evicts it.
    config = tiny_config(store={"max_gb": 1, "remember_attempts": False}, jobs=1)
    result = swept(backlog, "--config", config, "--sandbox", "bubblewrap", "--no-bisect")
    assert result.verdicts == VERDICTS
    installs, current = Counter(), None
    for line in result.log.splitlines():
        current = (re.match(r"round (\d+)", line) or [None, current])[1]
        installs.update(
            (current, name) for name in re.findall(r"installing (torch\S+): done", line)
        )
    assert set(installs.values()) == {1}
    assert sum(installs.values()) <= 6


def test_a_broken_build_is_given_up_on_and_tried_again_next_time(
    tmp_path, index, tiny_config, bubblewrap_backend, swept, monkeypatch
):
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    wheel = torch_wheel("2.3.0")
    index.add("simple", wheel, "2024-04-24")
    index.cut_short.add(wheel[0])
    backlog = write(tmp_path / "a.jsonl", [issue(n, "torch.bug('2.0.0')") for n in range(5)])
    flags = ("--config", tiny_config(indexes=index.config), "--sandbox", "bubblewrap")
    first = swept(backlog, *flags)
    assert set(first.verdicts.values()) == {"cannot_run"}
    assert first.log.count("downloading and installing") == 2
    index.cut_short.clear()
    assert set(swept(backlog, *flags).verdicts.values()) == {"reproduced"}


def test_a_time_limit_leaves_the_rest_pending(backlog, flags, swept):
    assert swept(backlog, *flags, "--max-minutes", "0").verdicts["#1"] == "pending"


def test_a_recheck_from_the_tracker_to_its_one_new_comment(
    github, growing_index, tiny_config, bubblewrap_backend, swept, monkeypatch
):
    monkeypatch.setenv("TORCH_REPRO_MIRROR_ONLY", "0")
    later = [f"2.5.0.dev202408{day}" for day in (11, 12, 13, 14, 15)]
    github.issue["body"] = body(f"torch.bug('2.0.0', {later[3]!r})")
    config = tiny_config(indexes=growing_index.config, floor="2.3")

    def sweep(*new_builds):
        for version in new_builds:
            growing_index.add("whl/nightly/cpu", torch_wheel(f"{version}+cpu"))
        result = swept("acme/widgets", "--post", "--config", config, "--sandbox", "bubblewrap")
        return result, [what for _, what in attempts_in(result.log)]

    sweep()
    assert github.posted[0].startswith(f"**Reproduced:** still failing on {NIGHTLIES[-1]}")
    result, made = sweep(*later[:2])
    assert (made, len(github.posted)) == ([f"script 1 on {later[1]}"], 1)
    assert github.posted[0].startswith(f"**Reproduced:** still failing on {later[1]}")

    result, _ = sweep(*later[2:])
    assert result.findings[0]["gone"] == {"last_bad": later[2], "first_without": later[3]}
    assert github.posted[0].startswith("**Probably fixed:**")
    assert github.posted[1].startswith(
        "**Probably fixed:** the script passes since nightly 20240814."
    )
    writes = list(github.writes)
    assert (sweep("2.5.0.dev20240816")[1], github.writes) == ([], writes)


def test_a_time_limit_stops_the_reading_and_still_runs_what_was_read(
    tmp_path, tiny_config, bubblewrap_backend, monkeypatch
):
    """By a clock on which each report takes a minute to read."""
    started, start = [], job.start
    monkeypatch.setattr(job, "start", lambda *given: started.append(1) or start(*given))
    clock = SimpleNamespace(monotonic=lambda: 60 * len(started))
    monkeypatch.setattr(sweeping, "time", clock)
    backlog = write(tmp_path / "a.jsonl", [issue(n, "torch.bug('2.0.0')") for n in range(50)])
    options = Options(versions=("2.3.0",), bisect=False)
    context = Context(load_config(tiny_config()), options, "bubblewrap", Recorder())
    counts = sweeping.sweep(backlog, tmp_path / "out", context, Filters(), Shard(), max_minutes=3)
    assert counts == {"reproduced": 3, "pending": 47}


def test_standard_input_and_notebooks(tmp_path, flags, swept):
    quick = (*flags, "--versions", "2.3.0", "--no-bisect")
    listed = json.dumps(ISSUES[1:3])
    done = torch_repro("sweep", "-", *quick, "--out", tmp_path / "piped", stdin=listed)
    assert re.findall(r"\d  (\w+)", done.stdout) == ["reproduced", "not_reproduced"]

    kind, _, message = ERROR.partition(": ")
    error = nbformat.v4.new_output("error", ename=kind, evalue=message, traceback=[])
    cell = nbformat.v4.new_code_cell("import torch\ntorch.bug('2.0.0')", outputs=[error])
    for name in ("in/bug.ipynb", "in/.ipynb_checkpoints/bug.ipynb"):
        (tmp_path / name).parent.mkdir()
        nbformat.write(nbformat.v4.new_notebook(cells=[cell]), tmp_path / name)
    assert swept(tmp_path / "in", *quick).verdicts == {"bug.ipynb": "reproduced"}


def test_a_gist_that_fails_for_now_costs_no_result(github, tmp_path, flags, swept):
    gist = "ab" * 16
    script = {"bug.py": {"content": "import torch\ntorch.bug('2.0.0')"}}
    github.gists[gist] = {"html_url": f"https://gist.github.com/{gist}", "files": script}
    text = f"See https://gist.github.com/{gist}\n\n```\n{ERROR}\n```"
    backlog = write(tmp_path / "a.jsonl", [{"number": 1, "body": text}])
    for faults in ([], [Fault("GET", gist, 502)]):
        github.faults += faults
        result = swept(backlog, *flags, "--versions", "2.3.0", "--no-bisect")
        assert (result.verdicts, github.faults) == ({"#1": "reproduced"}, [])
