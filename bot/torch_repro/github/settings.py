"""The `github:` section of the config file."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from torch_repro.finding import Verdict
from torch_repro.values import Value

# A repository role includes those above it. "author" is the author of the issue.
Who = Literal["anyone", "author", "triage", "write", "maintain", "admin"]
# GitHub's limit on a label's name.
Label = Annotated[str, StringConstraints(min_length=1, max_length=50)]


# What the runs can show about a failure, beside the verdict.
Sign = Literal[
    "regression", "crash", "hang", "wrong_output", "graph_break",
    "dynamo", "aot_autograd", "inductor", "dynamic_shapes", "cuda_only",
]  # fmt: skip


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
    # Enough for a few rounds of edits; it bounds what one stranger's issue can cost.
    max_runs: int = Field(default=10, ge=1)
    # The label to put on the issue for each verdict.
    labels: dict[Verdict, Label] = Field(default_factory=dict)
    suggest: LabelSuggestions = LabelSuggestions()
    # The account behind the token, where GitHub does not tell: `my-app[bot]` for a GitHub App.
    bot_login: str | None = None
