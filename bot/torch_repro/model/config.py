"""The keys of the config file."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
    StringConstraints,
)

from torch_repro.model.finding import Verdict
from torch_repro.model.options import LibraryName, Package, PythonName
from torch_repro.util.files import environment_data
from torch_repro.util.values import Value

SandboxName = Literal["auto", "docker", "bubblewrap"]

PYPI = "pypi"

IndexUrl = Annotated[str, StringConstraints(pattern=r"^https?://\S+$")]

Publisher = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][\w.-]*$")]

URL = re.compile(r"(https?|ssh|git|file)://[^\s/]*/\S+|\w[\w.-]*@[\w.-]+:\S+")

Address = Annotated[str, StringConstraints(pattern=r"^https://\S+$")]

# A repository role includes those above it. "author" is the author of the issue.
Who = Literal["anyone", "author", "triage", "write", "maintain", "admin"]
# GitHub's limit on a label's name.
Label = Annotated[str, StringConstraints(min_length=1, max_length=50)]

# What the runs can show about a failure, beside the verdict.
Sign = Literal[
    "regression", "crash", "hang", "wrong_output", "graph_break",
    "dynamo", "aot_autograd", "inductor", "dynamic_shapes", "cuda_only",
]  # fmt: skip

ReleaseLine = Annotated[str, StringConstraints(pattern=r"^[0-9]+\.[0-9]+(\.[0-9]+)?$")]
ImportName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_]\w*$")]


# Wall time on hosted runners varies by about 17%.
SMALLEST_CHANGE = 1.3


class Limits(Value):
    # A first torch.compile of a real model takes minutes on two cores.
    seconds: PositiveInt = 300
    # What a private repository's hosted runner can spare.
    memory_mb: PositiveInt = 6144
    # Threads count, and torch starts several for each core.
    processes: PositiveInt = 1024
    # For /tmp and /dev/shm each. Both are held in memory, and count towards it.
    disk_mb: PositiveInt = 2048
    output_mb: PositiveInt = 64


class Images(Value):
    # None takes the locally made base if there is one, else the default from a registry.
    base: str | None = None
    # Other bases for CUDA lines, by major version.
    cuda: dict[Literal[11, 12, 13], str] = Field(default_factory=dict)


def _default_index(name: str) -> str:
    return str(environment_data("indexes")[name])


def _default_pypi() -> str:
    mirrors = (os.environ.get(name) for name in ("UV_DEFAULT_INDEX", "PIP_INDEX_URL"))
    return next(filter(None, mirrors), _default_index(PYPI))


class Indexes(Value):
    """None turns one of PyTorch's indexes off."""

    releases: IndexUrl | None = Field(default_factory=lambda: _default_index("releases"))
    nightlies: IndexUrl | None = Field(default_factory=lambda: _default_index("nightlies"))
    pypi: IndexUrl = Field(default_factory=_default_pypi)


class ModelSettings(Value):
    fetch: bool = False
    publishers: tuple[Publisher, ...] = Field(
        default_factory=lambda: tuple(environment_data("models")["publishers"])
    )
    # For all the models of one script together.
    max_gb: PositiveFloat = 2
    # None leaves it to huggingface_hub, which reads HF_ENDPOINT.
    hub: IndexUrl | None = None
    token_variable: Annotated[str, StringConstraints(pattern=r"^[A-Za-z_]\w*$")] | None = None


def history_source(text: str) -> str:
    """A URL as it is, and a folder as an absolute path."""
    text = text.strip()
    if URL.fullmatch(text):
        return text
    folder = Path(text).expanduser()
    if not text or not folder.is_dir():
        raise ValueError(f"{text!r} is neither a folder nor the URL of a git repository")
    return str(folder.resolve())


class CommitSettings(Value):
    enabled: bool = True
    # Of torch or of a library. It is no option, so that no report or comment can choose it.
    history: Annotated[str, AfterValidator(history_source)] | None = None
    minutes: PositiveFloat = 15


class PassSettings(Value):
    enabled: bool = True
    minutes: PositiveFloat = 5


class WorkaroundSettings(Value):
    enabled: bool = True
    # The repository's own catalogue, and the address of that folder.
    catalogue: Path | None = None
    catalogue_url: Address | None = None
    # The address of the bundled `repros` folder.
    bundled_url: Address | None = None


class LabelSuggestions(Value):
    # Also puts them on the issue.
    apply: bool = False
    # None stands for the bundled map.
    results: dict[Sign, Label] | None = None
    paths: dict[str, Label] | None = None


class GitHubSettings(Value):
    # Whose issues, edits and commands start a run.
    allow: tuple[Who, ...] = ("author", "triage")
    # Whose runs may use a GPU, which costs more and exposes the host's driver to the script.
    allow_gpu: tuple[Who, ...] = ("write",)
    # When set, the bot acts only on issues that carry this label.
    require_label: Label | None = None
    # On such issues the bot says nothing unless it is asked.
    skip_labels: tuple[Label, ...] = (
        "enhancement", "feature", "feature request", "question", "discussion", "rfc",
    )  # fmt: skip
    skip_types: tuple[Label, ...] = ("Feature", "Enhancement", "Question", "Task")
    # Enough for a few rounds of edits; it bounds what one stranger's issue can cost.
    max_runs: int = Field(default=10, ge=1)
    # The label to put on the issue for each verdict.
    labels: dict[Verdict, Label] = Field(default_factory=dict)
    suggest: LabelSuggestions = LabelSuggestions()
    # The account behind the token, where GitHub does not tell: `my-app[bot]` for a GitHub App.
    bot_login: str | None = None


class StoreSettings(Value):
    max_gb: PositiveFloat | None = None
    remember_attempts: bool = True


class Config(Value):
    sandbox: SandboxName = "auto"
    images: Images = Images()
    limits: Limits = Limits()
    budget_minutes: PositiveFloat = 45
    minimize_minutes: PositiveFloat = 10
    smallest_change: float = Field(default=SMALLEST_CHANGE, gt=1, le=100)
    jobs: PositiveInt | None = None
    # Forks attempts from a parent that has imported torch.
    fork: bool = True
    floor: ReleaseLine = "2.0"
    python: PythonName | None = None
    interpreters: tuple[Path, ...] = ()
    indexes: Indexes = Field(default_factory=Indexes)
    store: StoreSettings = StoreSettings()
    package: LibraryName | None = None
    packages: dict[ImportName, Package] = Field(default_factory=dict)
    models: ModelSettings = ModelSettings()
    templates: Path | None = None
    earlier: Path | None = None
    compiler_pass: PassSettings = PassSettings()
    workarounds: WorkaroundSettings = WorkaroundSettings()
    commits: CommitSettings = CommitSettings()
    github: GitHubSettings = GitHubSettings()
    _file: Path | None = PrivateAttr(default=None)

    @property
    def file(self) -> Path | None:
        """The file that it was read from, unless that is the default one."""
        return self._file
