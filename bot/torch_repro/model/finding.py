"""The Finding: all that is known about one report, and the format in which it is stored."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal, TypedDict, Unpack

from packaging.version import Version
from pydantic import Field, StringConstraints, field_validator, model_validator

from torch_repro.model.options import Device, Distribution, Options, PythonName
from torch_repro.util.values import Value

Outcome = Literal["same_failure", "other_failure", "passes", "inconclusive", "cannot_run"]
# The outcomes that say something about the failure.
JUDGED: tuple[Outcome, ...] = ("same_failure", "other_failure", "passes")
Verdict = Literal[
    "reproduced", "fixed", "changed", "not_reproduced", "inconclusive", "cannot_run", "no_repro"
]
# From the least fixed to the most.
SAW_THE_FAILURE: tuple[Verdict, ...] = ("reproduced", "changed", "fixed")
Symptom = Literal[
    "exception", "crash", "hang", "warning", "graph_break", "wrong_output",
    "recompilation", "missing_error", "slowdown", "memory",
]  # fmt: skip
# An "own_number" is a timing that the script prints without a unit.
QuantityKind = Literal["own_timing", "own_number", "work_time", "peak_memory"]
ObstacleKind = Literal[
    "hardware", "package", "network", "missing_file", "undefined_name", "syntax",
    "missing_api", "python", "install", "toolchain", "sandbox", "limit", "library", "model",
    "environment",
]  # fmt: skip
# What the comment asks the reporter, where nothing can be decided.
Question = Literal[
    "failure", "which_quote", "expected_output", "whole_script", "cpu", "version", "better_version",
    "conditions", "which_side",
]  # fmt: skip
# A pitfall is usually the script's mistake, though a bug in torch can end in the same error.
EntryKind = Literal["bug", "limit", "change", "pitfall"]
# Why the reported behaviour is no bug.
Cause = Literal["rounding", "deliberate", "limit"]
CompilerStageName = Literal["dynamo", "aot_autograd", "inductor", "outside"]

TORCH_VERSION = r"^[0-9]{1,3}(\.[0-9]{1,3}){1,2}(\.dev[0-9]{8}|rc\+[0-9a-f]{7})?$"
TorchVersion = Annotated[str, StringConstraints(pattern=TORCH_VERSION)]
# A build on any axis: a version of torch or of a library, or a commit.
BuildLabel = Annotated[str, StringConstraints(pattern=r"^[0-9A-Za-z][0-9A-Za-z.+!]{0,63}$")]
# What a run's summary starts with, for the symptoms that are read from a log.
LOG_LABELS: dict[Symptom, str] = {"graph_break": "graph break: ", "warning": "warning: "}
Commit = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{40}$")]
# As `looked_for`, where `--good` and `--bad` have picked the failure.
NAMED_SIDE = "what the bad build does"
TEST_FILE = "test_regression.py"
BRANCH = r"^[A-Za-z0-9._/-]{1,100}$"
REPOSITORY = r"^[A-Za-z0-9._-]{1,100}/[A-Za-z0-9._-]{1,100}$"


class Obstacle(Value):
    """Why a script cannot run."""

    kind: ObstacleKind
    # What is missing or went wrong: "flash_attn", "weights.pt", "the time limit of 300 s".
    subject: str
    # Set where the script itself must change, and the advice for its kind would mislead.
    fault: Literal["read_only", "launcher", "input"] | None = Field(
        default=None, exclude_if=lambda fault: fault is None
    )


class Ratio(Value):
    """How many times the baseline's time or memory a build takes, with a 95% interval."""

    baseline: BuildLabel
    estimate: float
    low: float
    high: float


class Measurement(Value):
    kind: QuantityKind
    # The line that prints it, for a script's own timing.
    line: int | None = None
    # In seconds or megabytes, unless the script prints no unit.
    median: float
    samples: int
    ratio: Ratio | None = None


