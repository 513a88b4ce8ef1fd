"""The form in which a reading is stored: in case files, and in the digests of comments and sweeps.

These keys and words never change, whatever becomes of the values in `model/`.
"""

from collections.abc import Set
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from torch_repro.model.claim import Claim, GraphBreak, QuietSymptom, QuotedError, Quotes
from torch_repro.model.options import PythonName
from torch_repro.model.reading import Reading, Repro
from torch_repro.util.values import Value

QUIET_WORDS = {
    QuietSymptom.MISSING_ERROR: "lack of an error",
    QuietSymptom.RECOMPILATION: "recompilation",
    QuietSymptom.GRAPHS: "number of graphs",
    QuietSymptom.SPEED: "speed",
    QuietSymptom.MEMORY: "memory use",
    QuietSymptom.LEAK: "growth of memory",
    QuietSymptom.OTHER: "behaviour",
}
# A case file may give these in any letter case.
Keyword = Annotated[str, StringConstraints(to_lower=True, strip_whitespace=True)]
Signal = Annotated[
    Literal["SIGSEGV", "SIGABRT", "SIGFPE", "SIGBUS", "SIGILL"],
    BeforeValidator(lambda name: str(name).upper()),
]
# The keys that release 0.1.0 lacked. They change how an attempt is judged, and not what is run.
LATER_CLAIM_KEYS = {
    "expected_errors", "unlabelled_outputs", "unlabelled_errors", "title",
    "recompile_reasons", "regression",
}  # fmt: skip
# No digest holds these: a report that has not changed must keep the one that it has.
UNHASHED_KEYS = {"eager_counts"}
# Older case files hold these readings of what the reporter wishes for. Nothing is judged by them.
WISH_KEYS = {
    "about_message", "wants_error", "about_signed_zero", "may_illustrate", "passages", "wishes",
}  # fmt: skip
RUN_KEYS = (
    "script", "files", "env", "processes", "packages", "repairs", "url", "uses_cuda", "gpus",
    "moved_to_cpu", "compiles", "exercises", "catches", "said_to_fail", "print_comments",
    "obstacle", "replaceable",
)  # fmt: skip


class StoredError(Value):
    kind: str | None
    message: str
    user_lines: tuple[str, ...] = ()
    causes: tuple["Error", ...] = ()


# A case file may give only one of the two keys. Defaults would leave them out of the digests.
Error = Annotated[
    StoredError,
    BeforeValidator(
        lambda data: {"kind": None, "message": "", **data} if isinstance(data, dict) else data
    ),
]


class StoredClaim(Value):
    errors: tuple[Error, ...] = ()
    crash_signal: Signal | None = None
    hangs: bool = False
    intermittent: bool = False
    warnings: tuple[str, ...] = ()
    graph_break: bool = False
    graph_break_reasons: tuple[str, ...] = ()
    graph_break_lines: tuple[str, ...] = ()
    wrong_result: bool = False
    outputs: tuple[str, ...] = ()
    expected_outputs: tuple[str, ...] = ()
    unobservable: Keyword | None = None
    expected_errors: tuple[Error, ...] = ()
    unlabelled_outputs: tuple[str, ...] = ()
    unlabelled_errors: tuple[Error, ...] = ()
    title: str = ""
    recompile_reasons: tuple[str, ...] = ()
    regression: bool = False
    eager_counts: bool = False

    @model_validator(mode="before")
    @classmethod
    def _without_wishes(cls, data: Any) -> Any:
        is_mapping = isinstance(data, dict)
        return {key: data[key] for key in data if key not in WISH_KEYS} if is_mapping else data

    @classmethod
    def of(cls, claim: Claim) -> Self:
        data = claim.model_dump()
        for group in ("expected", "unlabelled", "graph_break"):
            data |= {f"{group}_{key}": value for key, value in (data.pop(group) or {}).items()}
        words = QUIET_WORDS.get(data.pop("quiet"))
        return cls(**data, graph_break=bool(claim.graph_break), unobservable=words)

    def hashed(self, without: Set[str] = frozenset()) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True, exclude={*UNHASHED_KEYS, *without})

    def claim(self) -> Claim:
        def errors(stored: tuple[StoredError, ...]) -> tuple[QuotedError, ...]:
            return tuple(QuotedError(**one.model_dump()) for one in stored)

        named = (one for one, words in QUIET_WORDS.items() if words == self.unobservable)
        graph_break = GraphBreak(reasons=self.graph_break_reasons, lines=self.graph_break_lines)
        same = {"crash_signal", "hangs", "warnings", "wrong_result", "outputs", "recompile_reasons"}
        same |= {"title", "intermittent", "regression", *UNHASHED_KEYS}
        return Claim(
            **self.model_dump(include=same),
            errors=errors(self.errors),
            graph_break=graph_break if self.graph_break else None,
            quiet=next(named, QuietSymptom.OTHER) if self.unobservable else None,
            expected=Quotes(errors=errors(self.expected_errors), outputs=self.expected_outputs),
            unlabelled=Quotes(
                errors=errors(self.unlabelled_errors), outputs=self.unlabelled_outputs
            ),
        )


class StoredVersions(Value):
    torch: Keyword | None = None
    python: PythonName | None = None
    os: Keyword | None = None
    device: Keyword | None = None
    cuda: str | None = None
    packages: dict[Keyword, str] = Field(default_factory=dict)
    worked_on: str | None = None
    worked_with: dict[Keyword, str] = Field(default_factory=dict)
    blamed: tuple[str, ...] = ()


def stored_repro(repro: Repro, *, defaults: bool = True) -> dict[str, Any]:
    data = repro.model_dump(exclude_defaults=not defaults)
    for group in ("devices", "traits", "role"):
        data |= data.pop(group, {})
    return data


def stored_reading(reading: Reading) -> dict[str, Any]:
    """For `extract --json`."""
    first, *further = (StoredClaim.of(claim).model_dump() for claim in reading.claims)
    return {
        "script": reading.script,
        "repairs": reading.repairs,
        **reading.model_dump(include={"reporter", "unread_gists"}),
        "candidates": list(map(stored_repro, reading.candidates)),
        "claim": first,
        "further_claims": further,
    }


def what_decides_runs(reading: Reading) -> dict[str, Any]:
    """While this stays the same, a sweep keeps a report's attempts, and judges them anew."""
    first, *further = map(StoredClaim.of, reading.claims)
    repros = (stored_repro(repro, defaults=False) for repro in reading.candidates)
    versions = {"torch", "python", "os", "device", "cuda", "packages"}
    data = {
        "candidates": [{key: one[key] for key in RUN_KEYS if key in one} for one in repros],
        "claim": first.hashed(without=LATER_CLAIM_KEYS),
        "reporter": reading.reporter.model_dump(include=versions, exclude_defaults=True),
    }
    more = [claim.hashed() for claim in further]
    return data | ({"further_claims": more} if more else {})
