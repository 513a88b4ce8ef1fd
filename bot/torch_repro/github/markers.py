"""The hidden last line of the bot's comments, with the state and the fingerprint that it stores."""

import re
from collections.abc import Collection, Set
from operator import not_
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, StringConstraints, ValidationError

from torch_repro.model.finding import BuildLabel, Verdict
from torch_repro.model.reading import Reading
from torch_repro.reading.stored import StoredClaim, stored_repro
from torch_repro.util.values import Value, digest

RESULT = "result"
# Far more than one issue is given, and few enough to fit beside the longest comment.
MOST_APPLIED, MOST_BLOCKS, MOST_TESTS = 50, 100, 150
Hash = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{8}$")]
_MARKER = re.compile(r"<!-- torch-repro:(?P<kind>[\w-]+) (?:(?P<state>.*) )?-->")


class State(Value):
    """What the bot remembers about an issue."""

    # A later release may add keys without raising `v`.
    model_config = ConfigDict(extra="ignore")

    v: Literal[1] = 1
    verdict: Verdict | None = None
    # The fingerprint of the script and claim that were last run.
    report: str = Field(default="", pattern=r"^[0-9a-f]{0,64}$")
    # The runs so far, with the commands up to the comment whose id is `counted_to`.
    runs: int = Field(default=0, ge=0)
    counted_to: int = 0
    # Hashes of the suggested labels that were applied, so that one taken off stays off.
    applied: tuple[Hash, ...] = Field(default=(), max_length=MOST_APPLIED, exclude_if=not_)
    # The id of the comment that holds the standing script, or 0 for the issue.
    script: int = Field(default=0, exclude_if=not_)
    # Hashes of the code, the logs and the gists that the answer rests on.
    blocks: tuple[Hash, ...] = Field(default=(), max_length=MOST_BLOCKS, exclude_if=not_)
    # The answer asks for a script.
    asks: bool = Field(default=False, exclude_if=not_)
    # The newest build that showed the failure.
    failed_on: BuildLabel | None = Field(default=None, exclude_if=not_)
    # The verdict of an answer that was taken out.
    earlier: Verdict | None = Field(default=None, exclude_if=not_)
    # In the issue about a suite: the tests that must pass, and the build that was asked for.
    tests: tuple[Hash, ...] = Field(default=(), max_length=MOST_TESTS, exclude_if=not_)
    about: str = Field(default="", exclude_if=not_)

    def with_blocks(self, blocks: Collection[str]) -> "State":
        return self.but(blocks=(*sorted(blocks)[:MOST_BLOCKS],))


def reply_to(key: int | str) -> str:
    """Names the kind of the one reply that a command may get, or that many commands share."""
    return f"reply-{key}"


def suite(key: str) -> str:
    """Names the kind of the issue that the bot keeps about a test suite."""
    return f"suite-{key}"


def mark(text: str, kind: str, state: State | None = None) -> str:
    stored = f"{state.model_dump_json()} " if state else ""
    return f"{text.rstrip()}\n\n<!-- torch-repro:{kind} {stored}-->"


def _split(body: str) -> tuple[str, re.Match[str] | None]:
    text, _, last = body.replace("\r\n", "\n").rstrip().rpartition("\n")
    return text.rstrip(), _MARKER.fullmatch(last)


def is_marked(body: str, kind: str | None = None) -> bool:
    marker = _split(body)[1]
    return marker is not None and kind in (None, marker["kind"])


def kind_of(body: str) -> str:
    marker = _split(body)[1]
    return marker["kind"] if marker else ""


def text_of(body: str) -> str:
    return _split(body)[0]


def state_of(body: str) -> State:
    """A damaged state, or one of an unknown version, counts as none."""
    marker = _split(body)[1]
    try:
        return State.model_validate_json((marker and marker["state"]) or "{}")
    except ValidationError:
        return State()


def fingerprint(
    reading: Reading, package: str | None = None, without: Set[str] = frozenset()
) -> str:
    """Hashes the scripts, the claims and the reported version, and no other prose."""
    keys = ("script", "files", "env", "processes", "said_to_fail")
    scripts = [{key: stored_repro(repro)[key] for key in keys} for repro in reading.candidates]
    claims = [StoredClaim.of(claim).hashed(without) for claim in reading.claims]
    facts = [scripts, claims[0], reading.reporter.torch, *claims[1:]]
    if package and (version := reading.reporter.packages.get(package)):
        facts.append(version)
    return digest(facts)[:16]
