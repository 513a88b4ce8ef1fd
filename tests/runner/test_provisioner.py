"""What stands in when an index, a package or a Python lets a build down."""

import pytest

from tests.support.index import PYTHON, make_wheel, torch_wheel
from tests.support.machine import Recorder
from torch_repro.app.context import make_provisioner
from torch_repro.builds import listing as pages
from torch_repro.builds.listing import list_all
from torch_repro.builds.store import Recipe
from torch_repro.model.attempt import Spec
from torch_repro.model.config import Config
from torch_repro.runner.executor import Executor
from torch_repro.runner.provisioner import Needs
from torch_repro.util.errors import ObstacleError

pytestmark = pytest.mark.sandbox

VERSION = Spec(script="import torch\nprint(torch.__version__)")
VISION = Needs(packages={"torchvision": None})


@pytest.fixture
def provisioner(index, tiny_settings, monkeypatch):
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    monkeypatch.setattr(pages, "PAUSES", ())
    index.add("simple", torch_wheel("2.4.0"), "2024-07-24")
    config = Config(**tiny_settings | {"indexes": index.config})
    return lambda backend: make_provisioner(config, backend, list_all(config.indexes), Recorder())


def vision_wheel(version, source=""):
    return make_wheel("torchvision", version, {"torchvision/__init__.py": source})


@pytest.mark.parametrize("fault", ["wrong hash", "outage", "wrong hash of torchvision"])
def test_pypi_serves_what_pytorchs_index_fails_to(provisioner, index, bubblewrap_backend, fault):
    def digest(name):
        return "0" * 64 if fault == name else None

    index.add("whl/cpu", torch_wheel("2.4.0+cpu"), sha256=digest("wrong hash"))
    index.add("whl/cpu", vision_wheel("0.19.0+cpu"), sha256=digest("wrong hash of torchvision"))
    index.add("simple", vision_wheel("0.19.0"), "2024-07-24")
    executor = Executor(provisioner(bubblewrap_backend))
    if fault == "outage":
        index.down["/whl/"] = 503
    assert executor.attempt("2.4.0", VISION, VERSION).observation.stdout == "2.4.0\n"
    assert executor.provisioner.wanted("2.4.0", VISION).build.variant == "pypi"


@pytest.mark.parametrize(
    ("source", "obstacle"),
    [
        ("raise OSError('no libtorch_cuda.so')", "OSError: no libtorch_cuda.so"),
        (
            "class extension:\n    _has_ops = lambda: False\ndef nms(): raise RuntimeError",
            "ImportError: torchvision cannot load its operators",
        ),
        ("def nms(): raise RuntimeError('a real bug')", None),
    ],
    ids=["fails", "fails quietly", "imports"],
)
def test_a_companion_that_does_not_import_is_no_result(
    provisioner, index, bubblewrap_backend, source, obstacle
):
    index.add("simple", vision_wheel("0.19.0", source), "2024-07-24")
    spec = Spec(script="import torchvision\ntorchvision.nms()")
    attempt = Executor(provisioner(bubblewrap_backend)).attempt("2.4.0", VISION, spec)
    subject = obstacle and f"torchvision does not import on this build: {obstacle}"
    assert (attempt.obstacle and attempt.obstacle.subject) == subject


def test_a_hosts_python_that_the_image_cannot_start_is_passed_over(provisioner, docker_backend):
    def make(layer, _scratch):
        (layer / "bin").mkdir()
        (layer / "bin/python").write_text("#!/bin/sh\necho 'GLIBC_9.9 not found'\nexit 1\n")
        (layer / "bin/python").chmod(0o755)

    made, too_new = provisioner(docker_backend), Recipe(f"python-{PYTHON}", "too new", make)
    working = made.interpreters.installed(PYTHON)
    made.interpreters._copies[PYTHON] = [too_new]
    with pytest.raises(ObstacleError, match="does not start in the sandbox"):
        made.wanted("2.4.0", Needs())
    made.interpreters._copies[PYTHON] = [too_new, working]
    assert made.wanted("2.4.0", Needs()).interpreter == working
    assert any("GLIBC_9.9 not found" in line for line in made.progress.lines)
