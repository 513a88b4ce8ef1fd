"""A Repro: one runnable script, with its files, variables and packages."""

from pydantic import Field

from torch_repro.finding import Obstacle
from torch_repro.values import Value

SCRIPT_NAME = "repro.py"
MOVED_TO_CPU = "moved to the CPU"


class Repro(Value):
    """It runs as `SCRIPT_NAME`."""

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
    # The reporter's code ended in the middle of a statement.
    cut_short: bool = False
    # It has an `except` clause, which could swallow the failure.
    catches: bool = False
    # The title, the prose or a comment in the code says that this script raises or crashes.
    said_to_fail: bool = False
    # Comments on lines that print, by line number: `print(x)  # 0.5` gives {7: "0.5"}.
    print_comments: dict[int, str] = Field(default_factory=dict)
    # Known without running it.
    obstacle: Obstacle | None = None
    # The lines of the statements that the report accuses. Empty where it accuses the whole script.
    accused: tuple[int, ...] = ()
    # It is not all that the reporter ran: a part was replaced, or it stands in for a script that
    # cannot run. It can confirm the failure, but its passing alone rules nothing out.
    differs: bool = False
    # A sentence on what the failure may need beyond this script, or beyond this machine.
    unmet_condition: str | None = None
    # Which of the report's bugs it shows, as a position in `Reading.claims`.
    bug: int = 0
    # The removed APIs that it uses, and that may be replaced on a build which lacks them.
    replaceable: tuple[str, ...] = ()
