"""The whole command, in real sandboxes, on tiny builds from a loopback index."""

import json
import os
import pty
import signal
import subprocess
import uuid
from contextlib import suppress

import docker
import pytest
import uv

from tests.mcp.client import connected
from tests.support.index import NIGHTLIES, commit_for
from tests.support.machine import (
    COMMAND,
    ROOT,
    outcomes,
    processes_naming,
    run_report,
    torch_repro,
    wait_for,
)
from torch_repro.model.attempt import CALLED_EXIT_CODE

pytestmark = pytest.mark.sandbox


def report(code):
    error = "RuntimeError: the frobnicator expected a contiguous tensor"
    return (
        f"It fails.\n\n```python\nimport torch\n{code}\n```\n\n```\n{error}\n```\n\ntorch 2.3.0\n"
    )


CAME_AND_WENT = report(f"torch.bug('2.2.1', {NIGHTLIES[5]!r})")


def test_a_bisection_through_patches_and_nightlies(tmp_path, tiny_config, sandbox_name):
    flags = ("--config", tiny_config(), "--sandbox", sandbox_name)
    finding, process = run_report(tmp_path, CAME_AND_WENT, *flags)
    assert (finding["verdict"], finding["sandbox"]) == ("fixed", sandbox_name)
    assert finding["introduced"] == {"last_good": "2.2.0", "first_bad": "2.2.1"}
    assert finding["gone"] == {"last_bad": NIGHTLIES[4], "first_without": NIGHTLIES[5]}
    before, after = (commit_for(f"{nightly}+cpu") for nightly in NIGHTLIES[4:6])
    assert f"pytorch/pytorch/compare/{before}...{after}" in process.stdout
    assert "/opt/" not in process.stdout
    assert "bisecting" in process.stderr
    assert "\x1b" not in process.stderr