class Run(Value):
    """All attempts of the chosen script on one build and device."""

    torch: TorchVersion
    python: PythonName | None
    device: Device
    outcome: Outcome
    attempts: int = 1
    # How many attempts showed the reported failure; between 0 and `attempts` means flaky.
    failures: int = 0
    # The same failure, in other words than the report's.
    reworded: bool = False
    # One line: the error, the differing output, or why nothing could be judged.
    summary: str = ""
    # The traceback, crash stack or log excerpt, without harness frames and store paths.
    traceback: str = ""
    stdout: str = ""
    stderr: str = ""
    obstacle: Obstacle | None = None
    # The commit that the build was made from. For a nightly, it is on the `nightly` branch.
    commit: Commit | None = None
    # The kind of failure that this run showed.
    symptom: Symptom | None = None
    # For a complaint about speed or about the peak of memory.
    measurement: Measurement | None = None
    # The versions of the distributions that the script imports, besides torch.
    libraries: dict[Distribution, BuildLabel] = Field(default_factory=dict)
    # The same for all that was installed.
    installed: dict[Distribution, BuildLabel] = Field(default_factory=dict)
    # For a run on CUDA: the GPU's name, and the build's variant, such as "cu126".
    gpu: str | None = None
    cuda_variant: Annotated[str, StringConstraints(pattern=r"^cu[0-9]{2,4}$")] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_release_0_1(cls, data: Any) -> Any:
        """Its runs told a logged symptom only by the start of their summary."""
        if isinstance(data, dict) and "symptom" not in data:
            for symptom, label in LOG_LABELS.items():
                if str(data.get("summary", "")).startswith(label):
                    return {**data, "symptom": symptom}
        return data


def by_version(runs: Iterable[Run]) -> tuple[Run, ...]:
    return tuple(sorted(runs, key=lambda run: Version(run.torch)))


class LocalRun(Run):
    """The chosen script in an environment of `--with-python`. No verdict or range rests on it."""

    # As that torch gives it, such as "2.17.0a0+git1234abc".
    torch: str
    path: str


class Introduced(Value):
    last_good: BuildLabel
    first_bad: BuildLabel


class Gone(Value):
    last_bad: BuildLabel
    first_without: BuildLabel


class Workaround(Value):
    title: str
    url: str | None = None
    # It ran and passed in this inquiry, on the build `torch`.
    verified: bool = False
    torch: TorchVersion | None = None
    # "ladder" is the stored name for another option of torch.compile.
    origin: Literal["catalogue", "release", "ladder", "reply", "message", "pass"] | None = None
    # Which option that is: "aot_eager", "eager", "static", "graph_breaks" or "off".
    option: str | None = None
    # The entry's snippet, the reply's code, or the report's script with its other compile option.
    script: str | None = None
    # From the catalogue: the entry's name, and what it says of the failure.
    entry: str | None = None
    cause: EntryKind | None = None
    explanation: str | None = None
    source: str | None = None


class CompilerStage(Value):
    """Where in torch.compile the failure lies, by runs on one build."""

    name: CompilerStageName
    torch: TorchVersion


class CompilerPass(Value):
    """The part of the compiler without which the script passes, in `CompilerBisector`'s words."""

    subsystem: str
    # The pass, or the node that is lowered. None where only the whole subsystem cures it.
    name: str | None = None
    torch: TorchVersion | None = None


class ErrorRow(Value):
    """The errors of one result against float64, relative to its size or as a share of it."""

    name: str
    dtype: str
    kind: Literal["fraction", "whole", "infinite", "shape"]
    eager: float
    compiled: float
    compiled_float64: float
    # What the program's own rounding can account for.
    rounding: float
    # The error of the worst element, as a multiple of what rounding can do to it.
    worst: float | None = None


class Numerics(Value):
    """What runs in float64 say about a difference between compiled code and eager mode."""

    torch: TorchVersion
    # "random": it goes away when Inductor draws the random numbers of eager mode.
    result: Literal["rounding", "random", "real", "unknown"]
    # Those that decide it come first.
    rows: tuple[ErrorRow, ...] = ()
    # For "unknown", as the end of a sentence.
    reason: str | None = None


