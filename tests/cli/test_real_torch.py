"""The whole command on real torch from PyPI."""

import re
from dataclasses import replace

import pytest

from tests.support.machine import Recorder, outcomes, run_report
from torch_repro.app.context import make_provisioner
from torch_repro.builds.listing import list_all
from torch_repro.checks.failures import from_thrown
from torch_repro.checks.obstacles import environment_obstacle
from torch_repro.model.attempt import BisectorStep, Spec
from torch_repro.model.config import Config
from torch_repro.runner.environments import environment_of, harness_recipe
from torch_repro.runner.executor import Executor
from torch_repro.runner.provisioner import Needs

pytestmark = pytest.mark.torch

ONLY_2_16 = ("--versions", "2.16.0", "--no-bisect")

INDUCTOR = """\
A compiled function gives a wrong result: it differs from eager mode.

```python
import torch

def f(x):
    y = torch.nn.functional.dropout(x.sin())
    return y + 1 if torch.compiler.is_compiling() else y

x = torch.randn(4, device="cuda")
print(torch.compile(lambda x: torch.nn.functional.dropout(x.cos()))(x))
print(torch.compile(f)(x))
```
"""


def test_inductor_and_the_eager_oracle(tmp_path, sandbox_name):
    (tmp_path / "config.yml").write_text("store: {remember_attempts: false}")
    flags = ("--sandbox", sandbox_name, "--config", tmp_path / "config.yml")
    finding, process = run_report(tmp_path, INDUCTOR, *ONLY_2_16, *flags)
    assert outcomes(finding) == {"2.16.0": "same_failure"}
    # Not line 8: there, dropout only draws other numbers.
    assert finding["runs"][0]["summary"].startswith("line 9 prints")
    assert "ran on the CPU" in process.stdout
    assert "nightly: index unreachable" in process.stdout


def test_a_full_cuda_wheel_starts_in_the_cuda_image(docker_backend):
    config = Config(store={"remember_attempts": False})
    provisioner = make_provisioner(config, docker_backend, list_all(config.indexes), Recorder())
    # The slim build's stand-in for cuDNN ends this, and the attempt is made on the full one.
    script = (
        "import torch\nprint(torch.version.cuda, torch.backends.cudnn.version() > 90000)\n"
        "import triton\ntorch.ones(1, device='cuda')"
    )
    retried = Executor(provisioner).attempt("2.16.0", Needs(), Spec(script=script)).observation
    with (
        provisioner.installer.compose(
            replace(provisioner.wanted("2.16.0", Needs()), full=True)
        ) as layers,
        provisioner.installer.store.use(harness_recipe()) as harness,
        provisioner.start(environment_of(layers | {"harness": harness}, "13")) as sandbox,
    ):
        in_cuda_image = sandbox.run(Spec(script=script))
    for seen in (retried, in_cuda_image):
        assert re.fullmatch(r"13\.\d True\n", seen.stdout)
        trouble = environment_obstacle(from_thrown(seen.uncaught, script), seen)
        assert (trouble.kind, trouble.subject) == ("hardware", "a CUDA GPU")


SCALED = """\
# The compiled function gives wrong values

```python
import torch
import torch._inductor.config

def scale(graph):
    for node in graph.nodes:
        if node.target is torch.ops.aten.mul.Tensor and node.args[1] == 3.0:
            node.args = (node.args[0], {factor})

torch._inductor.config.post_grad_custom_post_pass = scale

def f(x):
    return ((x * 3.0 + x) / 7 - x / 9).sum()

x = torch.linspace(0, 1, 99, dtype=torch.{dtype})
torch.testing.assert_close(torch.compile(f)(x), f(x), rtol={rtol}, atol=0)
```
"""


def test_a_small_real_error_gets_its_pass_and_a_switch(tmp_path):
    # Without the faulty pass, so strict a check still fails by rounding.
    script = SCALED.format(factor=3.0009, dtype="float32", rtol=0).replace(".sum()", ".sigmoid()")
    finding, process = run_report(tmp_path, script, *ONLY_2_16)
    assert (finding["cause"], finding["numerics"]["result"]) == (None, "real")
    assert finding["compiler_pass"]["name"] == "post_grad_custom_post_pass"
    assert "TORCHINDUCTOR_DISABLED_PASSES=post_grad_custom_post_pass" in process.stdout


