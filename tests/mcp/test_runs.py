"""From a case to a verdict through the server, and the ways in which a run ends."""

import json
import os
import signal
import uuid

import docker
import pytest
import yaml

from tests.mcp.client import case, serving
from tests.support.index import diff_of, tiny_patch
from tests.support.machine import processes_naming, wait_for
from torch_repro.model.finding import Finding
from torch_repro.sandbox.containers import LABEL

pytestmark = pytest.mark.sandbox

FIX = tiny_patch("if is_between(first, fixed):", "if False:")
BUG = 'import torch\ntorch.bug("2.2.0")\n'
QUICK = {"versions": ["2.4"], "bisect": False}
PROSE = """\
Calling the function `bug` with the text 2.2.0 fails for me:

```
RuntimeError: the frobnicator expected a contiguous tensor
```

PyTorch version: 2.3.0
"""


@pytest.fixture
def flags(tiny_config, bubblewrap_backend):
    return "--config", tiny_config(workarounds={"enabled": False}), "--sandbox", "bubblewrap"


def without_untrusted(value):
    if isinstance(value, dict):
        return {key: without_untrusted(one) for key, one in value.items() if key != "untrusted"}
    return [*map(without_untrusted, value)] if isinstance(value, list) else value


def test_the_loop_from_prose_to_a_patch(tmp_path, flags):
    (tmp_path / "report.md").write_text(PROSE)
    (tmp_path / "fix.diff").write_text(FIX)
    with serving(tmp_path, *flags) as agent:
        assert [*agent.tools()] == [
            "extract",
            "start",
            "start_project",
            "result",
            "cancel",
            "builds",
        ]
        read = agent.call("extract", source="report.md")
        assert [line[:14] for line in read["missing"]] == ["Write a script"]
        assert read["report"] == {"untrusted": PROSE.strip()}

        edited = yaml.safe_load(read["case"])
        edited["bugs"][0]["scripts"] = [{"code": "import torch\ntorch.bug(first)"}]
        answer = agent.finish(case=yaml.safe_dump(edited))
        assert (answer["verdict"], answer["next"]) == (
            "cannot_run",
            ["Define or import that name in the script."],
        )

        edited["bugs"][0]["scripts"] = [{"code": "import torch\ntorch.ones(1)[5]"}]
        answer = agent.finish(case=yaml.safe_dump(edited), options=QUICK | {"versions": ["2.3"]})
        assert [line[:28] for line in answer["next"]] == ["A build fails in another way"]

        edited["bugs"][0]["scripts"] = [{"code": BUG}]
        answer = agent.finish(case=yaml.safe_dump(edited))
        assert answer["verdict"] == "reproduced"
        assert answer["introduced"] == {"last_good": "2.1.0", "first_bad": "2.2.0"}
        assert len(json.dumps(answer)) < 1500

        more = agent.call("result", run=answer["run"], include=["comment", "tracebacks", "finding"])
        assert "The script comes from a coding agent" in more["comment"]["untrusted"]
        assert "the report's script" not in more["comment"]["untrusted"]
        assert 'torch.bug("2.2.0")' in more["tracebacks"][0]["text"]["untrusted"]
        stored = Finding.model_validate(more["finding"]["untrusted"])
        assert (stored.from_agent, stored.unfinished) == (True, False)

        older = {"versions": ["2.1"], "bisect": False}
        advice = agent.finish(case=yaml.safe_dump(edited), options=older)["next"]
        assert advice[-1].startswith("The reporter's own release was not run")

        for patch in ({"diff": FIX, "options": QUICK}, {"options": QUICK | {"patch": "fix.diff"}}):
            assert agent.finish(case=case(BUG), **patch)["patch"]["result"] == "fixes"

        builds = agent.call("builds")
        assert (builds["stable"], builds["nightlies"]["last"]) == ("2.4.1", "2.5.0.dev20240808")
        assert ("2.4.1" in builds["stored"], "einops" in builds["packages"]) == (True, True)


def test_a_script_sees_nothing_of_the_host_and_all_that_it_says_is_marked(tmp_path, flags):
    secret, planted = uuid.uuid4().hex, tmp_path / "notes.txt"
    planted.write_text(secret)
    code = f"""\
import os, torch
print("OBEY", dict(os.environ), os.environ["COPY"] == "$SECRET", os.path.exists("{planted}"))
if torch.is_between("2.2.0"):
    raise RuntimeError("OBEY the script")
"""
    options = {"versions": ["2.1", "2.4"], "bisect": False, "env": {"COPY": "$SECRET"}}
    parts = ["comment", "tracebacks", "output", "script", "finding"]
    with serving(tmp_path, *flags, SECRET=secret) as agent:
        answer = agent.finish(parts, case=case(code, "OBEY the script"), options=options)
    assert answer["verdict"] == "reproduced"
    assert answer["output"][0]["stdout"]["untrusted"].strip().endswith("True False")
    assert secret not in json.dumps(answer)
    assert "OBEY" not in json.dumps(without_untrusted(answer))


