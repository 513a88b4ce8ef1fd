"""The request: what `plan` hands to the step that has no token."""

import hashlib
import json
from typing import Literal

from pydantic import Field

from torch_repro.options import Options
from torch_repro.reading.model import Reading
from torch_repro.report import Report
from torch_repro.values import Value


class Request(Value):
    schema_version: Literal[1] = Field(default=1, alias="schema")
    report: Report
    options: Options
    fingerprint: str = Field(pattern=r"^[0-9a-f]{16}$")
    # A GPU may be used, and the script asks for one.
    wants_gpu: bool = False


class Mistake(Value):
    """In place of a Finding: the request asks for what does not exist, such as torch 9.9."""

    message: str


def fingerprint(reading: Reading, package: str | None = None) -> str:
    """Changes with the scripts, the claim or the reported version, and not with other prose."""
    scripts = [
        repro.model_dump(include={"script", "files", "env", "processes", "said_to_fail"})
        for repro in reading.candidates
    ]
    claims = [claim.model_dump(exclude_defaults=True) for claim in reading.claims]
    facts = [scripts, claims[0], reading.reporter.torch, *claims[1:]]
    if package and (version := reading.reporter.packages.get(package)):
        facts.append(version)
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]