class Alternative(Value):
    """A script of the report that was considered and not chosen."""

    script: str
    outcomes: dict[BuildLabel, Outcome] = Field(default_factory=dict)


class Minimised(Value):
    """What came of shrinking the script."""

    # Confirmed on the builds below; None where minimising was refused or confirmed nothing.
    script: str | None = None
    # Lines that are neither blank nor comments.
    lines_before: int = 0
    lines_after: int = 0
    fails_on: BuildLabel | None = None
    passes_on: tuple[BuildLabel, ...] = ()
    # The failure is one of values, and no passing run shows that the right ones are still expected.
    unchecked: bool = False
    runs: int = 0
    # Why it did not start or did not finish; None when no statement can be removed.
    stopped: str | None = None
    # A pytest file that failed on `fails_on` and passed on `passes_on`, or why there is none.
    test: str | None = None
    why_no_test: str | None = None


class Untried(Value):
    """How many listed builds inside each range gave no answer. With none, the range is exact."""

    introduced: int = 0
    gone: int = 0


class Library(Value):
    """What the runs show in the versions of one library."""

    name: Distribution
    introduced: Introduced | None = None
    gone: Gone | None = None
    # None where its releases were not searched, so any number may lie inside a range.
    untried: Untried | None = None
    # The torch that was held still. Set only where the verdict is about the library.
    torch: TorchVersion | None = None
    # The reporter's version, and the latest release.
    reported: BuildLabel | None = None
    latest: BuildLabel | None = None
    # The branch that was checked out, unless that is the main one.
    branch: Annotated[str, StringConstraints(pattern=BRANCH)] | None = None


class PythonSplit(Value):
    """One build on which the outcome depends on the Python."""

    torch: TorchVersion
    passes_on: PythonName
    fails_on: PythonName
    # False if it fails there in another way than the reported one.
    same_failure: bool = True


class Bug(Value):
    """One of several bugs in a report."""

    title: str
    verdict: Verdict
    script: str | None = None
    # The failure that was seen, or why none could be.
    summary: str = ""
    outcomes: dict[BuildLabel, Outcome] = Field(default_factory=dict)
    introduced: Introduced | None = None
    gone: Gone | None = None


class NamedCommit(Value):
    sha: Commit
    pull: int | None = None
    # The subject line, without the pull request's number.
    title: str
    # The files that it changes, from the repository's root.
    paths: tuple[str, ...] = ()
    # Why it is suspected, as the end of a sentence. None where runs prove it.
    reason: str | None = None


class FoundCommit(NamedCommit):
    """The commit behind one boundary, or the likeliest suspect."""

    # "run": the outcome flips from its parent to it, on the same binaries.
    proof: Literal["run", "suspect"]
    # The build of torch whose binaries it was run on.
    ran_on: TorchVersion | None = None
    other_suspects: tuple[NamedCommit, ...] = ()


class CommitRange(Value):
    """The commits that the two builds of a boundary were made from."""

    older: BuildLabel
    newer: BuildLabel
    start: Commit
    end: Commit


class Commits(Value):
    introduced: FoundCommit | None = None
    gone: FoundCommit | None = None
    # Whose commits they are: torch's or a library's.
    subject: str = "torch"
    # As "owner/name" on GitHub; None where the history does not tell.
    repository: Annotated[str, StringConstraints(pattern=REPOSITORY)] | None = None
    # What `--history` or the config gave, without any password.
    history: str | None = None
    # Pull requests that replies name as the fix, and that no run could confirm or rule out.
    named_in_thread: tuple[int, ...] = ()
    ranges: tuple[CommitRange, ...] = ()
    # Why the search did not start or did not finish, as the end of a sentence.
    stopped: str | None = None


class ShownBehaviour(Value):
    """What the script does on one side of a change, as far as that differs from the other."""

    # "catches" also stands for an error that ends only a thread, a task or a child process.
    kind: Literal["finishes", "raises", "catches", "crashes", "stalls", "exits", "prints", "shows"]
    # The error, signal, exit status or output. For "shows", the summary of the run.
    text: str = ""
    line: int | None = None


