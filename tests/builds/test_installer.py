import json
import subprocess

import pytest

from tests.support import library
from tests.support.index import PYTHON, TINY_TORCH, make_wheel, torch_wheel
from tests.support.machine import Recorder
from torch_repro.builds.installer import BuildRequest, Installer
from torch_repro.builds.interpreters import Interpreters
from torch_repro.builds.listing import list_all
from torch_repro.builds.slimming import make_standins
from torch_repro.builds.store import Store
from torch_repro.builds.tools import Tools
from torch_repro.model.attempt import CALLED_EXIT_CODE, CALLED_MARKER
from torch_repro.model.config import Indexes
from torch_repro.model.library import Additions, LibrarySource
from torch_repro.util.cancellation import Cancellation
from torch_repro.util.errors import ObstacleError

pytestmark = pytest.mark.sandbox

TOOLS = Tools(Cancellation())


@pytest.fixture
def compose(index, tiny_home, monkeypatch):
    """Composes an environment, and gives each layer's folder and distributions."""
    monkeypatch.setenv("TORCH_REPRO_MIRROR_ONLY", "0")
    store = Store(tiny_home)
    interpreter = Interpreters(store, TOOLS, Recorder()).installed(PYTHON)
    installer = Installer(store, TOOLS, Recorder(), index.config["pypi"])

    def compose(version, **more):
        build = list_all(Indexes(**index.config)).builds[version]
        with installer.compose(BuildRequest(build, PYTHON, interpreter, **more)) as layers:
            return layers

    return compose


def installed(layer):
    return sorted(path.stem for path in layer.glob("site-packages/*.dist-info"))


def publish(index, name, version, uploaded, requires=(), folder="simple"):
    index.add(folder, make_wheel(name, version, {}, requires), uploaded)


def test_dependencies_are_as_of_the_builds_date(index, compose):
    index.add("simple", torch_wheel("2.3.0"), "2024-04-24")
    publish(index, "numpy", "1.26.0", "2023-09-16")
    publish(index, "numpy", "2.0.0", "2024-06-16")
    assert "numpy-1.26.0" in installed(compose("2.3.0")["torch"])


def test_a_mirror_without_dates_still_gives_old_torch_an_old_numpy(index, compose):
    index.add("simple", torch_wheel("2.1.0"))
    publish(index, "numpy", "1.26.0", None)
    publish(index, "numpy", "2.0.0", None)
    assert "numpy-1.26.0" in installed(compose("2.1.0")["torch"])


def test_gpu_libraries_are_left_out_or_shared(index, compose):
    needs = ("nvidia-cublas==1.0", "nvidia-cuda-runtime==1.0", "triton==1.0")
    for requirement in needs:
        publish(index, requirement.partition("=")[0], "1.0", "2020-01-01")
    for version in ("2.1.0", "2.1.1"):
        index.add("simple", torch_wheel(version, needs), "2023-10-04")
    slim = installed(compose("2.1.0")["torch"])
    assert [name for name in slim if name.startswith(("nv", "tri"))] == ["nvidia_cuda_runtime-1.0"]
    first, second = (compose(version, full=True) for version in ("2.1.0", "2.1.1"))
    assert first["nvidia"] == second["nvidia"]
    assert "nvidia_cublas-1.0" in installed(first["nvidia"])


def test_a_nightly_gets_the_torchvision_that_pins_it(index, compose):
    for day in (1, 2):
        torch = f"2.5.0.dev2024080{day}"
        index.add("whl/nightly/cpu", torch_wheel(f"{torch}+cpu"))
        vision = f"0.20.0.dev2024080{day + 1}+cpu"
        publish(index, "torchvision", vision, None, [f"torch=={torch}"], "whl/nightly/cpu")
    publish(index, "torchvision", "0.19.0", "2024-07-24", ["torch==2.4.0"])
    layers = compose("2.5.0.dev20240801", packages={"torchvision": "0.19.0"})
    assert installed(layers["extras"]) == ["torchvision-0.20.0.dev20240802+cpu"]


