"""Whole bots on one store, while things go wrong."""

import json
import os
import shlex
import signal
import subprocess
import threading

import pytest

from tests.support.index import TINY_TORCH, torch_wheel
from tests.support.machine import COMMAND, outcomes, processes_naming, torch_repro, wait_for

pytestmark = [pytest.mark.sandbox, pytest.mark.usefixtures("bubblewrap_backend")]

FAILS = {"2.3.0": "same_failure"}
WHEEL = torch_wheel("2.3.0", source=TINY_TORCH + f"# {'x' * 3_000_000}\n")


@pytest.fixture
def store(tmp_path, tiny_settings, monkeypatch):
    monkeypatch.setenv("TORCH_REPRO_HOME", str(tmp_path / "store"))
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    return tmp_path / "store"


@pytest.fixture
def command(tmp_path, index, tiny_config, store):
    """The command line of a bot whose Finding goes to `<name>.json`."""
    index.add("simple", WHEEL, "2024-04-24")
    config = tiny_config(indexes=index.config, sandbox="bubblewrap")

    def command(name, code=""):
        script = tmp_path / f"{name}.py"
        script.write_text(f"import torch\n{code}\ntorch.bug('2.0.0')\n")
        files = (script, "--json", tmp_path / f"{name}.json", "--config", config)
        return [*COMMAND, "run", *map(str, files)]

    return command


@pytest.fixture
def finding(tmp_path):
    return lambda name: json.loads((tmp_path / f"{name}.json").read_text())


def test_killed_in_the_middle_of_an_install(command, finding, index, store):
    index.held[WHEEL[0]] = released = threading.Event()
    with subprocess.Popen(command("killed")) as bot:
        wait_for(lambda: any(path.endswith(WHEEL[0]) for path in index.requests))
        assert processes_naming(f"--cache-dir={store}")
        bot.kill()
    wait_for(lambda: not processes_naming(f"--cache-dir={store}"))
    assert (len(list(store.glob("staging/torch-*"))), list(store.glob("layers/torch-*"))) == (1, [])
    released.set()
    subprocess.run(command("next"), check=True)
    assert outcomes(finding("next")) == FAILS


def test_a_download_cut_short(command, finding, index, store):
    index.cut_short.add(WHEEL[0])
    subprocess.run(command("cut"), check=True)
    assert finding("cut")["obstacle"]["kind"] == "install"
    assert list(store.glob("*/torch-*/")) == []
    index.cut_short.clear()
    subprocess.run(command("cut"), check=True)
    assert outcomes(finding("cut")) == FAILS


@pytest.mark.parametrize("free_kb", [0, 1500], ids=["no room", "room for half a wheel"])
def test_a_full_disk(command, finding, store, free_kb):
    """The store is a small file system of its own, which a first build has been run on."""
    store.mkdir()
    filler = store / "filler"
    steps = (
        shlex.join(command("first")),
        f"rm -r {store}/layers/torch-*",
        # Held open by a reader, as by another bot, so that evicting frees nothing.
        f"for lock in {store}/locks/python-*.use; do exec 9<$lock; flock -s 9; done",
        f"(cat /dev/zero > {filler} || truncate -s -{free_kb}K {filler})",
        shlex.join(command("full")),
        f'test -z "$(ls -d {store}/staging/* {store}/layers/torch-* 2>/dev/null)"',
        f"rm {filler}",
        shlex.join(command("next")),
    )
    small = ("bwrap", "--dev-bind", "/", "/", "--size", str(400 * 2**20), "--tmpfs", store)
    subprocess.run([*small, "bash", "-c", " && ".join(steps)], check=True)
    assert finding("full")["verdict"] == "cannot_run"
    assert "No space left" in finding("full")["obstacle"]["subject"]
    assert outcomes(finding("next")) == FAILS


def test_two_bots_install_a_build_once(command, finding, index, store):
    bots = [subprocess.Popen(command(name), stderr=subprocess.PIPE, text=True) for name in "ab"]
    logs = [bot.communicate()[1] for bot in bots]
    assert [outcomes(finding(name)) for name in "ab"] == [FAILS, FAILS]
    assert sum("downloading and installing" in log for log in logs) == 1


def test_evicting_during_a_run_spares_its_layers(command, finding, store):
    marker = f"200.{os.getpid()}"
    late_import = (
        f"import subprocess\nsubprocess.run(['sleep', '{marker}'])\nimport numpy, colorsys"
    )
    with subprocess.Popen(command("running", late_import)):
        wait_for(lambda: processes_naming(f"sleep\0{marker}"))
        pruned = torch_repro("builds", "prune", "--all").stdout
        for sleeper in processes_naming(f"sleep\0{marker}"):
            os.kill(sleeper, signal.SIGTERM)
    assert pruned == "freed 0.0 GB\n"
    assert "frobnicator" in finding("running")["runs"][0]["summary"]


def test_damaged_layers_and_attempts_cost_only_themselves(command, finding, store, tmp_path):
    config = tmp_path / "config.yml"
    config.write_text(config.read_text().replace("attempts: false", "attempts: true"))
    subprocess.run(command("first"), check=True)
    (torch,), (harness,) = (store.glob(f"layers/{name}-*") for name in ("torch", "harness"))
    (torch / "site-packages/torch/__init__.py").write_text("")
    (harness / ".size").write_text("")
    attempts = sorted(store.glob("attempts/*"))
    assert attempts
    for attempt in attempts:
        attempt.write_text("{}")

    doctor = torch_repro("doctor", "--config", config)
    assert (doctor.returncode, doctor.stdout.count(" is damaged: ")) == (0, 2)
    subprocess.run(command("first"), check=True)
    assert outcomes(finding("first")) == FAILS

    (torch / ".size").write_text("")
    assert torch_repro("builds", "prune").stdout.startswith(f"removed {torch.name}, which was")
    assert (torch.exists(), harness.exists()) == (False, True)


@pytest.mark.parametrize("kilobytes", [4, 3000])
def test_a_full_disk_is_named(command, store, kilobytes):
    store.mkdir()
    small = ["bwrap", "--dev-bind", "/", "/", "--size", str(kilobytes * 1024), "--tmpfs", store]
    process = subprocess.run([*small, *command("full")], capture_output=True, text=True)
    said = process.stdout + process.stderr
    assert "No space left on device" in said
    assert ("Traceback" in said, "None" in said) == (False, False)
