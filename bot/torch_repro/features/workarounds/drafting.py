"""Drafts the files of a new catalogue entry from a Finding."""

import re

import yaml
from packaging.version import Version
from pydantic import ValidationError

from torch_repro.checks.parts import Part
from torch_repro.features.workarounds.catalogue import DESCRIPTION, FAILING, WORKAROUND, Description
from torch_repro.features.workarounds.matching import NOT_CLOSE, part_of
from torch_repro.model.axis import line_of
from torch_repro.model.finding import Finding, Run
from torch_repro.source.messages import unwrapped
from torch_repro.source.syntax import syntax_problem
from torch_repro.source.traits import hides_errors
from torch_repro.util.errors import BadInputError
from torch_repro.util.values import first_problem

# Numbers, paths, and what stands in brackets differ from one report to the next.
VARYING = re.compile(r"\S*[\d/…]\S*|[(\[{][^)\]}]*[)\]}]|please report a bug to PyTorch")
ISSUE = re.compile(r"([\w.-]+/[\w.-]+)#(\d+)")


def draft(
    finding: Finding, workaround: str | None, given: dict[str, str | None], uses: list[str]
) -> dict[str, str]:
    """Returns the files by name. `given` holds keys of `entry.yml` that replace derived ones."""
    failing = [run for run in finding.runs if run.outcome == "same_failure"]
    if not (failing and finding.script):
        raise BadInputError(f"the Finding shows no failure: its verdict is {finding.verdict}")
    if finding.files:
        raise BadInputError(f"an entry is one script, and this one imports {min(finding.files)}")
    own = (one for one in finding.workarounds if one.origin in {"ladder", "reply"})
    found = next((one for one in own if one.verified and one.script), None)
    if workaround is None and found is None:
        raise BadInputError("the Finding has no verified workaround script: give --workaround")
    if workaround is not None and (problem := syntax_problem(workaround)):
        raise BadInputError(f"--workaround: {problem}")
    script = workaround or (found and found.script) or ""
    if hides_errors(script):
        raise BadInputError("suppress_errors hides a failure, and is no workaround")

    issue = ISSUE.fullmatch(finding.source)
    data = {
        "schema": 1,
        "title": found.title if found and workaround is None else None,
        "kind": "bug",
        "source": issue and f"https://github.com/{issue[1]}/issues/{issue[2]}",
        "affected": _affected(finding, failing),
        "signature": _signature([part_of(run, finding) for run in failing], uses),
        "packages": finding.packages,
        "env": finding.env,
        "processes": finding.processes,
    } | {key: value for key, value in given.items() if value}
    try:
        about = Description.model_validate({key: value for key, value in data.items() if value})
    except ValidationError as error:
        raise BadInputError(f"the entry's {first_problem(error)}") from error
    stored = about.model_dump(mode="json", exclude_defaults=True)
    text = yaml.safe_dump(stored, sort_keys=False, allow_unicode=True, width=98)
    return {DESCRIPTION: text, FAILING: finding.script, WORKAROUND: script}


def _affected(finding: Finding, failing: list[Run]) -> str:
    """Spans from the oldest failing build's line to the build where the failure went away."""
    major, minor = line_of(failing[0].torch)
    first = finding.introduced.first_bad if finding.introduced else f"{major}.{minor}"
    if Version(first) > Version(failing[0].torch):
        first = failing[0].torch
    return f">={first},<{finding.gone.first_without}" if finding.gone else f">={first}"


def _signature(seen: list[Part], uses: list[str]) -> dict[str, object]:
    symptoms = ["wrong_output" if one.text.startswith(NOT_CLOSE) else one.symptom
                for one in seen]  # fmt: skip
    worded = not {"wrong_output", "crash", "hang"} & set(symptoms)
    phrases = (_longest_constant_part(one.text) for one in seen if worded)
    return {
        "symptoms": list(dict.fromkeys(symptoms)),
        "messages": list(dict.fromkeys(filter(None, phrases))),
        "uses": uses,
    }


def _longest_constant_part(message: str) -> str:
    """Returns the longest part of the message without anything that varies."""
    pieces = VARYING.split(unwrapped(message)[0])
    return max((piece.strip(" .,:;") for piece in pieces), key=len)
