"""What a sandbox is asked to run, and what comes of it."""

from typing import Literal

from pydantic import Field, FiniteFloat, PositiveInt

from torch_repro.model.finding import Commit, Obstacle
from torch_repro.util.values import Value

# Where a script and a project lie in the sandbox. The harness has the same constants.
WORK, PROJECT = "/tmp/repro", "/tmp/project"
SCRIPT = f"{WORK}/repro.py"

# A call into a stand-in for NVIDIA's libraries ends the process with both of these.
CALLED_MARKER = "torch-repro: a library that the slim build leaves out was called"
CALLED_EXIT_CODE = 86

LimitName = Literal["time", "memory", "processes", "disk", "output"]

TestOutcome = Literal["passed", "failed", "skipped"]
# Which of the tests before a wanted one run too: none, those of its file, or all.
Scope = Literal["alone", "file", "suite"]
Measure = Literal["recompiles", "time", "memory"]


class BisectorStep(Value):
    """In the words of torch's `CompilerBisector`."""

    backend: str
    subsystem: str | None = None
    # The last of its applications that is left on. With -1, all are off.
    last: int = -1
    # In place of that, only the applications of this name are off.
    name: str | None = None


class Selection(Value):
    """Which of the tests that pytest collects are run, by their node ids."""

    # Empty for all. Unless the attempt streams, there is one, and the attempt ends as that does.
    wanted: tuple[str, ...] = ()
    scope: Scope = "alone"
    # The tests, by their places, and the files to leave out, as an earlier attempt had them.
    done: tuple[str, ...] = ()


class Spec(Value):
    """One attempt."""

    script: str
    files: dict[str, str] = Field(default_factory=dict)
    env: dict[str, str] = Field(default_factory=dict)
    # Launches through torchrun.
    processes: int | None = None
    seed: int = 0
    # Notes which lines were reached, which wrote each piece of output, and what was caught.
    trace_output: bool = False
    # A library may compile the script's functions, so fewer of them can be marked.
    has_libraries: bool = False
    # The byte with which all memory is filled when it is allocated. Freed memory gets another.
    memory_fill: int | None = None
    collects_garbage: bool = True
    # Nothing but the script itself can speak against forking it.
    may_fork: bool = False
    # Modules that a parent imports once, to fork this attempt from. Empty for a new process.
    fork_with: tuple[str, ...] = ()
    # Lowers the time limit.
    seconds: float | None = None
    # Ends it as at the time limit, once it has got nowhere for this long.
    stall_seconds: float | None = None
    # The same, where it has not used the CPU either.
    idle_seconds: float | None = None
    # The script starts pytest in the project's folder, and `files` replace the project's own.
    tests: Selection | None = None
    # It sends data while it runs, and only that counts as getting somewhere.
    streams: bool = False
    measure: Measure | None = None
    # Measures each compiled graph against float64, with eager mode's random numbers, and gives the
    # script eager mode's results.
    float64: bool = False
    # Measures each sum and product of tensors against float64. The script may be given that result.
    exact_sums: Literal["measured", "given"] | None = None
    bisector_step: BisectorStep | None = None
    # The first lines of the loops at each step of which the memory is read.
    watched_loops: tuple[int, ...] = ()
    # If the script stops at one of these removed APIs, it runs again with the replacement.
    replaceable: tuple[str, ...] = ()
    # Not if it stops there with one of these messages: the removal is then the complaint.
    reported_errors: tuple[str, ...] = ()

    @property
    def is_timed(self) -> bool:
        return self.measure == "time"


class Frame(Value):
    file: str
    line: int
    name: str
    # The text of the line, in a file of the project whose tests are run.
    source: str = ""


class Raised(Value):
    kind: str
    message: str
    frames: tuple[Frame, ...] = ()


class Thrown(Value):
    # Outermost first.
    chain: tuple[Raised, ...] = Field(min_length=1)
    traceback: str


class Recompiled(Value):
    function: str
    times: PositiveInt
    # The guards that failed, as Dynamo words them. Empty where it dropped its code without one.
    reasons: tuple[str, ...] = ()


class LoopMemory(Value):
    line: int
    steps: PositiveInt
    # At evenly spaced steps.
    megabytes: tuple[FiniteFloat, ...]