@pytest.mark.parametrize(
    ("days", "chosen"), [((1, 2, 3, 4), 2), ((1, 3), 3), ((1, 20), 1)], ids=str
)
def test_a_nightly_gets_the_companions_of_its_day_and_not_pypis(index, compose, days, chosen):
    index.add("whl/nightly/cpu", torch_wheel("2.17.0.dev20261202+cpu"))
    publish(index, "torchvision", "0.29.2", "2026-10-28", ["torch>=2.14"])
    publish(index, "torchaudio", "2.11.1", "2026-10-28")
    publish(index, "timm", "1.0", "2026-01-01", ["torchvision"])
    for day in days:
        nightly = f"dev202612{day:02}+cpu"
        publish(index, "torchvision", f"0.30.0.{nightly}", None, ["torch>=2.14"], "whl/nightly/cpu")
        publish(index, "torchaudio", f"2.11.0.{nightly}", None, [], "whl/nightly/cpu")
    layers = compose("2.17.0.dev20261202", packages={"timm": None, "torchaudio": None})
    assert installed(layers["extras"]) == [
        "timm-1.0",
        f"torchaudio-2.11.0.dev202612{chosen:02}+cpu",
        f"torchvision-0.30.0.dev202612{chosen:02}+cpu",
    ]


def test_a_nightly_without_a_companion_does_not_take_pypis(index, compose):
    index.add("whl/nightly/cpu", torch_wheel("2.17.0.dev20261202+cpu"))
    publish(index, "torchvision", "0.29.2", "2026-10-28", ["torch>=2.14"])
    with pytest.raises(ObstacleError, match="has no torchvision that goes with it"):
        compose("2.17.0.dev20261202", packages={"torchvision": None})


@pytest.mark.parametrize("dated", [True, False], ids=["dated", "undated"])
@pytest.mark.parametrize("local", ["+cpu", ""], ids=["PyTorch's index", "PyPI"])
def test_a_release_gets_the_torchaudio_of_its_time(index, compose, local, dated):
    index.add("simple", torch_wheel("2.4.0"), "2024-07-24" if dated else None)
    if local:
        index.add("whl/cpu", torch_wheel("2.4.0+cpu"), "2026-04-01")
    for version, day, requires in [
        ("2.4.0", "2024-07-24", ["torch==2.4.0"]),
        ("2.4.1", "2024-09-04", ["torch==2.4.1"]),
        ("2.11.0", "2026-03-23", []),
    ]:
        publish(index, "torchaudio", version, day if dated else None, requires)
        publish(index, "torchaudio", f"{version}+cpu", "2026-04-01", requires, "whl/cpu")
    layers = compose("2.4.0", packages={"torchaudio": None})
    assert installed(layers["extras"]) == [f"torchaudio-2.4.0{local}"]


def test_a_checkouts_requirement_for_another_system_is_skipped(index, compose, tmp_path):
    index.add("simple", torch_wheel("2.14.1"), "2026-09-30")
    for version, day in (("0.29.1", "2026-09-30"), ("0.29.2", "2026-10-28")):
        publish(index, "torchvision", version, day, ["torch>=2.14"])
    publish(index, "gizmo", "1.0", "2026-10-30")
    needs = ["torchvision", "torchvision==0.17.2; sys_platform == 'darwin'"]
    project = f'[project]\nname = "gizmo"\ndependencies = {json.dumps(needs)}\n'
    library.commit(tmp_path / "git", {"gizmo/__init__.py": "", "pyproject.toml": project})
    source = LibrarySource("gizmo", ("gizmo",), tmp_path / "git", "HEAD", "1.0")
    layers = compose("2.14.1", packages={"gizmo": "1.0"}, additions=Additions(source=source))
    assert installed(layers["extras"]) == ["gizmo-1.0", "torchvision-0.29.1"]


