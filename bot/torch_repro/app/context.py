"""Holds what the reports of one command share: config, sandbox, store and builds."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path

from torch_repro.builds.gpus import Gpu, choose_variant, cuda_variants, find_gpus
from torch_repro.builds.installer import Installer
from torch_repro.builds.interpreters import Interpreters
from torch_repro.builds.listing import Listing, list_all
from torch_repro.builds.store import GB, Store, default_home
from torch_repro.builds.tools import Tools
from torch_repro.features.commits.stage import FindCommits
from torch_repro.features.compiler_pass.stage import FindPass
from torch_repro.features.cpu_check.stage import CpuCheck
from torch_repro.features.culprits.stage import FindCulprits
from torch_repro.features.gpu_failures.stage import ExplainGpuFailure
from torch_repro.features.intent.stage import Intent
from torch_repro.features.libraries.lookup import LibraryLookup
from torch_repro.features.local_builds.stage import LocalBuilds
from torch_repro.features.minimize.stage import Minimize
from torch_repro.features.numerics.stage import ExplainValues
from torch_repro.features.patch.stage import TryPatch
from torch_repro.features.stage import Setup, Stage
from torch_repro.features.triage.stage import Triage
from torch_repro.features.workarounds.stage import Workarounds
from torch_repro.model.axis import CANDIDATE, line_heads, newest_of, resolve_name
from torch_repro.model.case import Case, History
from torch_repro.model.config import Config, SandboxName
from torch_repro.model.finding import Finding, Obstacle
from torch_repro.model.options import Device, Options
from torch_repro.model.patch import Patch
from torch_repro.model.privacy import for_publishing
from torch_repro.model.reading import Reading, Repro
from torch_repro.model.report import Report
from torch_repro.reading.read import read
from torch_repro.reading.scripts.packages import allowed_packages
from torch_repro.runner.attempt_cache import AttemptCache
from torch_repro.runner.parents import Parents
from torch_repro.runner.provisioner import Provisioner
from torch_repro.runner.scheduler import jobs_that_fit
from torch_repro.sandbox.backend import Backend
from torch_repro.sandbox.choosing import backend_for_gpus, choose_backend
from torch_repro.search.inquiry import Inquiry
from torch_repro.util.cancellation import Cancellation
from torch_repro.util.errors import BadInputError, ReproError, cause_of
from torch_repro.util.host import require_linux
from torch_repro.util.progress import Progress

# All that follows the verdict. What a user asks for comes first, as time may run out.
STAGES: tuple[Callable[[Setup], Stage], ...] = (
    ExplainValues,
    TryPatch,
    LocalBuilds,
    Minimize,
    CpuCheck,
    ExplainGpuFailure,
    FindCulprits,
    FindCommits,
    Workarounds,
    Intent,
    FindPass,
    Triage,
)


class NoCandidateError(BadInputError):
    """That is so on most days."""


@dataclass(frozen=True)
class PreparedCase:
    """An inquiry with the provisioner that can run it."""

    inquiry: Inquiry
    source: str
    # None when nothing can be run.
    provisioner: Provisioner | None = None
    untested: tuple[str, ...] = ()
    config_file: Path | None = None

    def finding(self, history: History, budget_minutes: float | None) -> Finding:
        """If a budget is given and a step is left, the budget or a signal ended the inquiry."""
        step = budget_minutes and self.provisioner and self.inquiry.next_step(history)
        is_stopped = bool(step and self.provisioner and self.provisioner.cancellation.interrupted)
        finding = self.inquiry.finding(history)
        if step:
            cause = (
                "The run was stopped"
                if is_stopped
                else f"The time budget of {budget_minutes:g} minutes ran out"
            )
            finding = finding.with_notes(f"{cause} while {step.purpose}; this is what was known.")
        return finding.changed(
            source=self.source,
            sandbox=self.provisioner.backend.name if self.provisioner else None,
            untested=(*self.untested, *finding.untested),
            config_file=str(self.config_file) if self.config_file else None,
        )


class Context:
    """The costly parts are made when a report first needs them."""

    def __init__(
        self,
        config: Config,
        options: Options,
        sandbox: SandboxName | None,
        progress: Progress,
        environments: Sequence[Path] = (),
        cancellation: Cancellation | None = None,
        patch: Patch | None = None,
    ) -> None:
        require_linux()
        self.config, self.progress, self._sandbox = config, progress, sandbox or config.sandbox
        self.stages = [make(Setup(config, progress, environments, patch)) for make in STAGES]
        self.options = options.but(
            patch=patch and patch.name,
            python=options.python or config.python,
            package=options.package or config.package,
            fetch_models=options.fetch_models or config.models.fetch,
        )
        self.jobs = config.jobs or jobs_that_fit(config.limits)
        self.cancellation = cancellation or Cancellation()
        self.libraries = LibraryLookup(config, self.options, progress, Tools(self.cancellation))
        self._provisioners: dict[tuple[bool, str | None], tuple[Provisioner, Listing]] = {}

    def open(self, report: Report, *, even_if_nothing_runs: bool = False) -> PreparedCase:
        options, config = self.options, self.config
        reading = self._read(report, gpu=bool(self._gpus))
        uses_cuda = any(repro.devices.uses_cuda for repro in reading.candidates)
        gpus = self._gpus if uses_cuda or options.device == "cuda" else []
        if gpus and self._sandbox == "auto" and not self._gpu_backend.can_pass_gpus:
            self.progress.say(f"the GPU is not used. {self._gpu_backend.gpu_advice}")
            gpus, reading = [], self._read(report, gpu=False)
        if gpus or options.device == "cuda":
            reading = with_gpu_obstacles(reading, len(gpus))
        reading = self.libraries.with_obstacles(reading)
        if all(repro.obstacle for repro in reading.candidates) and not even_if_nothing_runs:
            inquiry = Inquiry(Case(reading, {}, options))
            return PreparedCase(inquiry, report.source, config_file=config.file)
        provisioner, listing = self._provisioner(gpus, reading.reporter.cuda if gpus else None)
        dates = {version: build.date for version, build in listing.builds.items()}
        device: Device = "cuda" if gpus else "cpu"
        case = Case(reading, dates, options, config.floor, report.created, device)
        inquiry = self.libraries.inquiry(replace(case, smallest_change=config.smallest_change))
        check_builds_are_listed(
            [*filter(None, (inquiry.case.options.good, inquiry.case.options.bad))], listing
        )
        untested = self.libraries.untested(inquiry, listing.untested)
        return PreparedCase(inquiry, report.source, provisioner, untested, config.file)

    def provisioner_for_device(self, builds: Sequence[str] = ()) -> tuple[Provisioner, Listing]:
        """On a GPU only if the options ask for one."""
        gpus = self._gpus if self.options.device == "cuda" else []
        if self.options.device == "cuda" and not gpus:
            raise ReproError("--device cuda needs a GPU, and nvidia-smi finds none")
        self.options = self.options.but(versions=(*self.options.versions, *builds))
        return self._provisioner(gpus, None)

    @contextmanager
    def parents(self, *, are_shared: bool = False) -> Iterator[Parents | None]:
        with closing(Parents(self.jobs, are_shared=are_shared)) as parents:
            yield parents if self.config.fork else None

    def for_publishing(self, finding: Finding) -> Finding:
        folders = [Path.home(), default_home(), *self._private_folders]
        if history := self.config.commits.history:
            folders.append(Path(history))
        return for_publishing(finding, filter(Path.is_absolute, folders))

    def report_remembered_attempts(self) -> None:
        caches = (provisioner.attempt_cache for provisioner, _ in self._provisioners.values())
        if times := [made for cache in caches if cache for made in cache.recalled]:
            oldest = f"{datetime.fromtimestamp(min(times)):%Y-%m-%d %H:%M}"
            self.progress.say(
                f"remembered attempts were used: {len(times)}, the oldest from {oldest}. "
                "--fresh makes them again"
            )

    @cached_property
    def newest(self) -> list[str]:
        """Names the latest release and nightly. It raises what running a report would."""
        return [*newest_of(list(self._provisioner((), None)[1].builds)), *self.libraries.newest]

    def _read(self, report: Report, *, gpu: bool) -> Reading:
        reading = read_report(report, self.options, self.config, gpu=gpu)
        config, exports = self.libraries.config_for(reading), self.libraries.exports(reading)
        if exports or config != self.config:
            return read_report(report, self.options, config, gpu=gpu, exports=exports)
        return reading

    @property
    def _private_folders(self) -> list[Path]:
        return [folder for stage in self.stages for folder in stage.private_folders]

    @cached_property
    def _gpus(self) -> list[Gpu]:
        found = find_gpus() if self.options.allow_gpu and self.options.device != "cpu" else []
        # Attempts are compared with each other, so all must run on one model.
        return [gpu for gpu in found if gpu.name == found[0].name]

    @cached_property
    def _backend(self) -> Backend:
        store = open_store(self.config).home
        backend = choose_backend(self._sandbox, self.config.images, self.progress, store)
        self.progress.say(f"sandbox: {backend.name}")
        return backend

    @cached_property
    def _gpu_backend(self) -> Backend:
        return backend_for_gpus(self._backend, self._sandbox, self.progress)

    def _provisioner(self, gpus: Sequence[Gpu], cuda: str | None) -> tuple[Provisioner, Listing]:
        config, options, key = self.config, self.options, (bool(gpus), cuda)
        if key not in self._provisioners:
            with self.progress.task("listing torch builds"):
                listed = partial(
                    list_all,
                    config.indexes,
                    cancellation=self.cancellation,
                    with_candidate=CANDIDATE in (*options.versions, options.good, options.bad),
                )
                if gpus:
                    choose = partial(choose_variant, gpu=gpus[0], reporter_cuda=cuda)
                    listing = listed(cuda_variants(), choose)
                else:
                    listing = listed()
            for fault in listing.faults:
                self.progress.say(fault)
            hints = () if options.package else filter(None, (options.good, options.bad))
            check_builds_are_listed([*options.versions, *hints], listing)
            backend, cancellation = self._gpu_backend if gpus else self._backend, self.cancellation
            provisioner = make_provisioner(
                config,
                backend,
                listing,
                self.progress,
                gpus,
                cancellation,
                fresh=options.fresh,
                untrusted=[one for one in self._private_folders if one.parts[2:]],
            )
            self._provisioners[key] = provisioner, listing
        return self._provisioners[key]


def open_store(config: Config, progress: Progress | None = None) -> Store:
    require_linux()
    max_gb = config.store.max_gb
    try:
        return Store(default_home(), int(max_gb * GB) if max_gb else None, progress)
    except OSError as error:
        advice = "Set TORCH_REPRO_HOME to a writable folder."
        raise ReproError(f"cannot use {default_home()}: {cause_of(error)}", advice) from error


def make_provisioner(
    config: Config,
    backend: Backend,
    listing: Listing,
    progress: Progress,
    gpus: Sequence[Gpu] = (),
    cancellation: Cancellation | None = None,
    *,
    fresh: bool = False,
    untrusted: Sequence[Path] = (),
) -> Provisioner:
    store, tools = open_store(config, progress), Tools(cancellation or Cancellation())
    attempt_cache = AttemptCache(store.home, fresh=fresh)
    attempt_cache.forget_old()
    return Provisioner(
        Installer(store, tools, progress, config.indexes.pypi),
        Interpreters(store, tools, progress, config.interpreters, untrusted),
        backend,
        config.limits,
        listing.builds,
        gpus,
        attempt_cache if config.store.remember_attempts else None,
    )


def read_report(
    report: Report,
    options: Options,
    config: Config,
    *,
    gpu: bool = False,
    exports: Mapping[str, str] | None = None,
) -> Reading:
    allowed = allowed_packages(config, options.package)
    return read(
        report,
        gpu=gpu,
        code=options.code,
        error=options.error,
        extra_packages=allowed,
        exports=exports,
    ).with_variables(options.env)


def check_builds_are_listed(names: Sequence[str], listing: Listing) -> None:
    """A nightly that is not listed is no mistake: the comment says that it went untested."""
    listed = list(listing.builds)
    for name in names:
        if name == CANDIDATE and not resolve_name(name, listed):
            # An index that did not answer may have one.
            is_down = any(fault.startswith(f"{CANDIDATE}:") for fault in listing.faults)
            cause = "no index lists a release candidate after the latest release"
            raise (BadInputError if is_down else NoCandidateError)(cause)
        if not resolve_name(name, listed) and not (name == "nightly" and listing.untested):
            heads = ", ".join(line_heads(listed))
            raise BadInputError(f"no index lists torch {name}. The release lines end in: {heads}")


def with_gpu_obstacles(reading: Reading, found: int) -> Reading:
    """Gives an obstacle to each script that needs more GPUs than were found."""

    def checked(repro: Repro) -> Repro:
        if found >= repro.devices.gpus or (found and repro.obstacle):
            return repro
        subject = f"{repro.devices.gpus} CUDA GPUs (found {found})" if found else "a CUDA GPU"
        return repro.but(obstacle=Obstacle(kind="hardware", subject=subject))

    return reading.but(candidates=tuple(map(checked, reading.candidates)))
