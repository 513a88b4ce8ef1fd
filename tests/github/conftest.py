import time

import pytest

from tests.github.server import NUMBER, REPOSITORY, TOKEN, FakeGitHub
from torch_repro.github.client import connect
from torch_repro.github.thread import Thread
from torch_repro.model.report import Reference


@pytest.fixture
def github(monkeypatch):
    fake = FakeGitHub()
    monkeypatch.setenv("GITHUB_API_URL", fake.url)
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    monkeypatch.setenv("TORCH_REPRO_MIRROR_ONLY", "1")
    monkeypatch.delenv("GH_TOKEN", raising=False)
    yield fake
    fake.close()


@pytest.fixture
def waits(monkeypatch):
    """The client's pauses, recorded in place of being slept."""
    seconds = []
    monkeypatch.setattr(time, "sleep", seconds.append)
    return seconds


@pytest.fixture
def thread(github, waits):
    return Thread(connect(), Reference(REPOSITORY, NUMBER))