class ChangedLine(Value):
    """What one line of the script prints on each side of a change, as far as that differs."""

    # None for the output of a child process.
    line: int | None = None
    output_before: tuple[str, ...] = ()
    output_after: tuple[str, ...] = ()


class Change(Value):
    """Two builds that behave differently, whatever the report says."""

    before: BuildLabel
    after: BuildLabel
    behaviour_before: ShownBehaviour
    behaviour_after: ShownBehaviour
    # The output that differs. The complaint's comes first.
    lines: tuple[ChangedLine, ...] = ()
    # How many listed builds between the two gave no answer.
    untried: int = 0
    # What a control run shows to make the difference, where that is not the build.
    due_to: tuple[str, ...] = ()
    # What changed too, where no run could tell whether it matters.
    also_changed: tuple[str, ...] = ()
    # For a change that is no end of the reported failure. `Finding.commits` has those.
    commit: FoundCommit | None = None


class PatchTest(Value):
    """A test that the patch adds, run by itself."""

    name: str
    without_patch: Literal["passes", "fails", "cannot_run"]
    with_patch: Literal["passes", "fails", "cannot_run"]


class PatchResult(Value):
    # The build that it was applied to. None if there was none.
    build: BuildLabel | None = None
    result: Literal[
        "fixes",
        "no_effect",
        "changes",
        "nothing_to_fix",
        "needs_build",
        "does_not_apply",
        "not_tried",
        "does_not_compile",
    ]
    name: str = ""
    commit: Commit | None = None
    # A hash of its text.
    digest: str = ""
    without_patch: ShownBehaviour | None = None
    with_patch: ShownBehaviour | None = None
    # Why it needs a build or does not apply, the first error of the compiler, or an obstacle.
    reason: str | None = None
    # The pull requests that it is stacked on were applied with it.
    with_stack: bool = False
    # Its files for another device than that of the run.
    left_out: tuple[str, ...] = ()
    tests: tuple[PatchTest, ...] = ()


class EarlierIssue(Value):
    """A report of a sweep that showed the same failure."""

    # As the sweep names it: `owner/repo#7`, `#7` or a file's name.
    key: str
    title: str = ""
    url: str | None = None
    state: Literal["open", "closed"] = "open"
    verdict: Verdict


class FailingKernel(Value):
    """From a run with `CUDA_LAUNCH_BLOCKING=1`."""

    # The line that starts the kernel, and its source.
    line: int | None = None
    text: str = ""
    # The kernel's own assertion.
    summary: str | None = None


class Culprit(Value):
    """A package that carries a change, or Python. A version is None where it is not installed."""

    package: str
    before: str | None
    after: str | None
    behaviour_before: ShownBehaviour | None = None
    behaviour_after: ShownBehaviour | None = None
    # The list of its changes.
    url: str | None = None


class ProjectRun(Value):
    """A command in a project, with its two sides as the user has named them."""

    command: tuple[str, ...]
    good: str
    bad: str
    # How the command fails on the good side.
    good_failure: str | None = None


class FindingChanges(TypedDict, total=False):
    """The keys that may change once the verdict is known, typed so that mypy checks a stage."""

    runs: tuple[Run, ...]
    workarounds: tuple[Workaround, ...]
    layer: CompilerStage | None
    compiler_pass: CompilerPass | None
    cause: Cause | None
    numerics: Numerics | None
    patch: PatchResult | None
    cuda_only: bool | None
    failing_kernel: FailingKernel | None
    rounded_by: tuple[str, ...]
    local_runs: tuple[LocalRun, ...]
    untested: tuple[str, ...]
    notes: tuple[str, ...]
    minimized: Minimised | None
    suggested_labels: tuple[str, ...]
    earlier_issues: tuple[EarlierIssue, ...]
    commits: Commits
    culprits: tuple[Culprit, ...]
    changes: tuple[Change, ...]
    sandbox: Literal["docker", "bubblewrap"] | None
    source: str
    config_file: str | None
    unfinished: bool


