import os

import pytest
import yaml
from hypothesis import settings

from tests.support.index import Index, fill_with_tiny_torch
from tests.support.machine import backend_or_skip

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The tests on real torch go to one worker, whose store they share."""
    for item in items:
        if item.get_closest_marker("torch"):
            item.add_marker(pytest.mark.xdist_group("torch"))


@pytest.fixture(autouse=True, scope="session")
def closed_network(tmp_path_factory):
    """No test reaches past PyPI or loopback, or touches the user's own store."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TORCH_REPRO_MIRROR_ONLY", "1")
        patch.setenv("UV_PYTHON_DOWNLOADS", "never")
        patch.setenv("GIT_ALLOW_PROTOCOL", "file")
        home = os.environ.get("TORCH_REPRO_TEST_HOME") or str(tmp_path_factory.mktemp("store"))
        patch.setenv("TORCH_REPRO_HOME", home)
        yield


@pytest.fixture
def index():
    """An index without any torch."""
    index = Index()
    yield index
    index.close()


@pytest.fixture(scope="session")
def tiny_index():
    index = Index()
    fill_with_tiny_torch(index)
    yield index
    index.close()


@pytest.fixture(scope="session")
def tiny_home(tmp_path_factory):
    return tmp_path_factory.mktemp("tiny-store")


@pytest.fixture
def tiny_settings(tiny_index, tiny_home, monkeypatch):
    """Config keys that point every index at loopback, where tiny builds of torch are served."""
    monkeypatch.setenv("TORCH_REPRO_MIRROR_ONLY", "0")
    monkeypatch.setenv("TORCH_REPRO_HOME", str(tiny_home))
    return {
        "indexes": tiny_index.config,
        # Named, so that a machine without it pulls nothing.
        "images": {"base": "torch-repro-base:local"},
        "store": {"remember_attempts": False},
        "commits": {"enabled": False},
    }


@pytest.fixture
def tiny_config(tiny_settings, tmp_path):
    """Writes a config file from `tiny_settings` and further keys."""

    def write(**more):
        path = tmp_path / "config.yml"
        path.write_text(yaml.safe_dump(tiny_settings | more))
        return path

    return write


@pytest.fixture(scope="session")
def docker_backend():
    return backend_or_skip("docker")


@pytest.fixture(scope="session")
def bubblewrap_backend():
    return backend_or_skip("bubblewrap")


@pytest.fixture(params=["docker", "bubblewrap"])
def sandbox_name(request):
    return request.getfixturevalue(f"{request.param}_backend").name
