import time
from contextlib import ExitStack, closing

import pytest

from tests.support.machine import Recorder, wait_for
from torch_repro.app.context import make_provisioner
from torch_repro.builds.listing import list_all
from torch_repro.model.attempt import Spec
from torch_repro.model.config import Config
from torch_repro.runner.loop import Prefetcher
from torch_repro.runner.provisioner import Needs

pytestmark = pytest.mark.sandbox


@pytest.fixture
def workshop_with(tiny_settings, bubblewrap_backend, tmp_path, monkeypatch):
    def make(**more):
        monkeypatch.setenv("TORCH_REPRO_HOME", str(tmp_path))
        config = Config(**tiny_settings | more)
        return make_provisioner(config, bubblewrap_backend, list_all(config.indexes), Recorder())

    return make


def test_a_right_guess_is_kept_and_a_wrong_one_is_not(workshop_with):
    provisioner = workshop_with()
    builds = right, wrong, third = [
        provisioner.wanted(version, Needs()) for version in ("2.1.0", "2.3.0", "2.4.0")
    ]
    with closing(Prefetcher(provisioner)) as prefetcher:
        prefetcher.aim([], [right, wrong, third], idle=2)
        wait_for(lambda: provisioner.is_stored(right) and provisioner.is_stored(wrong))
        prefetcher.aim([right], [], idle=1)
    assert [provisioner.is_stored(wanted) for wanted in builds] == [True, False, False]


def test_a_guess_waits_for_the_build_that_is_needed(workshop_with):
    provisioner = workshop_with()
    needed, likely = (provisioner.wanted(version, Needs()) for version in ("2.1.0", "2.3.0"))
    with closing(Prefetcher(provisioner)) as prefetcher:
        prefetcher.aim([needed], [likely], idle=1)
        time.sleep(0.5)
        assert provisioner.store.layers() == []
        with provisioner.composed(needed):
            wait_for(lambda: provisioner.is_stored(likely))


def test_no_guess_is_made_in_a_tight_store(workshop_with):
    provisioner = workshop_with(store={"max_gb": 1.5})
    needed, likely = (provisioner.wanted(version, Needs()) for version in ("2.1.0", "2.3.0"))
    with closing(Prefetcher(provisioner)) as prefetcher:
        prefetcher.aim([needed], [likely], idle=1)
    assert provisioner.installer.store.layers() == []


def test_the_sandbox_finds_the_bytecode(workshop_with):
    provisioner = workshop_with()
    script = "import os, json, torch\nprint([os.path.exists(m.__cached__) for m in (json, torch)])"
    with ExitStack() as held:
        environment = provisioner.environment(
            provisioner.wanted("2.1.0", Needs()), held, bytecode=True
        )
        sandbox = held.enter_context(provisioner.start(environment))
        seen = sandbox.run(Spec(script=f"{script}\nprint(torch.__cached__)"))
    assert seen.stdout.startswith("[True, True]\n/opt/torch/")