@pytest.mark.usefixtures("bubblewrap_backend")
class TestWithoutAnEngine:
    @pytest.fixture(autouse=True)
    def no_engine(self, tmp_path, monkeypatch):
        monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")

    def test_auto_takes_bubblewrap_and_says_so(self, tmp_path, tiny_config):
        flags = ("--config", tiny_config(), "--versions", "2.1,2.3.0", "--no-bisect")
        finding, process = run_report(tmp_path, CAME_AND_WENT, *flags)
        assert outcomes(finding) == {"2.1.0": "passes", "2.3.0": "same_failure"}
        assert "on the CPU in bubblewrap" in process.stdout

    def test_docker_by_name_never_falls_back(self, tiny_config):
        flags = ("--config", tiny_config(), "--sandbox", "docker")
        process = torch_repro("run", "-", *flags, stdin=CAME_AND_WENT)
        assert (process.returncode, process.stdout) == (1, "")
        assert "no Docker engine" in process.stderr

    def test_an_unlisted_version_is_bad_input(self, tiny_config):
        flags = ("--config", tiny_config(), "--versions", "2.99")
        process = torch_repro("run", "-", *flags, stdin=CAME_AND_WENT)
        assert (process.returncode, "no index lists torch 2.99" in process.stderr) == (2, True)

    def test_a_spent_budget_publishes_what_is_known(self, tmp_path, tiny_config):
        torch_repro("builds", "install", "2.3.0", "--config", tiny_config())
        slow = report("import time\ntorch.bug('2.3.0', '2.4.0')\ntime.sleep(100)")
        config = tiny_config(budget_minutes=0.2, jobs=1)
        finding, _ = run_report(tmp_path, slow, "--config", config)
        assert (outcomes(finding), finding["latest_tried"]) == ({"2.3.0": "same_failure"}, False)
        assert "time budget" in finding["notes"][0]

    def test_a_call_into_a_standin_is_retried_on_the_full_build(self, tmp_path, tiny_config):
        code = f"import os\nif not os.path.isdir('/opt/nvidia'): os._exit({CALLED_EXIT_CODE})"
        flags = ("--config", tiny_config(), "--versions", "2.3.0", "--no-bisect")
        finding, _ = run_report(tmp_path, report(f"{code}\ntorch.bug('2.0.0')"), *flags)
        assert outcomes(finding) == {"2.3.0": "same_failure"}

    def test_attempts_are_remembered(self, tmp_path, tiny_config):
        text = report("import os\nprint(os.urandom(8).hex())\ntorch.bug('2.0.0')")
        flags = ("--config", tiny_config(store={}), "--versions", "2.3.0", "--no-bisect")
        first, second = (run_report(tmp_path, text, *flags)[0]["runs"] for _ in range(2))
        assert first == second

    def test_bars_on_a_terminal(self, tmp_path, tiny_config):
        (tmp_path / "report.md").write_text(CAME_AND_WENT)
        flags = ("--config", tiny_config(), "--versions", "2.3.0", "--no-bisect")
        screen, terminal = pty.openpty()
        command = [*COMMAND, "run", tmp_path / "report.md", *flags]
        env = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=terminal, env=env):
            os.close(terminal)
            shown = b""
            # Reading fails once the other end is closed.
            with suppress(OSError):
                while True:
                    shown += os.read(screen, 65536)
        os.close(screen)
        assert "━" in shown.decode()
        assert "runs left" in shown.decode()

    def test_builds_install_list_and_prune(self, tmp_path, tiny_config, monkeypatch):
        config = ("--config", tiny_config())
        monkeypatch.setenv("TORCH_REPRO_HOME", str(tmp_path / "store"))
        assert torch_repro("builds", "install", "stable", *config).returncode == 0
        assert "GB  torch-2.4.1-cpu" in torch_repro("builds", "list", *config).stdout
        assert "removed torch-2.4.1" in torch_repro("builds", "prune", "--all", *config).stdout
        assert list(tmp_path.glob("store/layers/*")) == []


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=str)
def test_nothing_is_left_after_an_interrupt(tmp_path, tiny_config, tiny_home, sandbox_name, how):
    marker = f"600.{uuid.uuid4().int}"
    stubborn = (
        "import signal, subprocess\nsignal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
        f"subprocess.run(['sleep', '{marker}'], start_new_session=True)\ntorch.ones(1)"
    )
    (tmp_path / "report.md").write_text(report(stubborn))
    flags = ("--config", tiny_config(), "--sandbox", sandbox_name, "--versions", "2.3.0")
    # A test run in the background would hand down an ignored SIGINT.
    command = ["env", "--default-signal=INT", *COMMAND, "run", tmp_path / "report.md", *flags]
    command += ["--json", tmp_path / "finding.json"]
    with subprocess.Popen(command) as bot:
        wait_for(lambda: processes_naming(marker))
        bot.send_signal(how)
        wait_for(lambda: not processes_naming(marker))
    assert bot.returncode != 0
    if how != signal.SIGKILL:
        finding = json.loads((tmp_path / "finding.json").read_text())
        assert (finding["unfinished"], finding["verdict"]) == (True, "inconclusive")
        assert (bot.returncode, marker in finding["script"]) == (128 + how, True)
    if sandbox_name == "docker":
        engine = docker.from_env().api
        wait_for(lambda: str(tiny_home) not in json.dumps(engine.containers(all=True)))


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_it_runs_outside_the_checkout(tmp_path, tiny_config, bubblewrap_backend, origin):
    def run_uv(*arguments):
        subprocess.run([uv.find_uv_bin(), "--quiet", *arguments], check=True, cwd=tmp_path)

    package = f"git+file://{ROOT}"
    if origin == "wheel":
        run_uv("build", ROOT, "--out-dir", tmp_path)
        package = f"{next(tmp_path.glob('*.whl'))}[mcp]"
    run_uv("venv", "--python", COMMAND[0], "venv")
    run_uv("pip", "install", "--python", "venv", "-c", ROOT / "requirements.lock", package)
    flags = ("--config", tiny_config(), "--sandbox", "bubblewrap", "--versions", "2.3.0,nightly")
    command = [tmp_path / "venv/bin/torch-repro", "run", "-", *flags, "--no-bisect"]
    comment = subprocess.check_output(command, input=CAME_AND_WENT, text=True, cwd=tmp_path)
    assert comment.startswith("**Probably fixed:** the script passes on 2.5.0.dev20240808;")

    (tmp_path / ".git").mkdir()
    for more in (["--agents"], ["--package", "torch", "--nightly", "--sweep", "--full"]):
        subprocess.run([command[0], "init", *more], check=True, cwd=tmp_path)
    assert (tmp_path / ".agents/skills/torch-repro/SKILL.md").read_text().startswith("---")
    if origin == "wheel":
        server = {"args": ["mcp", *map(str, flags[:4])], "env": {**os.environ}, "cwd": tmp_path}
        with connected(command=str(command[0]), **server) as agent:
            options = {"versions": ["2.3.0"], "bisect": False}
            assert agent.finish(report=CAME_AND_WENT, options=options)["verdict"] == "reproduced"
    else:
        done = subprocess.run([command[0], "mcp"], capture_output=True, text=True, cwd=tmp_path)
        assert (done.returncode, "torch-repro[mcp]" in done.stderr) == (1, True)
