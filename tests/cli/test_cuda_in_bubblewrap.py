"""CUDA reports in a real bubblewrap, with stand-ins for the devices, the driver and torch."""

import ast

import pytest

import torch_repro as api
from tests.support.gpus import CUDA_TORCH, install_stand_ins
from tests.support.index import Index, torch_wheel
from tests.support.machine import run_report
from torch_repro.app.doctor import check_machine
from torch_repro.builds.gpus import find_gpus
from torch_repro.builds.store import Store
from torch_repro.runner.gpu_shares import GpuShares

ERROR = "RuntimeError: the frobnicator expected a contiguous tensor"
LOOKS = """
import glob, os
torch.ones(1, "cuda")
places = "/dev/nvidia*", "/opt/driver/*", "/sys/bus/pci/devices/*/"
seen = [sorted(glob.glob(place)) for place in places]
print([[path.strip("/").rpartition("/")[2] for path in paths] for paths in seen])
assert open("/sys/module/nvidia/initstate").read() and os.environ["TRITON_LIBCUDA_PATH"]
"""


@pytest.fixture(scope="module")
def cuda_index():
    index = Index()
    for version in ("2.11.0", "2.12.0"):
        index.add("simple", torch_wheel(version, source=CUDA_TORCH), "2026-03-01")
    yield index
    index.close()


@pytest.fixture
def devices(tmp_path, monkeypatch, bubblewrap_backend):
    return install_stand_ins(tmp_path / "host", monkeypatch)


@pytest.fixture
def config(tiny_settings, cuda_index, devices):
    indexes = cuda_index.config | {"releases": None, "nightlies": None}
    return api.Config(**tiny_settings | {"indexes": indexes, "workarounds": {"enabled": False}})


@pytest.fixture
def run(config):
    def run(code, error=ERROR, **changes):
        body = (
            f"```python\nimport torch\n{code}\n```\n\n```\n{error}\n```\n\nPyTorch version: 2.11.0"
        )
        used = config.model_copy(update={"sandbox": "bubblewrap", **changes})
        return api.reproduce(api.Report(body=body), api.Options(bisect=False), used)

    return run


def seen_on_gpu(finding):
    return [ast.literal_eval(run.stdout) for run in finding.runs if run.gpu]


@pytest.mark.sandbox
class TestWithStandIns:
    def test_an_attempt_sees_one_gpu_and_the_driver_and_two_run_side_by_side(self, run):
        finding = run(LOOKS + "import time; time.sleep(2); torch.bug('2.0.0')", jobs=2)
        assert (finding.verdict, finding.moved_to_cpu) == ("reproduced", False)
        libraries = ["libcuda.so", "libcuda.so.1", "libcuda.so.580.1"]
        assert sorted(seen_on_gpu(finding)) == [
            [["nvidia-uvm", f"nvidia{minor}", "nvidiactl"], libraries, [f"0000:3{minor}:00.0"]]
            for minor in (4, 7)
        ]

    @pytest.mark.parametrize(
        ("visible", "nodes"), [("0,1", ["nvidia4", "nvidia7"]), ("1", ["nvidia7"])]
    )
    def test_a_script_that_counts_gpus_gets_all_that_are_visible(
        self, run, monkeypatch, visible, nodes
    ):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        finding = run(LOOKS + "hasattr(torch.cuda, 'device_count')\ntorch.bug('2.0.0')")
        assert [seen[0][1:-1] for seen in seen_on_gpu(finding)] == [nodes] * 2

    def test_without_nvidias_toolkit_the_gpu_is_used_through_bubblewrap(self, run):
        finding = run("torch.ones(1, 'cuda')\ntorch.bug('2.0.0')", sandbox="auto")
        assert (finding.sandbox, finding.runs[-1].gpu) == ("bubblewrap", "Tesla T4")

    def test_a_script_that_leaves_the_gpu_alone_ran_on_the_cpu(self, run):
        finding = run("torch.ones(1, 'cuda' if torch.is_between('9.0.0') else 'cpu')")
        assert {(run.device, run.gpu) for run in finding.runs} == {("cpu", None)}
        assert finding.verdict == "inconclusive"

    def test_a_pass_without_the_gpu_is_no_fix(self, run):
        code = "device = 'cpu' if torch.is_between('2.12.0') else 'cuda'\ntorch.ones(1, device)\n"
        assert run(code + "torch.bug('2.0.0', '2.12.0')").verdict == "inconclusive"

    def test_a_kernels_error_is_not_lost_and_gets_its_line(self, run):
        code = "x = torch.ones(1, 'cuda')\ntorch.bad_kernel()\n"
        code += "if torch.is_between('2.12.0'): torch.cuda.synchronize()"
        finding = run(code, "RuntimeError: CUDA error: device-side assert triggered")
        assert (finding.verdict, finding.changes) == ("reproduced", ())
        assert "line 3, `torch.bad_kernel()`" in api.render(finding)
        assert finding.failing_kernel.summary == "Assertion `index < size` failed"

    @pytest.mark.parametrize(
        ("asked", "raised", "verdict"),
        [
            ("381.47", "381.47", "reproduced"),
            ("2.00", "2.00", "cannot_run"),
            ("381.47", "20.00", "cannot_run"),
            ("99.00", None, "inconclusive"),
        ],
    )
    def test_a_lack_of_memory_counts_only_if_no_card_would_do(self, run, asked, raised, verdict):
        words = "CUDA out of memory. Tried to allocate {} GiB. GPU 0 has a total capacity of {} GiB"
        code = f"def fail(): raise RuntimeError({words.format(raised, 14.56)!r})\n"
        code += "torch.ones(1, 'cuda')\n"
        error = "RuntimeError: " + words.format(asked, 79.19)
        assert run(code + "fail()" * bool(raised), error).verdict == verdict

    def test_doctor_runs_a_kernel(self, config, devices):
        def gpu_check():
            return next(one for one in check_machine(config) if one.subject == "GPU")

        assert gpu_check().found.endswith("a kernel runs in bubblewrap")
        (devices / "nvidia4").unlink()
        (devices / "nvidia4").mkdir()
        check = gpu_check()
        assert (check.state, "cuInit fails with CUDA's error 304" in check.found) == (
            "limited",
            True,
        )
        assert "/dev/nvidia*" in check.advice


def test_a_gpu_that_another_bot_uses_is_taken_last(tmp_path):
    store, shares, uuids = Store(tmp_path), GpuShares(), ("GPU-1", "GPU-2", "GPU-3")
    with (
        store.exclusive("GPU-1"),
        shares.take(store, uuids, 1) as first,
        shares.take(store, uuids, 2) as second,
    ):
        assert (first, second) == (("GPU-2",), ("GPU-1", "GPU-3"))


@pytest.mark.gpu
@pytest.mark.torch
@pytest.mark.skipif(not find_gpus(), reason="there is no GPU")
def test_on_a_real_gpu(tmp_path):
    code = """\
import torch
data = torch.ones(8).pin_memory().cuda()
assert torch.compile(lambda x: x.sin() + 1)(data).is_cuda
picked = data[torch.tensor([9], device="cuda")]
print(picked.sum().item())
"""
    text = (
        f"```python\n{code}```\n\n```\nRuntimeError: CUDA error: device-side assert triggered\n```"
    )
    finding, _ = run_report(tmp_path, text, "--versions", "stable", "--no-bisect")
    assert (finding["verdict"], finding["failing_kernel"]["line"]) == ("reproduced", 4)
    assert [run["gpu"] for run in finding["runs"] if run["gpu"]] == [find_gpus()[0].name]
