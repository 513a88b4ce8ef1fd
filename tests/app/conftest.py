import pytest

from tests.search.world import play
from tests.support.machine import Recorder
from torch_repro.app.context import Context
from torch_repro.checks.specs import spec_for
from torch_repro.model.config import Config
from torch_repro.model.options import Options
from torch_repro.runner.executor import Executor
from torch_repro.runner.probes import make_attempt


@pytest.fixture(scope="session")
def tiny_attempts():
    return {}


@pytest.fixture
def finding_of(tiny_settings, bubblewrap_backend, tiny_attempts):
    """Reports vary far more than their scripts, so each script runs only once on a tiny build."""
    config = Config.model_validate(tiny_settings | {"workarounds": {"enabled": False}})
    context = Context(config, Options(bisect=False), "bubblewrap", Recorder())

    def finding_of(report):
        prepared = context.open(report)
        case = prepared.inquiry.case

        def world(probe):
            repro = case.reading.candidates[probe.candidate]
            spec = spec_for(repro, case.reading.claims[repro.bug], probe)
            key = (probe.version, probe.python, spec.model_dump_json())
            if key not in tiny_attempts:
                tiny_attempts[key] = make_attempt(Executor(prepared.provisioner), case, probe)
            return tiny_attempts[key]

        return play(case, world)[0]

    return finding_of
