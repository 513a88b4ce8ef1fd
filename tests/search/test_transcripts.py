"""Searches and verdicts, from files that a person can read. `transcripts.py` gives their form.

After a change on purpose, `REWRITE_TRANSCRIPTS=1 pytest tests/search` writes the whole searches
anew for review. It never changes a verdict.
"""

import os
from pathlib import Path

import pytest

from tests.search.transcripts import Transcript, cases_in
from tests.search.world import play
from torch_repro.comment.render import render
from torch_repro.runner.probes import describe
from torch_repro.search.inquiry import Inquiry

HERE = Path(__file__).parent
VERDICTS = {
    name: case for path in sorted(HERE.glob("verdicts/*")) for name, case in cases_in(path).items()
}


def search(transcript):
    inquiry, history = Inquiry(transcript.case()), {}
    while step := inquiry.next_step(history):
        yield step.purpose
        for probe in step.probes:
            history[probe] = transcript.attempt(probe)
            yield f"    {describe(probe)}: {transcript.does(probe)}"
    yield "-- comment --"
    yield render(inquiry.finding(history)).split("<details>")[0].strip()


@pytest.mark.parametrize("path", sorted(HERE.glob("searches/*")), ids=lambda path: path.stem)
def test_a_search_goes_as_its_transcript_says(path):
    given, _, expected = path.read_text().partition("-- transcript --\n")
    made = "\n".join(search(Transcript(given))) + "\n"
    if os.environ.get("REWRITE_TRANSCRIPTS"):
        path.write_text(f"{given}-- transcript --\n{made}")
        expected = made
    assert made == expected


@pytest.mark.parametrize("transcript", VERDICTS.values(), ids=VERDICTS)
def test_a_report_gets_its_verdict(transcript):
    finding, _ = play(transcript.case(), transcript.attempt)
    comment, sections = render(finding), transcript.sections
    assert finding.verdict == sections["verdict"].strip()
    assert [one for one in sections.get("says", "").split("\n") if one not in comment] == []
    assert [one for one in sections.get("never", "").split("\n") if one and one in comment] == []
