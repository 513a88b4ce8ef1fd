"""The whole way of a CUDA report, up to the request that the engine gets.

There is no GPU here: `nvidia-smi` is a script, and the device request is noted and taken out.
"""

import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import docker
import pytest

from tests.support.gpus import CUDA_TORCH
from tests.support.index import Index
from tests.support.index import torch_wheel as any_wheel
from torch_repro.app.context import Context
from torch_repro.app.reproduce import reproduce
from torch_repro.builds.gpus import Gpu, find_gpus, visible
from torch_repro.builds.store import Store
from torch_repro.comment.render import render
from torch_repro.model.config import Config
from torch_repro.model.options import Options
from torch_repro.model.report import Report
from torch_repro.runner.gpu_shares import gpu_lock
from torch_repro.sandbox import containers
from torch_repro.sandbox.containers import LABEL
from torch_repro.util.cancellation import Cancellation, CancelledError
from torch_repro.util.progress import Messages

ERROR = "RuntimeError: the frobnicator expected a contiguous tensor"
ON_CUDA_ONLY = "torch.ones(1, device := 'cuda')\ntorch.bug('9.0.0' if device == 'cpu' else '2.0.0')"
torch_wheel = partial(any_wheel, source=CUDA_TORCH)


@pytest.fixture(scope="module")
def cuda_index():
    index = Index()
    index.add("simple", torch_wheel("2.6.0"), "2025-01-29")
    index.add("simple", torch_wheel("2.11.0"), "2026-03-01")
    for variant in ("cu124", "cu126"):
        index.add(f"whl/{variant}", torch_wheel(f"2.6.0+{variant}"))
    yield index
    index.close()


@pytest.fixture
def requests(monkeypatch, docker_backend):
    sent, create = [], docker.APIClient.create_container_from_config

    def without_devices(client, config, *rest, **options):
        if LABEL in (config["Labels"] or ()):
            sent.append({**config, "HostConfig": dict(config["HostConfig"])})
        config["HostConfig"].pop("DeviceRequests", None)
        return create(client, config, *rest, **options)

    monkeypatch.setattr(docker.APIClient, "create_container_from_config", without_devices)
    return sent


