"""What each tool does: it checks the caller's access, calls the API and shortens the answer."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from torch_repro.api import load_report, render, reproduce, run_command
from torch_repro.app.context import open_store, read_report
from torch_repro.builds.listing import list_all
from torch_repro.mcp import arguments
from torch_repro.mcp.access import Access
from torch_repro.mcp.advice import what_to_try
from torch_repro.mcp.answers import (
    BLOCK,
    NOTICE,
    Answer,
    finding_answer,
    longer_parts,
    reading_answer,
    shortened,
    untrusted,
)
from torch_repro.mcp.runs import SECONDS_TO_STOP, Runs, StartedRun
from torch_repro.model.axis import is_nightly, ordered, resolve_name
from torch_repro.model.finding import Finding
from torch_repro.model.options import Options
from torch_repro.model.report import Report
from torch_repro.reading.case_file import case_report, case_text
from torch_repro.util.errors import BadInputError
from torch_repro.util.values import Value, did_you_mean

# What errors call a case that was passed as text.
CASE_NAME = "case.yml"


class Tools:
    def __init__(self, access: Access, runs: Runs) -> None:
        self._access, self._config, self._runs = access, access.config, runs
        self.by_name: dict[str, tuple[type[Value], Callable[[Any], Answer]]] = {
            "extract": (arguments.Extract, self.extract),
            "start": (arguments.Start, self.start),
            "start_project": (arguments.StartProject, self.start_project),
            "result": (arguments.Result, self.result),
            "cancel": (arguments.Cancel, self.cancel),
            "builds": (arguments.Builds, self.builds),
        }

    def call(self, name: str, given: Mapping[str, object]) -> Answer:
        if name not in self.by_name:
            known = list(self.by_name)
            hint = did_you_mean(name, known, f"the tools are {', '.join(known)}")
            raise BadInputError(f"there is no tool {name!r}; {hint}")
        model, tool = self.by_name[name]
        return tool(arguments.parse(model, given))

    def extract(self, given: arguments.Extract) -> Answer:
        if given.package:
            self._access.check_package(given.package)
        report, options = self._loader(given)(), Options(package=given.package or None)
        read = partial(read_report, report, options, self._config)
        # For a GPU, so that CUDA scripts stand in the case as they were written.
        written = read(gpu=True)
        if not given.explain:
            written = shortened(written, {*self._access.packages.values()})
        case = case_text(report, written, is_brief=not given.explain)
        limit = given.characters if given.source is not None and not report.is_case else 0
        return reading_answer(report, read(gpu=self._access.allow_gpu), case, limit)

    def start(self, given: arguments.Start) -> Answer:
        options, load = self._access.options(given.options), self._loader(given)
        if given.diff is not None and options.patch:
            raise BadInputError("give the patch as `diff` or as `options.patch`, and not as both")

        def work(run: StartedRun) -> Finding:
            report = load()
            if report.is_case and options.code is not None:
                raise BadInputError("`options.code` does not apply to a case", "Edit its script")
            from_agent = report.is_case or report.is_script or options.code is not None
            finding = reproduce(
                report,
                options,
                self._config,
                diff=given.diff,
                progress=run.progress.append,
                so_far=lambda known: run.note(known.but(from_agent=from_agent)),
                cancellation=run.cancellation,
            )
            return finding.but(from_agent=from_agent)

        return {"run": self._runs.start(work).name, "next": [_WAIT]}

    def start_project(self, given: arguments.StartProject) -> Answer:
        folder, options = self._access.folder(given.folder), self._access.options(Options())
        good, bad = map(self._access.side, (given.good, given.bad))

        def work(run: StartedRun) -> Finding:
            own = folder, given.command, good, bad, options, self._config
            return run_command(*own, progress=run.progress.append, cancellation=run.cancellation)

        return {"run": self._runs.start(work).name, "next": [_WAIT]}

    def result(self, given: arguments.Result) -> Answer:
        run = self._runs.named(given.run)
        run.wait(given.wait)
        # The state is read first, so a run that is called finished has its last Finding.
        state, finding = run.state, run.finding
        answer: Answer = {
            "notice": NOTICE,
            "run": run.name,
            "done": state != "running",
            "state": state,
            "seconds": run.seconds,
            "verdict": finding and finding.verdict,
        }
        if finding:
            is_wanted = "comment" in given.include
            comment = render(finding, self._config) if is_wanted else None
            answer |= finding_answer(finding) | longer_parts(finding, given.include, comment)
        if state == "running":
            lines = "\n".join(line.strip() for line in run.progress.copy())
            answer |= {"progress": untrusted(lines, BLOCK), "next": [_WAIT]}
        elif state == "failed":
            answer["error"] = run.error
        elif state == "finished" and finding and not finding.project:
            answer["next"] = list(what_to_try(finding))
        return answer

    def cancel(self, given: arguments.Cancel) -> Answer:
        self._runs.named(given.run).cancellation.cancel()
        return self.result(arguments.Result(run=given.run, wait=SECONDS_TO_STOP))

    def builds(self, _given: arguments.Builds) -> Answer:
        listing = list_all(self._config.indexes)
        names = ordered(listing.builds)
        layers = [layer.name for layer in open_store(self._config).layers()]
        nightlies = list(filter(is_nightly, names))
        by_pythons: dict[str, list[str]] = {}
        for name in (name for name in names if not is_nightly(name)):
            pythons = sorted(listing.builds[name].pythons, key=lambda one: (len(one), one))
            by_pythons.setdefault(" ".join(pythons), []).append(name)
        return {
            "stable": resolve_name("stable", names),
            "releases": [{"builds": some, "pythons": key} for key, some in by_pythons.items()],
            "nightlies": {"first": nightlies[0], "last": nightlies[-1]} if nightlies else None,
            "stored": [
                name for name in names if any(one.startswith(f"torch-{name}-") for one in layers)
            ],
            "packages": sorted(set(self._access.packages.values())),
            "not_listed": list(dict.fromkeys((*listing.faults, *listing.untested))),
        }

    def _loader(self, given: arguments.Source) -> Callable[[], Report]:
        """Refuses at once what it can. Loading a source may have to wait for GitHub."""
        if sum(one is not None for one in (given.source, given.report, given.case)) != 1:
            raise BadInputError("give exactly one of `case`, `source` and `report`")
        if given.source is not None:
            source = self._access.source(given.source)
            return lambda: self._checked(load_report(source))
        if given.case is not None:
            report = self._checked(case_report(given.case, CASE_NAME))
        else:
            report = Report(body=given.report or "")
        return lambda: report

    def _checked(self, report: Report) -> Report:
        if report.is_case:
            self._access.check_case(report)
        return report


_WAIT = f"Call `result` with `wait: {arguments.LONGEST_WAIT}` until `done` is true."
