"""The form in which a sweep's database holds probes and attempts.

Keys are only ever added, each with a default, whatever becomes of the values in `model/`.
"""

import json
from dataclasses import asdict
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter

from torch_repro.model.attempt import Attempt
from torch_repro.model.case import Probe

# They stand in every key. A later one counts only where it is set, so stored keys stay valid.
FIRST_KEYS = {"candidate", "version", "repeat", "mode", "python"}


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
    stored = StoredProbe(**asdict(probe))
    return json.dumps(
        stored.model_dump(include=FIRST_KEYS) | stored.model_dump(exclude_defaults=True)
    )


def probe_in(text: str) -> Probe:
    return PROBE.validate_python(StoredProbe.model_validate_json(text).model_dump())


def attempt_text(attempt: Attempt) -> str:
    return StoredAttempt(**attempt.model_dump()).model_dump_json()


def attempt_in(text: str) -> Attempt:
    return Attempt(**StoredAttempt.model_validate_json(text).model_dump())