@pytest.fixture
def inquire(tmp_path, monkeypatch, tiny_settings, cuda_index, requests):
    tool = tmp_path / "nvidia-smi"
    tool.write_text("#!/bin/sh\necho 'GPU-1234, Tesla T4, 550.54.15, 7.5'\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    config = Config(**tiny_settings | {"indexes": cuda_index.config})

    def inquire(code, version="2.6.0", **images):
        body = (
            f"```python\nimport torch\n{code}\n```\n\n```\n{ERROR}\n```\n\n"
            "PyTorch version: 2.6.0+cu124\nCUDA used to build PyTorch: 12.4\n"
        )
        options = Options(versions=(version,), bisect=False)
        used = config.model_copy(update={"images": config.images.model_copy(update=images)})
        return reproduce(Report(body=body), Context(used, options, "docker", Messages()))

    return inquire


@pytest.mark.sandbox
class TestWithAGpu:
    def test_it_runs_as_written_and_once_more_on_the_cpu(self, inquire, requests):
        finding = inquire(ON_CUDA_ONLY)
        rows = [(run.device, run.outcome) for run in finding.runs]
        assert rows == [("cpu", "passes"), ("cuda", "same_failure")]
        assert (finding.verdict, finding.cuda_only, finding.repairs) == ("reproduced", True, ())
        assert "**CUDA only:** moved to the CPU, the script passes on 2.6.0." in render(finding)

        assert (finding.runs[1].gpu, finding.runs[1].cuda_variant) == ("Tesla T4", "cu124")
        assert "on the CPU and CUDA (`Tesla T4`, cu124) in Docker" in render(finding)

        on_gpu = next(one for one in requests if one["HostConfig"].get("DeviceRequests"))
        on_cpu = requests[-1]
        assert any(re.match("PATH=.*:/sbin", variable) for variable in on_gpu["Env"])
        assert on_gpu["Image"].startswith("torch-repro:cuda12-")
        assert on_gpu["HostConfig"]["DeviceRequests"] == [
            {
                "Driver": "",
                "Count": 0,
                "DeviceIDs": ["GPU-1234"],
                "Capabilities": [["gpu"]],
                "Options": {},
            }
        ]
        mounts = {mount["Target"]: mount["Source"] for mount in on_gpu["HostConfig"]["Mounts"]}
        assert "torch-2.6.0-cu124-" in mounts["/opt/torch"]
        assert {"/opt/nvidia", "/opt/triton"} < set(mounts)
        assert not on_cpu["HostConfig"].get("DeviceRequests")
        assert "NVIDIA_VISIBLE_DEVICES=void" in on_cpu["Env"]

    def test_a_failure_on_both_is_not_cuda_only(self, inquire):
        finding = inquire("torch.ones(1, 'cuda')\ntorch.bug('2.0.0')")
        assert finding.cuda_only is False
        assert "**Not CUDA only:**" in render(finding)

    def test_a_driver_too_old_for_the_build(self, inquire, requests):
        finding = inquire(ON_CUDA_ONLY, "2.11.0")
        assert (finding.verdict, requests) == ("cannot_run", [])
        assert finding.obstacle.subject.startswith("NVIDIA driver 580 or newer, for CUDA 13.0")

    def test_an_image_that_cannot_be_had_costs_only_its_builds(self, inquire, monkeypatch):
        monkeypatch.setenv("TORCH_REPRO_MIRROR_ONLY", "1")
        finding = inquire(ON_CUDA_ONLY, cuda={12: "torch-repro-absent:local"})
        assert finding.verdict == "cannot_run"
        assert finding.obstacle.subject == "no image for CUDA 12 could be made"

    def test_a_silenced_skip_of_bfloat16_is_no_pass(self, inquire):
        finding = inquire(
            "import warnings\nwarnings.simplefilter('ignore')\ntorch.compile = lambda f: f\n"
            "print(torch.compile(lambda device, dtype: 1)('cuda', 'bfloat16'))"
        )
        assert (finding.verdict, "bfloat16" in finding.obstacle.subject) == ("cannot_run", True)

    def test_a_gpu_that_the_engine_leaves_out_gives_no_verdict(self, inquire, monkeypatch):
        options = containers.environment_options
        monkeypatch.setattr(
            containers, "environment_options", lambda one: options(replace(one, gpus=()))
        )
        finding = inquire("device = 'cuda' if torch.is_between('9.0.0') else 'cpu'")
        assert finding.verdict == "cannot_run"
        assert finding.obstacle.subject.startswith("CUDA does not start in the sandbox: No CUDA")

    def test_too_few_gpus(self, inquire, requests):
        finding = inquire("torch.ones(1, device='cuda:1')")
        assert (finding.verdict, requests) == ("cannot_run", [])
        assert finding.obstacle.subject == "2 CUDA GPUs (found 1)"


def test_runs_take_turns_on_a_gpu(tmp_path):
    running, most = [], []

    def run(uuids):
        with gpu_lock(Store(tmp_path), uuids, Cancellation()):
            running.append(uuids)
            time.sleep(0.05)
            most.append(len(running))
            running.pop()

    with ThreadPoolExecutor() as pool:
        list(pool.map(run, (["GPU-1", "GPU-2"], ["GPU-2", "GPU-1"], ["GPU-2"])))
    assert most == [1, 1, 1]


def test_waiting_for_a_gpu_ends_with_the_time_budget(tmp_path):
    spent = Cancellation()
    spent.cancel()
    with (
        gpu_lock(Store(tmp_path), ["GPU-1"], Cancellation()),
        pytest.raises(CancelledError),
        gpu_lock(Store(tmp_path), ["GPU-1"], spent),
    ):
        pass


def test_a_gpu_is_seen_where_the_driver_tells_no_capability(tmp_path, monkeypatch):
    tool = tmp_path / "nvidia-smi"
    answer = "GPU-1234, Tesla T4, 470.82.01"
    tool.write_text(f"#!/bin/sh\ncase $1 in *compute_cap*) exit 2;; esac\necho '{answer}'\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert [(gpu.name, gpu.capability) for gpu in find_gpus()] == [("Tesla T4", None)]


@pytest.mark.parametrize(
    ("named", "kept"),
    [
        (None, "abc"),
        ("", ""),
        ("-1", ""),
        ("2, 0", "ca"),
        ("1,7,0", "b"),
        ("GPU-c", "c"),
        ("GPU-", ""),
    ],
)
def test_only_the_visible_devices_are_used(named, kept):
    gpus = [Gpu(f"GPU-{name}123", name, None) for name in "abc"]
    assert "".join(gpu.name for gpu in visible(gpus, named)) == kept
