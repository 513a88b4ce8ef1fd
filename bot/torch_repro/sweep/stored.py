"""The form in which a sweep's database holds records, probes and attempts.

Keys are only ever added, each with a default, whatever becomes of the values in `model/`.
"""

import json
from dataclasses import asdict
from datetime import date
from typing import Any, Literal

from pydantic import BaseModel, Field, TypeAdapter, field_validator

from torch_repro.model.attempt import Attempt
from torch_repro.model.case import Probe
from torch_repro.model.finding import Finding, TorchVersion
from torch_repro.model.report import parse_reference
from torch_repro.util.values import Value

# They stand in every key. A later one counts only where it is set, so stored keys stay valid.
FIRST_KEYS = {"candidate", "version", "repeat", "mode", "python"}
STORED_MODES = {"filled": "twin"}

FINDINGS = "findings.json"
State = Literal["open", "closed"]


class Record(Value):
    """One row of the table `reports`."""

    key: str
    title: str = ""
    url: str | None = None
    state: State = "open"
    created: date | None = None
    # None in the records of release 0.1.0.
    labels: tuple[str, ...] | None = None

    # Digests: of all that the Finding was made from, and of just what decides its runs.
    given: str = ""
    inputs: str = ""
    # A digest of its absolute path or its issue. Empty in the records of earlier releases.
    origin: str = ""
    # For posting: the digest of the body, and the fingerprint for the comment's state.
    body: str = ""
    fingerprint: str = ""

    # While a report is run again, its last Finding stands.
    finding: Finding | None = None
    finished: bool = False
    # What kept the bot from a Finding.
    error: str | None = None
    # The builds that stood for the reporter's own, and the newest ones when it last finished.
    home: tuple[TorchVersion, ...] = ()
    # A library's builds stand here as "name version".
    checked: tuple[str, ...] = ()
    # It reproduced, and no later build has settled otherwise.
    watched: bool = False
    # A recheck changed the verdict, which subscribers should hear of.
    news: bool = False

    def is_same_report(self, other: "Record") -> bool:
        """Compares two records with one key. Only an issue's key names one report everywhere."""
        if parse_reference(self.key) or (self.url and self.url == other.url):
            return True
        if self.origin and self.origin == other.origin:
            return True
        if self.body and other.body:
            return (self.title, self.body) == (other.title, other.body)
        return not (self.origin and other.origin)


class StoredProbe(BaseModel):
    candidate: int
    version: str
    repeat: int = 0
    mode: str = "as_written"
    python: str | None = None
    others: tuple[tuple[str, str], ...] = ()
    against: str | None = None
    dependencies: tuple[tuple[str, str], ...] = ()


class StoredObservation(BaseModel):
    exit_code: int | None = None
    signal: str | None = None
    limit: str | None = None
    stdout: str = ""
    stderr: str = ""
    # The errors and the measurements are as the harness writes them.
    uncaught: dict[str, Any] | None = None
    caught: list[dict[str, Any]] = Field(default_factory=list)
    measured: dict[str, Any] | None = None
    float64: dict[str, Any] | None = None
    prints: tuple[tuple[int, str], ...] = ()
    graph_breaks: tuple[str, ...] = ()
    imported_dynamo: bool = False
    compiled_cpp: bool = False
    seconds: float = 0
    reached: tuple[int, ...] | None = None
    replaced: tuple[str, ...] = ()
    stalled_seconds: float | None = None
    # Where this was not stored, an import of Dynamo is all that tells.
    compiled: bool = Field(default_factory=lambda stored: stored["imported_dynamo"])
    failed_imports: tuple[str, ...] = ()

    @field_validator("measured")
    @classmethod
    def _without_count_of_graphs(cls, measured: dict[str, Any] | None) -> dict[str, Any] | None:
        return measured and {key: value for key, value in measured.items() if key != "graphs"}


class StoredAttempt(BaseModel):
    python: str | None = None
    observation: StoredObservation | None = None
    # As in a Finding.
    obstacle: dict[str, str] | None = None
    commit: str | None = None
    added_packages: tuple[str, ...] = ()
    libraries: dict[str, str] = Field(default_factory=dict)
    installed: dict[str, str] = Field(default_factory=dict)
    gpu: str | None = None
    cuda_variant: str | None = None


PROBE = TypeAdapter(Probe)


def probe_text(probe: Probe) -> str:
    stored = StoredProbe(**asdict(probe) | {"mode": STORED_MODES.get(probe.mode, probe.mode)})
    return json.dumps(
        stored.model_dump(include=FIRST_KEYS) | stored.model_dump(exclude_defaults=True)
    )


def probe_in(text: str) -> Probe:
    stored = StoredProbe.model_validate_json(text)
    mode = next((mode for mode, name in STORED_MODES.items() if name == stored.mode), stored.mode)
    return PROBE.validate_python(stored.model_dump() | {"mode": mode})


def attempt_text(attempt: Attempt) -> str:
    return StoredAttempt(**attempt.model_dump()).model_dump_json()


def attempt_in(text: str) -> Attempt:
    return Attempt(**StoredAttempt.model_validate_json(text).model_dump())
