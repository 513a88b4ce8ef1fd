"""Reads the failures that a sweep saw, from the small file that it writes for this."""

import os
from pathlib import Path

from pydantic import ValidationError

from torch_repro.errors import BadInputError, cause_of
from torch_repro.github.references import parse_reference
from torch_repro.inquiry.earlier_issues import SweptFailure, SweptFailures
from torch_repro.validation import first_problem

FAILURES = "failures.json"


def failures_file(place: Path) -> Path:
    """`place` is a sweep's folder, or any file in it."""
    return (place.parent if place.is_file() else place) / FAILURES


def load_failures(place: Path | None) -> tuple[SweptFailure, ...]:
    if place is None:
        return ()
    path = failures_file(place)
    advice = f"`torch-repro merge {path.parent} --out {path.parent}` writes it for a sweep there"
    try:
        return SweptFailures.model_validate_json(path.read_bytes()).failures
    except OSError as error:
        raise BadInputError(f"cannot read {path}: {cause_of(error)}", advice) from error
    except ValidationError as error:
        raise BadInputError(f"{path} is damaged: {first_problem(error)}", advice) from error


def lasting_source(source: str) -> str:
    """A name for a report that is the same from any folder."""
    is_issue = parse_reference(source) and not os.path.exists(source.rpartition("#")[0])
    return source if is_issue else os.path.abspath(source)
