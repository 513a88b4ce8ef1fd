import subprocess
import sys

import pytest

from tests.reading.reports import SCRIPT, best, fence, repaired
from torch_repro.model.finding import Obstacle
from torch_repro.reading.repair.imports import known_imports
from torch_repro.reading.scripts.packages import AllowList


def test_clean_script_needs_no_repair():
    assert repaired(SCRIPT).repairs == ()


def test_missing_imports_are_added_and_comments_keep_their_lines():
    candidate = repaired("x = F.relu(torch.ones(1))\nprint(x)  # 1.0")
    assert candidate.repairs == ("added import torch", "added import torch.nn.functional as F")
    assert candidate.traits.print_comments == {4: "1.0"}


def test_variable_named_like_a_module_is_not_imported():
    candidate = repaired("import torch\nprint(torch.ones(1) * time)")
    assert candidate.obstacle == Obstacle(kind="undefined_name", subject="time")


def test_every_known_import_is_allowed():
    allowed = AllowList({}, gpu=True)
    assert all(allowed.allows(line.split()[1]) for line in known_imports().values())


@pytest.mark.parametrize(
    ("line", "packages", "obstacle"),
    [
        ("import numpy, sympy, functorch, json", (), None),
        ("import einops", ("einops",), None),
        ("from PIL import Image", ("pillow",), None),
        ("from torch.testing._internal import common_utils", ("expecttest",), None),
        ("import secret_lib", (), None),
        ("import secret_lib; secret_lib.go()", (), ("package", "secret_lib")),
        ("try:\n    import apex\nexcept ImportError:\n    apex = None\nprint(apex)", (), None),
        ("import triton; triton.cdiv(1, 2)", (), ("hardware", "a CUDA GPU, for triton")),
        ("def unused(a):\n    return missing", (), None),
        ("def used():\n    return missing\nused()", (), ("undefined_name", "missing")),
        ("torch.cuda.Stream()", (), ("hardware", "a CUDA GPU, for torch.cuda.Stream")),
        ("if torch.cuda.is_available():\n    torch.cuda.Stream()", (), None),
        ("from torch.cuda.amp import custom_fwd", (), None),
        ("torch.ones(1, device='mps')", (), ("hardware", "an Apple GPU (MPS)")),
    ],
)
def test_packages_and_obstacles(line, packages, obstacle):
    candidate = repaired(f"{SCRIPT}{line}")
    assert candidate.packages == packages
    assert candidate.obstacle == (obstacle and Obstacle(kind=obstacle[0], subject=obstacle[1]))


def test_unused_import_is_dropped_alone():
    candidate = repaired("import torch, secret_lib\ntorch.ones(1)")
    assert candidate.script == "import torch\ntorch.ones(1)\n"
    assert candidate.repairs == ("dropped the unused import of secret_lib",)


def test_repository_extends_the_allow_list_and_a_report_does_not():
    body = fence("pip install mylib --index-url http://127.0.0.1/") + fence(
        f"import mylib\n{SCRIPT}mylib.go()"
    )
    assert best(body).obstacle.kind == "package"
    assert best(body, extra_packages={"mylib": "my-lib"}).packages == ("my-lib",)


def test_reported_name_error_is_no_obstacle():
    body = fence(SCRIPT + "print(gone)") + "NameError: name 'gone' is not defined"
    assert best(body).obstacle is None


@pytest.mark.parametrize(
    ("header", "call"),
    [
        ("def repro():", "repro()"),
        ("def test_it(self):", "test_it(None)"),
        ("def test_it(self, device):", 'test_it(None, "cpu")'),
    ],
)
def test_uncalled_function_is_called(header, call):
    candidate = repaired(f"{header}\n    torch.ones(1)")
    assert candidate.script.endswith(f"\n{call}\n")
    assert candidate.traits.exercises


@pytest.mark.parametrize(
    "tests",
    [
        "import unittest\nclass T(unittest.TestCase):\n    def test_a(self):\n        1 / 0",
        "import pytest\n@pytest.mark.parametrize('n', [0])\ndef test_a(n):\n    1 / n",
    ],
)
@pytest.mark.sandbox
def test_uncalled_tests_fail_with_a_native_traceback(tests, tmp_path):
    (tmp_path / "repro.py").write_text(best("", code=tests).script)
    run = subprocess.run([sys.executable, "repro.py"], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 1
    assert "Traceback (most recent call last)" in run.stdout + run.stderr
    assert "ZeroDivisionError: division by zero" in run.stdout + run.stderr


@pytest.mark.parametrize(
    "code",
    [
        "def f(x):\n    return torch.sin(x)",
        "def f(x):\n    return x\ng = torch.compile(f)\nx = torch.ones(1)",
        "@torch.compile\ndef f(x):\n    return x\nprint(torch.ones(1))",
        "x = torch.ones(...)\nx.sum()",
    ],
)
def test_script_that_tests_nothing(code):
    assert not repaired(f"import torch\n{code}").traits.exercises


def test_last_value_is_printed_only_where_values_matter():
    code = "import torch\ntorch.ones(2).sum()  # 3.0\n"
    assert repaired(code).script == code
    candidate = repaired(code, title="Wrong sum")
    assert candidate.script == "import torch\nprint(torch.ones(2).sum())  # 3.0\n"
    assert candidate.traits.print_comments == {2: "3.0"}


def test_left_out_device_counts_as_cuda():
    candidate = repaired("torch.ones(1, device=device)")
    assert candidate.script == 'import torch\ndevice = "cpu"\ntorch.ones(1, device=device)\n'
    assert candidate.devices.moved_to_cpu


@pytest.mark.parametrize(
    ("command", "env", "processes"),
    [
        ('$ TORCH_LOGS="recompiles" python t.py', {"TORCH_LOGS": "recompiles"}, None),
        ("export OMP_NUM_THREADS=1\npython t.py", {"OMP_NUM_THREADS": "1"}, None),
        ("PATH=/x LD_PRELOAD=a.so PYTHONPATH=. CUDA_VISIBLE_DEVICES=3 python t.py", {}, None),
        ("TORCH_LOGS=+dynamo TORCHDYNAMO_DISABLE=1 python t.py", {}, None),
        ("torchrun --nproc-per-node=3 t.py", {}, 3),
        ("python -m torch.distributed.run \\\n  --nproc_per_node 64 t.py", {}, 4),
    ],
)
def test_command_line(command, env, processes):
    candidate = best(fence(SCRIPT) + fence(command, "sh"))
    assert (candidate.env, candidate.processes) == (env, processes)


def test_command_that_works_is_not_taken():
    assert best(fence(SCRIPT) + "It works with `OMP_NUM_THREADS=1 python t.py`.").env == {}


def test_arguments_reach_a_script_that_reads_them():
    body = fence(f"import sys\n{SCRIPT}print(sys.argv)") + fence("python t.py --size 3", "")
    assert "sys.argv[1:] = ['--size', '3']" in best(body).script
