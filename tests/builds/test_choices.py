import pytest
from packaging.version import Version

from torch_repro.builds.gpus import Gpu, choose_variant, unfit_reason
from torch_repro.builds.listing import TorchWheels, python_preference, usable_pythons


def build(version, minors=(), variant="pypi"):
    return TorchWheels(version, variant, "", frozenset(f"3.{minor}" for minor in minors), None)


BUILDS = [
    build("2.0.1", (8, 10, 11)),
    build("2.3.1", (8, 10, 11, 12)),
    build("2.5.1", (10, 11, 12, 13)),
    build("2.15.0", (11, 12, 13)),
    build("2.16.0", (11, 12, 13)),
]


@pytest.mark.parametrize(
    ("reporters", "compiles", "chosen"),
    [
        (None, False, "3.11 3.11 3.11 3.11 3.11"),
        (None, True, "3.10 3.11 3.11 3.11 3.11"),
        ("3.8", True, "3.8 3.8 3.11 3.11 3.11"),
        ("3.12", False, "3.11 3.12 3.12 3.12 3.12"),
        ("3.12", True, "3.10 3.11 3.12 3.12 3.12"),
        ("3.13", True, "3.10 3.11 3.11 3.13 3.13"),
    ],
)
def test_python_per_build(reporters, compiles, chosen):
    preference = python_preference(BUILDS, reporters)
    firsts = [min(usable_pythons(one, compiles=compiles), key=preference.index) for one in BUILDS]
    assert " ".join(firsts) == chosen


@pytest.mark.parametrize(
    ("driver", "capability", "reporters", "variant"),
    [
        ("590.1", "9.0", None, "cu130"),
        ("590.1", "9.0", "12.6", "cu126"),
        ("590.1", "9.0", "12.1", "cu128"),
        ("550.54", "9.0", "13.0", "cu128"),
        ("590.1", "6.1", None, "cu126"),
        ("590.1", "12.0", "12.6", "cu128"),
    ],
)
def test_cuda_variant(driver, capability, reporters, variant):
    offered = [build("2.9.1", variant=name) for name in ("cu126", "cu128", "cu130", "pypi")]
    gpu = Gpu("GPU-0", "a GPU", Version(driver), Version(capability))
    assert choose_variant(offered, gpu, reporters).variant == variant


def test_torch_1_does_not_sway_the_choice():
    old = [build(f"1.{minor}.0", (8, 10)) for minor in (11, 12, 13)]
    assert python_preference(old + BUILDS, None)[0] == "3.11"


def test_a_driver_that_is_too_old_is_named():
    gpu = Gpu("GPU-0", "a GPU", Version("550.54"), Version("9.0"))
    assert unfit_reason(build("2.16.0"), gpu).startswith("NVIDIA driver 580 or newer")


@pytest.mark.parametrize(
    ("version", "runs"),
    [("2.7.1", False), ("2.8.0", True), ("2.10.0", True), ("2.11.0.dev20260201", False)],
)
def test_cuda_12_8_had_volta_for_three_lines(version, runs):
    volta = Gpu("GPU-0", "Tesla V100", Version("590.1"), Version("7.0"))
    assert (unfit_reason(build(version, variant="cu128"), volta) is None) == runs
