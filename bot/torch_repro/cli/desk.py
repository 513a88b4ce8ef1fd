"""What the inquiries of one command share. Each part is made when a report first needs it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from torch_repro.builds.gpus import Gpu, choose_variant, cuda_variants, find_gpus
from torch_repro.builds.installer import Installer
from torch_repro.builds.interpreters import Interpreters
from torch_repro.builds.listing import Listing, list_all
from torch_repro.builds.store import GB, Store, default_home
from torch_repro.builds.tools import Tools
from torch_repro.cancellation import Cancellation
from torch_repro.cli.config import Config
from torch_repro.driver.driving import jobs_that_fit
from torch_repro.driver.memory import Memory
from torch_repro.driver.workshop import Workshop
from torch_repro.errors import BadInputError, ReproError
from torch_repro.finding import Finding
from torch_repro.inquiry.concluding import conclude
from torch_repro.inquiry.hardware import with_gpus
from torch_repro.inquiry.model import Case, History
from torch_repro.inquiry.planning import next_step
from torch_repro.options import Options
from torch_repro.progress import Progress
from torch_repro.reading.model import Reading
from torch_repro.reading.read import read
from torch_repro.report import Report
from torch_repro.sandbox.backend import Backend
from torch_repro.sandbox.choosing import SandboxName, choose_backend
from torch_repro.versions import line_heads, newest_of, resolve_name


@dataclass(frozen=True)
class Opened:
    case: Case
    source: str
    # None when nothing can be run.
    workshop: Workshop | None = None
    untested: tuple[str, ...] = ()

    def finding(self, history: History, budget_minutes: float | None) -> Finding:
        """If a budget is given and a step is left, the budget is what ended the inquiry."""
        finding, cut = conclude(self.case, history), []
        if budget_minutes and self.workshop and (step := next_step(self.case, history)):
            budget = f"The time budget of {budget_minutes:g} minutes"
            cut = [f"{budget} ran out while {step.purpose}; this is what was known."]
        details = {
            "source": self.source,
            "sandbox": self.workshop and self.workshop.backend.name,
            "untested": (*self.untested, *finding.untested),
            "notes": (*finding.notes, *cut),
        }
        return finding.model_copy(update=details)


class Desk:
    def __init__(
        self, config: Config, options: Options, sandbox: SandboxName, progress: Progress
    ) -> None:
        self.config, self.progress, self._sandbox = config, progress, sandbox
        self.options = options.model_copy(update={"python": options.python or config.python})
        self.jobs = config.jobs or jobs_that_fit(config.limits)
        self.cancellation = Cancellation()
        self._workshops: dict[tuple[bool, str | None], tuple[Workshop, Listing]] = {}

    def open(self, report: Report) -> Opened:
        options, config = self.options, self.config
        reading = read_report(report, options, config, gpu=bool(self._gpus))
        asks = options.device == "cuda" or any(repro.uses_cuda for repro in reading.candidates)
        gpus = self._gpus if asks else []
        if gpus and self._backend.name != "docker":
            gpus, reading = [], read_report(report, options, config)
        if gpus or options.device == "cuda":
            reading = with_gpus(reading, len(gpus))
        if all(repro.obstacle for repro in reading.candidates):
            return Opened(Case(reading, {}, options), report.source)
        workshop, listing = self._workshop(gpus, reading.reporter.cuda if gpus else None)
        dates = {version: build.date for version, build in listing.builds.items()}
        case = Case(
            reading, dates, options, config.floor, report.created, "cuda" if gpus else "cpu"
        )
        return Opened(case, report.source, workshop, listing.untested)

    @cached_property
    def newest(self) -> list[str]:
        """The latest release and nightly. It meets any trouble that running a report would."""
        return newest_of(list(self._workshop((), None)[1].builds))

    @cached_property
    def _gpus(self) -> list[Gpu]:
        return find_gpus() if self.options.allow_gpu and self.options.device != "cpu" else []

    @cached_property
    def _backend(self) -> Backend:
        backend = choose_backend(self._sandbox, self.config.images, self.progress)
        self.progress.say(f"sandbox: {backend.name}")
        return backend

    def _workshop(self, gpus: Sequence[Gpu], cuda: str | None) -> tuple[Workshop, Listing]:
        config, options, key = self.config, self.options, (bool(gpus), cuda)
        if key not in self._workshops:
            with self.progress.task("listing torch builds"):
                if gpus:
                    choose = partial(choose_variant, gpu=gpus[0], reporter_cuda=cuda)
                    listing = list_all(config.indexes, cuda_variants(), choose)
                else:
                    listing = list_all(config.indexes)
            check_names([*options.versions, *filter(None, (options.good, options.bad))], listing)
            backend, cancellation = self._backend, self.cancellation
            workshop = make_workshop(config, backend, listing, self.progress, gpus, cancellation)
            self._workshops[key] = workshop, listing
        return self._workshops[key]


def open_store(config: Config) -> Store:
    max_gb = config.store.max_gb
    try:
        return Store(default_home(), int(max_gb * GB) if max_gb else None)
    except OSError as error:
        advice = "Set TORCH_REPRO_HOME to a writable folder"
        raise ReproError(f"cannot use {default_home()}: {error.strerror}. {advice}") from error


def make_workshop(
    config: Config,
    backend: Backend,
    listing: Listing,
    progress: Progress,
    gpus: Sequence[Gpu] = (),
    cancellation: Cancellation | None = None,
) -> Workshop:
    store, tools = open_store(config), Tools(cancellation or Cancellation())
    memory = Memory(store.home)
    memory.forget_old()
    return Workshop(
        Installer(store, tools, progress, config.indexes.pypi),
        Interpreters(store, tools, progress, config.interpreters),
        backend,
        config.limits,
        listing.builds,
        gpus,
        memory if config.store.remember_attempts else None,
    )


def read_report(report: Report, options: Options, config: Config, *, gpu: bool = False) -> Reading:
    return read(
        report, gpu=gpu, code=options.code, error=options.error, extra_packages=config.packages
    )


def check_names(names: Sequence[str], listing: Listing) -> None:
    """A nightly that is not listed is no mistake: the comment says that it went untested."""
    listed = list(listing.builds)
    for name in names:
        if not resolve_name(name, listed) and not (name == "nightly" and listing.untested):
            heads = ", ".join(line_heads(listed))
            raise BadInputError(f"no index lists torch {name}. The release lines end in: {heads}")