def test_a_release_does_not_get_a_later_torchvision_that_accepts_it(index, compose):
    index.add("simple", torch_wheel("2.14.1"), "2026-09-30")
    index.add("whl/cpu", torch_wheel("2.14.1+cpu"))
    for version, day in (("0.29.1", "2026-09-30"), ("0.29.2", "2026-10-28")):
        publish(index, "torchvision", version, day, ["torch>=2.14"])
        publish(index, "torchvision", f"{version}+cpu", None, ["torch>=2.14"], "whl/cpu")
    layers = compose("2.14.1", packages={"torchvision": None})
    assert installed(layers["extras"]) == ["torchvision-0.29.1+cpu"]


@pytest.mark.parametrize(("reporters", "chosen"), [("0.8", "0.8"), ("0.9", "0.6"), (None, "0.6")])
def test_the_reporters_version_of_a_package_where_it_fits(index, compose, reporters, chosen):
    index.add("simple", torch_wheel("2.1.0"), "2023-10-04")
    publish(index, "einops", "0.6", "2023-01-01")
    publish(index, "einops", "0.8", "2024-06-01")
    publish(index, "einops", "0.9", "2025-06-01", ["torch>=2.5"])
    layers = compose("2.1.0", packages={"einops": reporters})
    assert installed(layers["extras"]) == [f"einops-{chosen}"]


def test_a_package_without_a_wheel_is_an_obstacle(index, compose):
    index.add("simple", torch_wheel("2.1.0"), "2023-10-04")
    with pytest.raises(ObstacleError, match="einops") as caught:
        compose("2.1.0", packages={"einops": None})
    assert (caught.value.kind, "127.0.0.1" in caught.value.subject) == ("package", False)


def test_an_unhealthy_build_is_not_stored(index, compose, tiny_home):
    index.add("simple", torch_wheel("2.8.8", source=TINY_TORCH + "1 / 0"), "2023-10-04")
    with pytest.raises(ObstacleError, match="ZeroDivisionError"):
        compose("2.8.8")
    assert list(tiny_home.glob("*/torch-2.8.8*/")) == []


def test_a_download_cut_short_works_next_time(index, compose, monkeypatch):
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    wheel = torch_wheel("2.1.0")
    index.add("simple", wheel, "2023-10-04")
    index.cut_short.add(wheel[0])
    with pytest.raises(ObstacleError):
        compose("2.1.0")
    index.cut_short.clear()
    assert "torch-2.1.0" in installed(compose("2.1.0")["torch"])


def test_standins_satisfy_the_loader_and_say_when_they_are_called(tmp_path):
    def cc(source, output, *flags):
        TOOLS.run("cc", "-x", "c", "-", "-o", output, *flags, stdin=source)

    lib = tmp_path / "torch/lib"
    lib.mkdir(parents=True)
    (tmp_path / "map").write_text("libcublas.so.12 { global: cublasCreate; };")
    shared, real = ("-shared", "-fPIC"), tmp_path / "libcublas.so.12"
    versioned = (f"-Wl,--version-script={tmp_path / 'map'}", "-Wl,-soname,libcublas.so.12")
    cc("void cublasCreate(){} void ncclInit(){}", real, *shared, *versioned)
    user = "void cublasCreate(), ncclInit(); void gpu(){cublasCreate(); ncclInit();}"
    cc(user, lib / "libtorch.so", *shared, "-x", "none", real)
    real.unlink()

    make_standins(tmp_path, tmp_path / "standins", tmp_path, TOOLS)
    main = "void gpu(); int main(int count){ if (count > 1) gpu(); }"
    linked = ("-x", "none", lib / "libtorch.so", f"-Wl,-rpath-link,{tmp_path / 'standins'}")
    cc(main, tmp_path / "main", *linked)
    env = {"LD_LIBRARY_PATH": str(tmp_path / "standins"), "LD_BIND_NOW": "1"}
    assert subprocess.run([tmp_path / "main"], env=env).returncode == 0
    called = subprocess.run([tmp_path / "main", "gpu"], env=env, capture_output=True, text=True)
    assert (called.returncode, called.stderr.strip()) == (CALLED_EXIT_CODE, CALLED_MARKER)
