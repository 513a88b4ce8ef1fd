"""Whole searches, from a report's text to its comment, as files that a person can read.

Each file gives a report, what each build does with it, and the transcript. After a change on
purpose, `REWRITE_TRANSCRIPTS=1 pytest tests/search` writes the transcripts anew for review.
"""

import os
import re
from datetime import date
from pathlib import Path

import pytest

from tests.search.world import attempt, raising
from torch_repro.comment.render import render
from torch_repro.model.attempt import Observation
from torch_repro.model.case import Case
from torch_repro.model.report import Report
from torch_repro.reading.read import read
from torch_repro.runner.probes import describe
from torch_repro.search.inquiry import Inquiry


def observation(does):
    if found := re.fullmatch(r"line (\d+) raises (\w+): (.*)", does):
        return raising(found[2], found[3], line=int(found[1]))
    if found := re.fullmatch(r"line (\d+) prints (.*)", does):
        text = found[2] + "\n"
        return Observation(exit_code=0, stdout=text, prints=((int(found[1]), text),))
    return {"passes": Observation(exit_code=0), "has no wheel": None}[does]


def transcript(report, builds):
    """A build's line may give several behaviours, which its attempts show in turn."""
    does = {}
    for line in builds.strip().splitlines():
        versions, behaviours = line.split(": ", 1)
        does |= dict.fromkeys(versions.split(), behaviours.split(" | "))
    title, body = report.split("\n", 1)
    dates = {version: date(2020 + at, 1, 1) for at, version in enumerate(does)}
    inquiry, history = Inquiry(Case(read(Report(title=title, body=body), gpu=False), dates)), {}
    while step := inquiry.next_step(history):
        yield step.purpose
        for probe in step.probes:
            did = does[probe.version][probe.repeat % len(does[probe.version])]
            history[probe] = attempt(observation(did))
            yield f"    {describe(probe)}: {did}"
    yield "-- comment --"
    yield render(inquiry.finding(history)).split("<details>")[0].strip()


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parent / "transcripts").iterdir()), ids=lambda path: path.stem
)
def test_a_search_goes_as_its_transcript_says(path):
    given, _, expected = path.read_text().partition("-- transcript --\n")
    made = "\n".join(transcript(*given.split("-- builds --\n"))) + "\n"
    if os.environ.get("REWRITE_TRANSCRIPTS"):
        path.write_text(f"{given}-- transcript --\n{made}")
        expected = made
    assert made == expected
