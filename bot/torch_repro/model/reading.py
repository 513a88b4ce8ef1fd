"""A Repro: one runnable script, with its files, variables and packages."""

from collections.abc import Mapping

from pydantic import Field

from torch_repro.model.attempt import Selection
from torch_repro.model.claim import Claim
from torch_repro.model.finding import Obstacle
from torch_repro.model.options import PythonName
from torch_repro.model.privacy import private_variables
from torch_repro.util.values import Value

SCRIPT_NAME = "repro.py"
MOVED_TO_CPU = "moved to the CPU"


class Devices(Value):
    uses_cuda: bool = False
    # The fewest GPUs on which it does what it was written to do, if it is run on CUDA.
    gpus: int = 1
    # The report's words for one allocation that is larger than its whole GPU.
    impossible_request: str | None = None
    moved_to_cpu: bool = False


class Traits(Value):
    """What the code itself shows."""

    # It uses torch.compile, Dynamo or export, so it needs a Python that Dynamo supports.
    compiles: bool = False
    # False when it only defines things, so that exit 0 proves nothing.
    exercises: bool = True
    # The reporter's code ended in the middle of a statement.
    cut_short: bool = False
    # It has an `except` clause, which could swallow the failure.
    catches: bool = False
    # Comments on lines that print, by line number: `print(x)  # 0.5` gives {7: "0.5"}.
    print_comments: dict[int, str] = Field(default_factory=dict)


class Role(Value):
    """What the report says of a script."""

    # The title, the prose or a comment in the code says that it raises or crashes.
    said_to_fail: bool = False
    # The lines of the statements that the report accuses. Empty where it accuses the whole script.
    accused: tuple[int, ...] = ()
    # It is not all that the reporter ran: a part was replaced, or it stands in for a script that
    # cannot run. It can confirm the failure, but its passing alone rules nothing out.
    differs: bool = False
    # A sentence on what the failure may need beyond this script, or beyond this machine.
    unmet_condition: str | None = None


class Repro(Value):
    """One runnable script. It runs as `SCRIPT_NAME`."""

    script: str
    # Modules and data beside the script, by relative path.
    files: dict[str, str] = Field(default_factory=dict)
    env: dict[str, str] = Field(default_factory=dict)
    # `torchrun --nproc-per-node`; None runs plain Python.
    processes: int | None = None
    # Allowed distributions to install beside torch and NumPy.
    packages: tuple[str, ...] = ()
    repairs: tuple[str, ...] = ()
    url: str | None = None
    # Known without running it.
    obstacle: Obstacle | None = None
    # Which of the report's bugs it shows, as a position in `Reading.claims`.
    bug: int = 0
    # The removed APIs that it uses, and that may be replaced on a build which lacks them.
    replaceable: tuple[str, ...] = ()
    # For a script that starts pytest: the one test that is judged.
    test: Selection | None = None
    devices: Devices = Devices()
    traits: Traits = Traits()
    role: Role = Role()


class Reporter(Value):
    """The reporter's environment."""

    # As written: "2.1.0+cu121", "2.4.0a0+git1234abc", "2.5", or "nightly" for main and the like.
    torch: str | None = None
    python: PythonName | None = None
    # "linux", "macos" or "windows"
    os: str | None = None
    # The device that the report is about: "cuda", "mps", "xpu", "rocm"; None for the CPU.
    device: str | None = None
    # The CUDA version of their torch build: "12.1".
    cuda: str | None = None
    # Versions of other distributions, by normalised name.
    packages: dict[str, str] = Field(default_factory=dict)
    # A version of torch on which it is said to have worked. It is a hint, and never evidence.
    worked_on: str | None = None
    # The same for libraries, by name.
    worked_with: dict[str, str] = Field(default_factory=dict)
    # The imported libraries that the title or the prose names.
    blamed: tuple[str, ...] = ()


class Reading(Value):
    # The likeliest first; empty when the report holds no reproducer.
    candidates: tuple[Repro, ...]
    claim: Claim
    reporter: Reporter
    # One for each further bug of the report.
    further_claims: tuple[Claim, ...] = ()
    # It links gists, and none of them could be read.
    unread_gists: bool = False
    # The classes and functions that its code blocks use and do not define. A library may have them.
    unknown_names: tuple[str, ...] = ()

    @property
    def claims(self) -> tuple[Claim, ...]:
        return self.claim, *self.further_claims

    @property
    def script(self) -> str | None:
        """The script that is tried first."""
        return self.candidates[0].script if self.candidates else None

    @property
    def repairs(self) -> tuple[str, ...]:
        return self.candidates[0].repairs if self.candidates else ()

    def with_variables(self, env: Mapping[str, str]) -> "Reading":
        private = private_variables(env)
        repairs = [
            f"set {name}" + f"={value}" * (name not in private) for name, value in env.items()
        ]

        def changed(repro: Repro) -> Repro:
            listed = tuple(dict.fromkeys((*repro.repairs, *repairs)))
            return repro.model_copy(update={"env": {**repro.env, **env}, "repairs": listed})

        return self.but(candidates=tuple(map(changed, self.candidates)))
