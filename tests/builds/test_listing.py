import socket
import threading
from datetime import date

import pytest

from tests.support.index import NIGHTLIES, PYTHON, RELEASES, TAG, torch_wheel
from torch_repro.builds import listing as pages
from torch_repro.builds.listing import list_all
from torch_repro.model.config import Indexes
from torch_repro.util.cancellation import Cancellation, CancelledError
from torch_repro.util.errors import ReproError


@pytest.fixture
def indexes(tiny_settings):
    return Indexes(**tiny_settings["indexes"])


@pytest.fixture
def dead_url():
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unlistening.getsockname()[1]}/whl"


def test_pytorchs_builds_come_first_with_pypis_dates(indexes):
    listing = list_all(indexes)
    assert (tuple(listing.builds), listing.untested) == (RELEASES + NIGHTLIES, ())
    release, nightly = listing.builds["2.0.1"], listing.builds[NIGHTLIES[0]]
    assert (release.requirement, release.date) == ("torch==2.0.1+cpu", date(2023, 2, 1))
    assert (nightly.date, nightly.pythons) == (date(2024, 8, 1), {PYTHON})


def test_pypi_stands_in_for_an_unreachable_index(indexes, dead_url):
    listing = list_all(indexes.model_copy(update={"releases": dead_url, "nightlies": dead_url}))
    assert listing.builds["2.0.1"].requirement == "torch==2.0.1"
    assert listing.untested == ("nightly: index unreachable",)


def test_mirror_only_contacts_only_pypi(indexes, tiny_index, monkeypatch):
    monkeypatch.setenv("TORCH_REPRO_MIRROR_ONLY", "1")
    tiny_index.requests.clear()
    assert tuple(list_all(indexes).builds) == RELEASES
    assert tiny_index.requests == ["/simple/torch/"]


def test_no_index_at_all(dead_url):
    with pytest.raises(ReproError, match="PyPI cannot be reached"):
        list_all(Indexes(pypi=dead_url))


def test_only_wheels_for_this_machine_and_variant_count(index, monkeypatch):
    monkeypatch.setenv("TORCH_REPRO_MIRROR_ONLY", "0")
    threadless = "cp313-cp313t-" + TAG.rpartition("-")[2]
    for version, tag in [
        ("2.1.0+cpu", TAG),
        ("2.2.0+cpu", "cp311-cp311-win_amd64"),
        ("2.3.0", "cp311-none-macosx_11_0_arm64"),
        ("2.4.0+cpu.cxx11.abi", TAG),
        ("2.5.0rc1+cpu", TAG),
        ("2.6.0+cpu", threadless),
    ]:
        index.add("whl/cpu", torch_wheel(version, tag=tag))
    listing = list_all(Indexes(**index.config))
    assert (list(listing.builds), listing.untested) == (["2.1.0"], ("nightly: none listed",))


NIGHTLY_PAGE = "/whl/nightly/cpu/torch/"


@pytest.fixture
def shaky(index, monkeypatch):
    """Lists an index of one release and one nightly, after giving its pages their faults."""
    monkeypatch.setenv("TORCH_REPRO_MIRROR_ONLY", "0")
    monkeypatch.setattr(pages, "PAUSES", (0, 0))
    index.add("simple", torch_wheel("2.4.0"), "2024-07-24")
    index.add("whl/cpu", torch_wheel("2.4.0+cpu"))
    index.add("whl/nightly/cpu", torch_wheel(f"{NIGHTLIES[0]}+cpu"))

    def listing(faults, **more):
        index.faults = faults
        return list_all(Indexes(**index.config), **more)

    return listing


@pytest.mark.parametrize("fault", ["dropped", "cut short", 429, 503])
def test_a_passing_fault_loses_nothing(shaky, fault):
    listing = shaky({NIGHTLY_PAGE: [fault, fault]})
    assert (list(listing.builds), listing.faults) == (["2.4.0", NIGHTLIES[0]], ())


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (401, "answered 401 Unauthorized"),
        (429, "answered 429 Too Many Requests"),
        (500, "answered 500 Internal Server Error"),
        ("dropped", "broke off its answer"),
    ],
)
def test_a_lasting_fault_is_named(shaky, fault, words):
    listing = shaky({NIGHTLY_PAGE: [fault] * 3, "/whl/cpu/torch/": [fault] * 3})
    assert listing.untested == (f"nightly: index {words}",)
    assert listing.faults == (f"releases: index {words}", f"nightly: index {words}")
    assert listing.builds["2.4.0"].variant == "pypi"


def test_a_mirror_that_refuses_is_not_called_empty(shaky, monkeypatch):
    monkeypatch.setenv("TORCH_REPRO_MIRROR_ONLY", "1")
    with pytest.raises(ReproError, match="PyPI answered 403 Forbidden"):
        shaky({"/simple/torch/": [403]})


def test_a_page_that_trickles_is_given_up(shaky, monkeypatch):
    monkeypatch.setattr(pages, "PAGE_SECONDS", 2)
    untested = shaky({NIGHTLY_PAGE: ["trickled"]}).untested
    assert untested == ("nightly: index sent no whole page in 2 s",)


def test_cancelling_ends_the_wait_for_a_page(shaky, monkeypatch):
    monkeypatch.setattr(pages, "PAGE_SECONDS", 3600)
    cancellation = Cancellation()
    threading.Timer(0.1, cancellation.cancel).start()
    with pytest.raises(CancelledError):
        shaky({NIGHTLY_PAGE: ["trickled"]}, cancellation=cancellation)
