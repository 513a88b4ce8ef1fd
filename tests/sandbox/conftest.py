from contextlib import ExitStack
from dataclasses import replace

import pytest

from tests.support.index import PYTHON
from tests.support.machine import Recorder
from torch_repro.builds.interpreters import Interpreters
from torch_repro.builds.store import Store
from torch_repro.builds.tools import Tools
from torch_repro.model.attempt import Spec
from torch_repro.model.config import Limits
from torch_repro.runner.environments import environment_of, harness_recipe
from torch_repro.sandbox import bubblewrap
from torch_repro.sandbox.live import open_sandbox
from torch_repro.util.cancellation import Cancellation


@pytest.fixture(scope="session")
def layers(tiny_home):
    store = Store(tiny_home)
    python = Interpreters(store, Tools(Cancellation()), Recorder()).installed(PYTHON)
    with store.use(python) as interpreter, store.use(harness_recipe()) as harness:
        yield {"python": interpreter, "harness": harness}


@pytest.fixture(params=["docker", "bubblewrap", "bubblewrap without a cgroup", "bubblewrap shared"])
def backend(request, monkeypatch, tmp_path):
    if "without" in request.param:
        monkeypatch.setattr(bubblewrap, "ROOT", tmp_path / "no cgroups")
    return request.getfixturevalue(f"{request.param.split()[0]}_backend")


@pytest.fixture
def start(backend, layers, request):
    """Starts a sandbox with the given limits, and returns a function that runs a script in it."""
    with ExitStack() as stack:

        def start(more_layers=None, **limits):
            environment = environment_of(layers | (more_layers or {}))
            if "shared" in request.node.name:
                environment = replace(environment, is_shared=True)
            prepared = open_sandbox(backend, environment, Limits(**limits), Cancellation())
            sandbox = stack.enter_context(prepared)
            return lambda script, **spec: sandbox.run(Spec(script=script, **spec))

        yield start