class Finding(Value):
    schema_version: Literal[1] = Field(default=1, alias="schema")
    verdict: Verdict
    script: str | None = None
    repairs: tuple[str, ...] = ()
    # Oldest build first.
    runs: tuple[Run, ...] = ()
    introduced: Introduced | None = None
    gone: Gone | None = None
    # Oldest first, on the axis that the verdict is about.
    changes: tuple[Change, ...] = ()
    commits: Commits = Commits()
    culprits: tuple[Culprit, ...] = ()
    project: ProjectRun | None = None
    # In a project: its lines at which it fails, each as "path:number: text".
    own_lines: tuple[str, ...] = ()
    workarounds: tuple[Workaround, ...] = ()
    layer: CompilerStage | None = None
    compiler_pass: CompilerPass | None = None
    cause: Cause | None = None
    numerics: Numerics | None = None
    patch: PatchResult | None = None
    # For a failure on a GPU: whether the script passes on the CPU. None if that is not known.
    cuda_only: bool | None = None
    failing_kernel: FailingKernel | None = None
    # The operators whose rounding on the GPU is all that the script fails by.
    rounded_by: tuple[str, ...] = ()
    local_runs: tuple[LocalRun, ...] = ()
    library: Library | None = None
    # Beside a search of torch: the same script with other versions of its libraries.
    library_runs: tuple[Run, ...] = ()

    # What else the script was run with.
    files: dict[str, str] = Field(default_factory=dict)
    env: dict[str, str] = Field(default_factory=dict)
    processes: int | None = None
    packages: tuple[str, ...] = ()
    # The reply or gist that the script came from; None for the report itself.
    script_url: str | None = None
    # A coding agent handed the script in, and may have written or changed it.
    from_agent: bool = False
    moved_to_cpu: bool = False
    alternatives: tuple[Alternative, ...] = ()

    # What the report says: the quoted error, warning or output, and the version as written.
    reported: str | None = None
    reported_torch: str | None = None
    # The kind of failure that was seen or, if none was, looked for.
    symptom: Symptom | None = None
    # What would have counted as the reported failure, as the end of a sentence.
    looked_for: str | None = None
    question: Question | None = None
    # False for a text that says of no failure, such as a question.
    names_failure: bool = True
    # None in the Findings of release 0.1.0.
    untried: Untried | None = None
    python_split: PythonSplit | None = None
    # Empty for a report of one bug. All other keys are about the bug that decides the verdict.
    bugs: tuple[Bug, ...] = ()
    # The report links gists, and none of them could be read.
    unread_gists: bool = False
    # Set when the verdict is `cannot_run`.
    obstacle: Obstacle | None = None
    # What it misses lies beside the script's file.
    is_beside_script: bool = False
    # False where `--versions` or the time budget left out the latest stable and nightly.
    latest_tried: bool = True
    # What could not be tried, such as "nightly: index unreachable".
    untested: tuple[str, ...] = ()
    # Sentences that qualify the verdict: flakiness, a spent time budget, a withheld range.
    notes: tuple[str, ...] = ()
    # A signal ended the run, and this is what was known by then.
    unfinished: bool = False
    # None unless it was asked for. `runs` is never about this script.
    minimized: Minimised | None = None
    suggested_labels: tuple[str, ...] = ()
    # Empty unless a sweep's results were at hand. Oldest first.
    earlier_issues: tuple[EarlierIssue, ...] = ()

    sandbox: Literal["docker", "bubblewrap"] | None = None
    source: str = "-"
    options: Options = Options()
    # The file that `--config` named.
    config_file: str | None = None

    @field_validator("introduced", "gone")
    @classmethod
    def _is_torchs(cls, ends: Introduced | Gone | None) -> Introduced | Gone | None:
        if not all(re.match(TORCH_VERSION, version) for _, version in ends or ()):
            raise ValueError("both ends must be versions of torch")
        return ends

    def changed(self, **changes: Unpack[FindingChanges]) -> "Finding":
        return self.model_copy(update=changes)

    def with_notes(self, *notes: str) -> "Finding":
        return self.changed(notes=(*self.notes, *notes))
