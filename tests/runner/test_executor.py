import pytest

from tests.support.machine import Recorder
from torch_repro.app.context import make_provisioner
from torch_repro.builds.listing import list_all
from torch_repro.model.attempt import Spec
from torch_repro.model.config import Config
from torch_repro.runner.executor import Executor
from torch_repro.runner.provisioner import Needs

pytestmark = pytest.mark.sandbox

SLOW_WHEN_COLD = "import os, time\nif not os.path.isdir('/opt/toolchain'):\n    time.sleep(60)"


@pytest.mark.parametrize(
    ("module", "version", "limit"),
    [("_inductor/codecache", "2.0.0", None), ("elsewhere", "2.0.1", "time")],
)
def test_only_a_compile_that_runs_out_of_time_is_made_again_warm(
    tiny_settings, bubblewrap_backend, module, version, limit
):
    config = Config(**tiny_settings, limits={"seconds": 3})
    executor = Executor(
        make_provisioner(config, bubblewrap_backend, list_all(config.indexes), Recorder())
    )
    spec = Spec(script=f"import {module.replace('/', '.')}", files={f"{module}.py": SLOW_WHEN_COLD})
    assert executor.attempt(version, Needs(), spec).observation.limit == limit