def test_rounding_in_half_precision_is_no_bug(tmp_path):
    script = SCALED.format(factor=3.0, dtype="bfloat16", rtol=1e-5).replace(".sum()", "")
    finding, _ = run_report(tmp_path, script, *ONLY_2_16)
    assert (finding["verdict"], finding["cause"]) == ("reproduced", "rounding")
    assert (finding["suggested_labels"], finding["compiler_pass"]) == ([], None)


def test_debug_files_can_be_written_from_a_forked_attempt(tmp_path):
    script = "import os, torch\ntorch.compile(lambda x: x + 1, backend='eager')(torch.ones(1))\n"
    script += "os.makedirs(torch._dynamo.utils.get_debug_dir(), exist_ok=True)"
    finding, _ = run_report(tmp_path, script, *ONLY_2_16, name="a.py")
    assert [(run["traceback"], run["obstacle"]) for run in finding["runs"]] == [("", None)]


def test_the_bisectors_back_end_holds_for_the_first_compile_of_a_new_process(provisioner):
    script = "import torch\ntorch.compile(lambda x: x + 1)(torch.ones(1))"
    spec = Spec(script=script, bisector_step=BisectorStep(backend="eager"))
    seen = Executor(provisioner).attempt("2.6.0", Needs(), spec).observation
    assert (seen.exit_code, seen.compiled_cpp) == (0, False)


def test_one_kernel_is_compiled_without_precompiling_or_importing_torch_again(provisioner):
    script = (
        "import sys, torch\n"
        "sys.addaudithook(lambda event, given: event == 'subprocess.Popen' and print(given[1]))\n"
        "print(torch.compile(lambda x: x + 1)(torch.ones(64)).sum())"
    )
    seen = Executor(provisioner).attempt("2.9.1", Needs(), Spec(script=script)).observation
    assert seen.stdout.endswith("tensor(128.)\n")
    assert "g++" in seen.stdout
    assert "import torch" not in seen.stdout
    assert "c++-header" not in seen.stdout


SUMS = """
import torch
a, b = torch.randn(64, 500, requires_grad=True), torch.randn(500, 64)
x, conv = torch.randn(2, 8, 9, 9), torch.nn.Conv2d(8, 8, 3)
values, index = torch.randn(100_000), torch.randint(0, 4, (100_000,))
conv(x).sum().backward()
print(torch.equal(a @ b, a.flip(1) @ b.flip(0)))
back = torch.zeros(4).index_add_(0, index.flip(0), values.flip(0))
print(torch.equal(torch.zeros(4).index_add_(0, index, values), back))
"""
FAULTY_PRODUCT = """
import torch
library = torch.library.Library("aten", "IMPL")
def mm(a, b): return (a[:, :, None] * b).sum(1) * (1.01 if a.dtype == torch.float32 else 1)
library.impl("mm", mm, "CPU")
torch.randn(8, 8) @ torch.randn(8, 8)
"""


@pytest.fixture
def provisioner(bubblewrap_backend):
    config = Config(store={"remember_attempts": False})
    return make_provisioner(config, bubblewrap_backend, list_all(config.indexes), Recorder())


def test_another_order_of_adding_is_rounding_and_a_faulty_kernel_is_not(provisioner):
    def seen(script, sums):
        spec = Spec(script=script, exact_sums=sums)
        return Executor(provisioner).attempt("2.16.0", Needs(), spec).observation

    given = seen(SUMS, "given")
    assert (given.stdout, seen(SUMS, "measured").stdout) == ("True\nTrue\n", "False\nFalse\n")
    assert {"mm", "index_add_", "convolution"} <= {name for name, times in given.sums if times < 1}
    assert dict(seen(FAULTY_PRODUCT, "given").sums)["mm"] > 100


def test_nvcc_from_nvidias_wheels_builds_a_kernel_against_torchs_libraries(provisioner):
    script = """
import subprocess
from torch.utils import cpp_extension
open("a.cu", "w").write("#include <cublas_v2.h>\\n__global__ void fill(float* p) { p[0] = 1; }")
flags = [f"-L{folder}" for folder in cpp_extension.library_paths("cuda")]
subprocess.run(["nvcc", "-c", "-Xcompiler=-fPIC", "a.cu"], check=True)
subprocess.run(["g++", "-shared", "a.o", *flags, "-lcudart"], check=True)
cpp_extension.verify_ninja_availability()
"""
    wanted = replace(
        provisioner.wanted("2.16.0", Needs(packages={"ninja": None})), full=True, nvcc=True
    )
    with provisioner.open(wanted) as (sandbox, _):
        seen = sandbox.run(Spec(script=script))
    assert seen.exit_code == 0, seen.stderr
