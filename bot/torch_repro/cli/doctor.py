"""`torch-repro doctor`: prints the checks of this machine."""

import sys

from torch_repro.comment.text import one_line
from torch_repro.config import Config
from torch_repro.errors import ReproError
from torch_repro.pipeline.machine_checks import check_machine

LONGEST_LINE = 400


def doctor(config: Config) -> None:
    missing = []
    for check in check_machine(config):
        print(f"{check.state:9}{check.subject:14}{one_line(check.found, LONGEST_LINE)}", flush=True)
        if check.advice:
            print(f"{'':23}-> {check.advice}")
        missing += [check.subject] * (check.state == "missing")
    if missing:
        sys.stdout.flush()
        raise ReproError(f"no report can run until this is put right: {', '.join(missing)}")
