import pytest

from tests.reading.reports import SCRIPT, fence, reading
from torch_repro.model.reading import Reporter

ENVIRONMENT = """PyTorch version: N/A
Is debug build: False
CUDA used to build PyTorch: 12.4
OS: Ubuntu 22.04 (x86_64)
Python version: 3.12.1 (main)
[pip3] pytorch-triton==3.0.0
[pip3] torch==2.5.1
[pip3] TorchVision==0.20.1+cu124
"""


@pytest.mark.parametrize("wrap", [fence, str])
def test_collect_env(wrap):
    assert reading(f"### Versions\n{wrap(ENVIRONMENT)}").reporter == Reporter(
        torch="2.5.1",
        python="3.12",
        os="linux",
        cuda="12.4",
        packages={"pytorch-triton": "3.0.0", "torchvision": "0.20.1"},
    )


@pytest.mark.parametrize(
    "version",
    [
        "2.1.0+cu121",
        "2.4",
        "2.6.0.dev20241115+cu124",
        "2.4.0a0+git1234abc",
        "2.4.0a0+3bcc3cddb5.nv24.07",
        "2.5.0-rc10",
    ],
)
@pytest.mark.parametrize("form", ["PyTorch version: {}", "I use pytorch {}.", "### Versions\n\n{}"])
def test_spellings(form, version):
    assert reading(form.format(version)).reporter.torch == version


@pytest.mark.parametrize(
    ("body", "version"),
    [
        ("### Versions\n\nmain", "nightly"),
        ("### Versions\n\nN/A", None),
        ("It works in torch 2.3, but fails in torch 2.4.", "2.4"),
        (fence(SCRIPT + "print('PyTorch version: 1.0.0')"), None),
        (fence(SCRIPT) + fence("2.7.1+cu128\ntensor([1.])", ""), "2.7.1+cu128"),
        ("I have torchvision 2.1 and pytorch-lightning 2.2.", None),
    ],
)
def test_version_in_other_places(body, version):
    assert reading(body).reporter.torch == version


def test_device_is_that_of_the_script_and_not_of_the_machine():
    assert reading(fence(SCRIPT) + ENVIRONMENT).reporter.device is None
    assert reading(fence(SCRIPT + "f(torch.ones(1).cuda())")).reporter.device == "cuda"
    assert reading("Sums are off.", "[MPS] wrong sum").reporter.device == "mps"


def test_a_path_in_a_log_shows_the_python():
    log = '  File "/env/lib/python3.12/site-packages/torch/nn/a.py", line 1, in f\nKeyError: 1'
    assert reading(fence(SCRIPT) + "\n" + fence(log)).reporter.python == "3.12"