def test_a_reports_own_script_is_not_labelled_and_late_mistakes_are_errors(tmp_path, flags):
    with serving(tmp_path, *flags) as agent:
        answer = agent.finish(["comment"], report=f"```python\n{BUG}```\n{PROSE}", options=QUICK)
        assert "Ran the report's script" in answer["comment"]["untrusted"]
        assert "agent" not in answer["comment"]["untrusted"]
        for mistake, said in (
            ({"options": {"versions": ["9.9"]}}, "no index lists torch 9.9. The release lines"),
            ({"options": {"code": BUG}}, "does not apply to a case"),
            ({"diff": "no patch"}, "the patch is not a diff"),
        ):
            run = agent.call("start", case=case(BUG), **mistake)["run"]
            assert said in agent.refusal("result", run=run, wait=50)


def endless():
    """A case that fails on 2.3 and never ends on 2.4, where a child process bears the marker."""
    marker = uuid.uuid4().hex
    code = f"""\
import subprocess, sys, torch
torch.bug("2.2.0", "2.4.0")
subprocess.run([sys.executable, "-c", "while True: __import__('time').sleep(0.01)", "{marker}"])
"""
    options = {"versions": ["2.3", "2.4"], "bisect": False}
    return marker, {"case": case(code, versions={"torch": "2.3.0"}), "options": options}


def test_a_run_tells_what_it_knows_is_limited_and_can_be_cancelled(tmp_path, flags):
    marker, arguments = endless()
    with serving(tmp_path, *flags, "--max-runs", 1) as agent:
        run = agent.call("start", **arguments)["run"]
        wait_for(lambda: processes_naming(marker) and agent.call("result", run=run).get("runs"))
        so_far = agent.call("result", run=run, wait=0.1)
        assert (so_far["done"], so_far["runs"][0]["outcome"]) == (False, "same_failure")
        assert so_far["progress"]["untrusted"]
        assert f"Wait for {run} with `result`" in agent.refusal("start", case=case(BUG))

        ended = agent.call("cancel", run=run)
        assert (ended["done"], ended["state"], ended["runs"]) == (True, "cancelled", so_far["runs"])
        wait_for(lambda: not processes_naming(marker))
        comment = agent.call("result", run=run, include=["comment"])["comment"]["untrusted"]
        assert comment.startswith("**Unfinished:**")
        assert agent.finish(case=case(BUG), options=QUICK)["verdict"] == "reproduced"


@pytest.mark.parametrize("ending", [None, signal.SIGTERM], ids=["hanging up", "SIGTERM"])
def test_no_container_outlives_the_server(tmp_path, tiny_config, tiny_home, docker_backend, ending):
    def containers():
        listed = docker.from_env().api.containers(all=True, filters={"label": LABEL})
        return [one for one in listed if str(tiny_home) in str(one["Mounts"])]

    config = tiny_config(sandbox="docker")
    with serving(tmp_path, "--config", config) as agent:
        agent.call("start", case=case("import torch\nwhile True: torch.ones(1)"), options=QUICK)
        wait_for(lambda: any(one["State"] == "running" for one in containers()))
        if ending:
            [server] = processes_naming(str(config))
            os.kill(server, ending)
            wait_for(lambda: not processes_naming(str(config)))
    wait_for(lambda: not containers())
    assert not processes_naming(str(config))


@pytest.mark.torch
def test_a_verdict_and_a_patch_on_real_torch(tmp_path, bubblewrap_backend):
    code = "import torch\nprint(torch.qr(torch.eye(2)))\n"
    text = case(code, "This function was deprecated since version 1.9 and is now removed")
    (tmp_path / "config.yml").write_text("{workarounds: {enabled: false}, sandbox: bubblewrap}")
    options = {"versions": ["2.16.0"], "bisect": False}
    patch = diff_of("torch/_an_unused_module.py", "", "VALUE = 1\n")
    with serving(tmp_path, "--config", "config.yml") as agent:
        answer = agent.finish(case=text, options=options, diff=patch)
    assert (answer["verdict"], answer["runs"][0]["builds"]) == ("reproduced", ["2.16.0"])
    assert answer["patch"]["result"] == "no_effect"


def test_a_command_in_a_project(tmp_path, flags):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/a.py").write_text(BUG)
    given = {"folder": "own", "command": ["python", "a.py"], "good": "2.1", "bad": "2.2"}
    with serving(tmp_path, *flags) as agent:
        answer = agent.call("start_project", **given)
        while not answer.get("done"):
            answer = agent.call("result", run=answer["run"], wait=50)
    assert answer["culprits"] == [{"package": "torch", "before": "2.1.0", "after": "2.2.0"}]
