"""The arguments of each tool, and the words for a mistake in them."""

import json
from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from pydantic import Field, ValidationError, field_validator

from torch_repro.model.options import Options
from torch_repro.model.patch import LARGEST_PATCH
from torch_repro.util.errors import BadInputError
from torch_repro.util.text import one_line
from torch_repro.util.values import A_BUILD, Problem, Value, did_you_mean, problems_of

# Many clients give up on a call after a minute.
LONGEST_WAIT = 50
LONGEST_SHOWN_VALUE = 80

Extra = Literal["comment", "tracebacks", "output", "script", "finding"]
Arguments = TypeVar("Arguments", bound=Value)

# Where pydantic would only quote a pattern or a length.
EXPECTED = {
    "versions": f"a list, each entry {A_BUILD}",
    "good": A_BUILD,
    "bad": A_BUILD,
    "python": 'a text such as "3.12"',
    "package": "the name of a distribution, such as torchmetrics",
    "patch": "a file or owner/repo#N; the text of a patch goes in `diff`, beside `options`",
}


class Source(Value):
    source: str | None = Field(
        default=None,
        description="A file in the server's folders, FILE#N, owner/repo#N or an issue's URL.",
    )
    report: str | None = Field(default=None, description="The text of a report, unchanged.")
    case: str | None = Field(default=None, description="The text of a case file, in YAML.")


class Extract(Source):
    """Reads a report into a case that you can edit, and says what it lacks. Runs nothing."""

    package: str | None = Field(default=None, description="The library that the report is about.")
    explain: bool = Field(default=False, description="List and explain every key of the case.")
    characters: int = Field(
        default=12_000, ge=0, description="A source's text is cut in the middle to this length."
    )


class Start(Source):
    """Starts to run a case or a report in a sandbox, on several builds of torch. Returns at once.

    Give one of `case`, `source` and `report`. Nothing is posted.
    """

    options: Options = Field(
        default=Options(),
        description=(
            'For a quick trial: {"versions": ["2.9", "stable"], "bisect": false}. '
            "`patch` is a file or owner/repo#N. The values in `env` are taken literally."
        ),
    )
    diff: str | None = Field(
        default=None,
        max_length=LARGEST_PATCH,
        description="The text of a patch to try, with paths such as a/torch/nn/functional.py.",
    )

    @field_validator("options", mode="before")
    @classmethod
    def _from_json(cls, value: object) -> object:
        """Some clients send an object as its JSON text."""
        return json.loads(value) if isinstance(value, str) else value


class StartProject(Value):
    """Starts to run a command in a project on a good side and a bad one, to name what broke it."""

    folder: str = Field(description="One of the server's folders, or a folder inside one.")
    command: tuple[str, ...] = Field(description='Such as ["python", "train.py"].')
    good: str = Field(description="A build of torch, a list of packages, a lock file or a venv.")
    bad: str


class Result(Value):
    """Gives a run's progress and what is known so far. The verdict is final once `done` is true."""

    run: str
    wait: float = Field(
        default=0, ge=0, le=LONGEST_WAIT, description="Seconds to wait for the run to end."
    )
    include: tuple[Extra, ...] = Field(default=(), description="Longer parts to add.")


class Cancel(Value):
    """Stops a run and removes its sandboxes. What it had found is kept."""

    run: str


class Builds(Value):
    """Lists the builds of torch, those that need no download, and the allowed packages."""


def inline_schema(model: type[Value]) -> Any:
    """Some clients drop `$defs`, or take an argument that is only a `$ref` for a text."""
    schema = model.model_json_schema()
    named = schema.pop("$defs", {})

    def inlined(part: Any) -> Any:
        if isinstance(part, dict):
            target = named.get(part.get("$ref", "").rpartition("/")[2], {})
            return {key: inlined(one) for key, one in (target | part).items() if key != "$ref"}
        return list(map(inlined, part)) if isinstance(part, list) else part

    return inlined(schema)


def parse(model: type[Arguments], given: Mapping[str, object]) -> Arguments:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        lines = (f"{one.name}: {_explain(model, one)}" for one in problems_of(error))
        raise BadInputError("\n".join(lines)) from error


def _explain(model: type[Value], problem: Problem) -> str:
    first, *rest = problem.place
    if problem.is_unknown_key:
        name, known = str(problem.place[-1]), list((Options if rest else model).model_fields)
        if not rest and name in Options.model_fields and model is Start:
            return "it belongs inside `options`"
        listed = f"the keys here are {', '.join(known)}" if known else "this tool takes none"
        return f"unknown key; {did_you_mean(name, known, listed)}"
    if isinstance(problem.value, dict):
        return problem.message
    expected = EXPECTED.get(str(rest[0])) if first == "options" and rest else None
    shown = one_line(repr(problem.value), LONGEST_SHOWN_VALUE)
    return f"{shown} is not {expected}" if expected else f"{problem.message}, not {shown}"