class Measured(Value):
    """What `Spec.measure` asked for."""

    compiled_functions: int = 0
    recompiled: tuple[Recompiled, ...] = ()
    # Of the whole script, without any import.
    work_seconds: FiniteFloat = 0
    # Above what the imports took. On a GPU, it is torch's own count.
    peak_megabytes: FiniteFloat = 0
    loops: tuple[LoopMemory, ...] = ()


class Errors(Value):
    """Each against eager mode in float64."""

    eager: FiniteFloat = 0
    compiled: FiniteFloat = 0
    compiled_float64: FiniteFloat = 0
    # How far eager mode's result moves when it is rounded otherwise.
    rounding: FiniteFloat = 0


class ResultErrors(Value):
    """One result of a compiled graph that is not the same as in eager mode."""

    name: str
    dtype: str
    # For whole numbers and for infinities and NaNs, an error is the share of elements that differ.
    kind: Literal["fraction", "whole", "infinite", "shape"]
    is_random: bool = False
    # These two are root mean squares.
    size: FiniteFloat = 1
    typical: Errors = Errors()
    largest: Errors = Errors()
    # The error of the worst element, as a multiple of what rounding can do to it: in its own
    # dtype, and compiled in float64.
    worst: FiniteFloat | None = None
    worst_in_float64: FiniteFloat = 0


class Float64Run(Value):
    rows: tuple[ResultErrors, ...] = ()
    # Why some call of a graph could not be measured.
    unmeasured: str | None = None
    # Some graph draws random numbers.
    is_random: bool = False


class BisectorRun(Value):
    # By back end. Empty on a build without the bisector.
    subsystems: dict[str, tuple[str, ...]]
    # By subsystem, the name of each application.
    applied: dict[str, tuple[str, ...]]

    def __hash__(self) -> int:
        return hash((*self.applied.items(),))


class Observation(Value):
    """All of it is untrusted: the script could have written any of it."""

    exit_code: int | None = None
    signal: str | None = None
    limit: LimitName | None = None
    stdout: str = ""
    stderr: str = ""
    uncaught: Thrown | None = None
    # Errors that were caught or suppressed, or that ended only a thread, a task or a child.
    caught: tuple[Thrown, ...] = ()
    # Standard output by the script line that wrote it, in order.
    prints: tuple[tuple[int, str], ...] = ()
    # Dynamo's own count of reasons, which needs no logging.
    graph_breaks: tuple[str, ...] = ()
    imported_dynamo: bool = False
    # `torch.compile` has really traced a function.
    compiled: bool = False
    compiled_cpp: bool = False
    # The modules and distributions that were looked for and are not there. Most are optional.
    failed_imports: tuple[str, ...] = ()
    seconds: float = 0
    # At the time limit: for how long it had neither printed nor started a statement.
    stalled_seconds: FiniteFloat | None = None
    # And for how long none of its processes had used the CPU.
    idle_seconds: FiniteFloat = 0
    # The first lines of the statements that were started, outside of what Dynamo may compile.
    # None if that is not known.
    reached: tuple[int, ...] | None = None
    measured: Measured | None = None
    float64: Float64Run | None = None
    # By operator: the error of its worst element, as a multiple of what rounding can do to it.
    sums: tuple[tuple[str, FiniteFloat], ...] = ()
    # None where that is not known: the script crashed, or another process may have used it.
    used_gpu: bool | None = None
    bisector: BisectorRun | None = None
    # How the one wanted test has ended. None if it was not run to an end.
    test: TestOutcome | None = None
    # Those of `Spec.replaceable` that this build lacks.
    replaced: tuple[str, ...] = ()

    @property
    def ran_through(self) -> bool:
        return not (self.limit or self.uncaught or self.signal or self.exit_code)

    @property
    def output(self) -> str:
        return f"{self.stdout}\n{self.stderr}"

    def printed_by_line(self) -> dict[int, str]:
        texts: dict[int, str] = {}
        for line, text in self.prints:
            texts[line] = texts.get(line, "") + text
        return texts


class Attempt(Value):
    """What came of a probe: an observation, or the obstacle that prevented one."""

    python: str | None = None
    observation: Observation | None = None
    obstacle: Obstacle | None = None
    commit: Commit | None = None
    # Allowed packages that torch turned out to import for the script, and that were then added.
    added_packages: tuple[str, ...] = ()
    # The versions of the distributions that the script imports, besides torch.
    libraries: dict[str, str] = Field(default_factory=dict)
    # The same for all that was installed.
    installed: dict[str, str] = Field(default_factory=dict)
    gpu: str | None = None
    cuda_variant: str | None = None
