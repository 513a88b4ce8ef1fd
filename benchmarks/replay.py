"""Records the attempts of reports once, and judges them again in seconds without a sandbox.

The recordings hold what the reports' scripts printed, so keep their folder out of the repository.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from torch_repro.app.config import load_config
from torch_repro.app.context import Context
from torch_repro.github.sources import load_report
from torch_repro.model.attempt import Attempt
from torch_repro.model.case import History, Probe
from torch_repro.model.finding import Finding
from torch_repro.model.options import Options
from torch_repro.model.report import Report
from torch_repro.runner.executor import Executor
from torch_repro.runner.probes import describe, make_attempt, spec_of
from torch_repro.sweep.stored import attempt_in, attempt_text
from torch_repro.util.progress import Messages
from torch_repro.util.values import digest


class NotRecordedError(Exception):
    pass


def replay(
    context: Context, report: Report, folder: Path, *, records: bool
) -> tuple[Finding, History]:
    """Without the stages. With `records`, an attempt that the folder lacks is made and kept."""
    prepared, history = context.open(report), dict[Probe, Attempt]()
    if prepared.provisioner is None:
        return prepared.finding(history, None), history
    inquiry, case = prepared.inquiry, prepared.inquiry.case
    with (
        context.parents() as parents,
        closing(Executor(prepared.provisioner, parents=parents)) as executor,
        ThreadPoolExecutor(context.jobs) as pool,
    ):

        def attempt(probe: Probe) -> Attempt:
            spec, repro = spec_of(case, probe), case.reading.candidates[probe.candidate]
            inputs = [asdict(probe), spec.model_dump(exclude_defaults=True), repro.packages]
            path = folder / f"{digest([*inputs, case.options.python])}.json"
            if not path.exists():
                if not records:
                    raise NotRecordedError(describe(probe))
                path.write_text(attempt_text(make_attempt(executor, case, probe)))
            return attempt_in(path.read_text())

        while step := inquiry.next_step(history):
            history |= zip(step.probes, pool.map(attempt, step.probes), strict=True)
    return prepared.finding(history, None), history


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("reports", nargs="+")
    parser.add_argument("--record", action="store_true", help="make the attempts that are missing")
    parser.add_argument("--options", default="{}", help='such as {"bisect": false}')
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    options = Options.model_validate_json(given.options)
    context = Context(load_config(None), options, None, Messages())
    for source in given.reports:
        try:
            finding, history = replay(
                context, load_report(source), given.folder, records=given.record
            )
            print(f"{source}: {finding.verdict}, from {len(history)} attempts", flush=True)
        except NotRecordedError as error:
            print(f"{source}: not recorded: {error}", flush=True)


if __name__ == "__main__":
    main()
