"""The base of every value that passes between steps, with its hash and its errors in words."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

A_BUILD = "a build such as 2.4, 2.4.1, 2.17.0.dev20261220, stable, rc or nightly"


class Value(BaseModel):
    """Immutable, validated, and strict about unknown keys."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        validate_by_name=True,
        serialize_by_alias=True,
        # Most commands use few of the models, and building all takes a tenth of a second.
        defer_build=True,
    )

    def but(self, **changes: object) -> Self:
        """Returns a copy with other values. They are not validated."""
        assert changes.keys() <= type(self).model_fields.keys(), changes
        return self.model_copy(update=changes)


def digest(inputs: object) -> str:
    return hashlib.sha256(json.dumps(inputs, sort_keys=True, default=str).encode()).hexdigest()


@dataclass(frozen=True)
class Problem:
    # The keys and list positions that lead to the value.
    place: tuple[int | str, ...]
    message: str
    value: object
    is_unknown_key: bool = False

    @property
    def name(self) -> str:
        return ".".join(map(str, self.place)) or "the top level"

    def __str__(self) -> str:
        return f"{self.name}: {self.message}"


def problems_of(error: ValidationError) -> list[Problem]:
    return [
        Problem(
            tuple(part for part in one["loc"] if part != "[key]"),
            one["msg"].removeprefix("Value error, "),
            one["input"],
            one["type"] == "extra_forbidden",
        )
        for one in error.errors()
    ]


def first_problem(error: ValidationError) -> Problem:
    return problems_of(error)[0]


def did_you_mean(name: str, known: Sequence[str], otherwise: str) -> str:
    close = get_close_matches(name, known, n=1)
    return f"did you mean {close[0]}?" if close else otherwise
