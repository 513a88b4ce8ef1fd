"""An entry of the catalogue, and the format in which it is stored."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

from packaging.specifiers import SpecifierSet
from pydantic import Field, PositiveInt, StringConstraints, field_validator, model_validator

from torch_repro.code.traits import compiles
from torch_repro.finding import Cause, Symptom
from torch_repro.options import Distribution
from torch_repro.repro import Repro
from torch_repro.values import Value

DESCRIPTION, FAILING, WORKAROUND = "entry.yml", "failing.py", "workaround.py"
NAME = r"[a-z0-9]+(?:-[a-z0-9]+)*"

# The comment shows no more of a line.
Sentences = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300)]
# Anything shorter turns up in unrelated errors.
Phrase = Annotated[str, StringConstraints(strip_whitespace=True, min_length=8)]
# Alternatives, separated by " | ".
Choice = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class SignaturePattern(Value):
    """Plain text and globs: a regular expression could be made to hang by a stranger's error."""

    symptoms: tuple[Symptom, ...] = Field(default=("exception",), min_length=1)
    # One of these stands in the failure's own message.
    messages: tuple[Phrase, ...] = ()
    # Each of these stands somewhere in the traceback or log.
    traceback: tuple[Choice, ...] = ()
    # Each of these globs fits a dotted name in the script.
    uses: tuple[Choice, ...] = ()

    @model_validator(mode="after")
    def _is_telling(self) -> Self:
        wordless = set(self.symptoms) <= {"wrong_output", "crash", "hang"}
        if not (self.messages or (wordless and self.uses)):
            raise ValueError(
                f"it would match anything without {'uses' if wordless else 'messages'}"
            )
        return self


class Description(Value):
    """The content of `entry.yml`."""

    schema_version: Literal[1] = Field(alias="schema")
    # What to do.
    title: Sentences
    kind: Cause
    explanation: Sentences
    source: Annotated[str, StringConstraints(pattern=r"^https://\S+$")] | None = None
    affected: str
    signature: SignaturePattern
    packages: tuple[Distribution, ...] = ()
    env: dict[str, str] = Field(default_factory=dict)
    processes: PositiveInt | None = None

    @field_validator("affected")
    @classmethod
    def _is_a_range(cls, text: str) -> str:
        SpecifierSet(text)
        return text


@dataclass(frozen=True)
class Entry:
    name: str
    about: Description
    failing: str
    workaround: str
    # The permalink of its folder, where one is known.
    url: str | None = None

    def affects(self, version: str) -> bool:
        return SpecifierSet(self.about.affected).contains(version, prereleases=True)

    def repro(self, script: str) -> Repro:
        """One of the two scripts, ready to run."""
        return Repro(
            script=script,
            env=self.about.env,
            processes=self.about.processes,
            packages=self.about.packages,
            compiles=compiles(self.failing) or compiles(self.workaround),
        )
