"""What reading a report yields."""

from pydantic import Field

from torch_repro.finding import Obstacle
from torch_repro.values import Value

SCRIPT_NAME = "repro.py"


class Repro(Value):
    """One candidate script, ready to run as `SCRIPT_NAME`."""

    script: str
    # Modules that the script imports, by relative path.
    files: dict[str, str] = Field(default_factory=dict)
    env: dict[str, str] = Field(default_factory=dict)
    # `torchrun --nproc-per-node`; None runs plain Python.
    processes: int | None = None
    # Allowed distributions to install beside torch and NumPy.
    packages: tuple[str, ...] = ()
    repairs: tuple[str, ...] = ()
    url: str | None = None

    uses_cuda: bool = False
    # The fewest GPUs on which it does what it was written to do, if it is run on CUDA.
    gpus: int = 1
    moved_to_cpu: bool = False
    # It uses torch.compile, Dynamo or export, so it needs a Python that Dynamo supports.
    compiles: bool = False
    # False when it only defines things, so that exit 0 proves nothing.
    exercises: bool = True
    # It has an `except` clause, which could swallow the failure.
    catches: bool = False
    # The title, the prose or a comment in the code says that this script raises or crashes.
    said_to_fail: bool = False
    # Comments on lines that print, by line number: `print(x)  # 0.5` gives {7: "0.5"}.
    print_comments: dict[int, str] = Field(default_factory=dict)
    # Known without running it.
    obstacle: Obstacle | None = None


class QuotedError(Value):
    # The class as quoted, dotted or not; None where the quote lacks it.
    kind: str | None
    # All lines of the message, without log prefixes, "from user code" and Dynamo's advice.
    message: str
    # Source lines of the reporter's own frames, stripped, outermost first.
    user_lines: tuple[str, ...] = ()
    # The errors that led to this one, innermost first.
    causes: tuple["QuotedError", ...] = ()


class Claim(Value):
    """What the reporter says goes wrong."""

    # One for each quoted traceback or error line, the likeliest first.
    errors: tuple[QuotedError, ...] = ()
    # "SIGSEGV", "SIGABRT", "SIGFPE", "SIGBUS" or "SIGILL".
    crash_signal: str | None = None
    hangs: bool = False
    # It says that the failure comes and goes.
    intermittent: bool = False
    # Quoted warnings that the report is about, not those that merely stand in a log.
    warnings: tuple[str, ...] = ()
    graph_break: bool = False
    # Quoted reasons for the graph break, and the source lines that they blame.
    graph_break_reasons: tuple[str, ...] = ()
    graph_break_lines: tuple[str, ...] = ()
    # It says that the script runs but gives a wrong or inconsistent result.
    wrong_result: bool = False
    # Blocks quoted as what the script prints, and as what it should print.
    outputs: tuple[str, ...] = ()
    expected_outputs: tuple[str, ...] = ()
    # A complaint that a run cannot show: "speed", "memory use", "recompilation".
    unobservable: str | None = None


class Reporter(Value):
    """The reporter's environment."""

    # As written: "2.1.0+cu121", "2.4.0a0+git1234abc", "2.5", or "nightly" for main and the like.
    torch: str | None = None
    # "3.10"
    python: str | None = None
    # "linux", "macos" or "windows"
    os: str | None = None
    # The device that the report is about: "cuda", "mps", "xpu", "rocm"; None for the CPU.
    device: str | None = None
    # The CUDA version of their torch build: "12.1".
    cuda: str | None = None
    # Versions of other distributions, by normalised name.
    packages: dict[str, str] = Field(default_factory=dict)


class Reading(Value):
    # The likeliest first; empty when the report holds no reproducer.
    candidates: tuple[Repro, ...]
    claim: Claim
    reporter: Reporter
