"""Reports with known answers, altered at random. An alteration may cost the answer, and no more."""

from dataclasses import dataclass, replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.reading.reports import fence
from torch_repro.model.report import Report

pytestmark = pytest.mark.sandbox

ERROR = "RuntimeError: the frobnicator expected a contiguous tensor"
LIFE = {
    "reproduced": "'2.0.0'",
    "fixed": "'2.3.0', '2.4.0'",
    "not_reproduced": "'9.0.0'",
}
LABELS = [
    ("Actual:", "Expected:"),
    ("I get", "but it should be"),
    ("### Observed behavior", "### Expected behavior"),
    ("Output:", "Output:"),
    ("", ""),
    ("Résultat obtenu :", "Résultat attendu :"),
    ("实际结果", "期望结果"),
    ("Tatsächlicher Output:", "Erwarteter Output:"),
]


@dataclass(frozen=True)
class Known:
    verdict: str
    title: str
    code: str
    observed: str
    expected: str
    labels: tuple[str, str] = LABELS[0]
    expected_first: bool = False
    before: str = ""
    after: str = ""

    def report(self):
        quotes = zip(self.labels, (self.observed, self.expected), strict=True)
        parts = [f"{label}\n\n{fence(text, '')}" for label, text in quotes]
        parts = parts[::-1] if self.expected_first else parts
        script = fence(f"import torch\n{self.code}")
        body = [self.before, script, *parts, self.after, "### Versions\n\nPyTorch version: 2.3.0"]
        return Report(title=self.title, body="\n\n".join(body))


def raising(verdict):
    return Known(
        verdict, "bug() raises", f"torch.bug({LIFE[verdict]})\nprint('n', 1)", ERROR, "n 1"
    )


def miscounting(verdict):
    code = f"print('total', 4 + torch.is_between({LIFE[verdict]}))"
    return Known(verdict, "The total is wrong", code, "total 5", "total 4")


def misworded(verdict):
    wanted = "ValueError: pass a contiguous tensor, or call contiguous() first"
    files = f"torch.bug({LIFE[verdict]})\nraise ValueError({wanted[12:]!r})"
    return Known(verdict, "A confusing error message", files, ERROR, wanted)


KNOWN = [kind(verdict) for kind in (raising, miscounting, misworded) for verdict in LIFE]


def with_placeholder(known):
    form = (
        f"### Error logs\n\n{fence('# Paste your logs here', 'shell')}\n### More\n\n_No response_"
    )
    return replace(known, after=f"{known.after}\n\n{form}")


def with_passing_transcript(known):
    transcript = fence(f"$ python bug.py\nPyTorch version: 2.1.0\n{known.expected}", "")
    return replace(known, before=f"On the older release it works:\n\n{transcript}")


def with_second_bug(known):
    script = fence("import torch\nprint(torch.ones(2)[7])")
    error = fence("IndexError: list index out of range", "")
    second = f"A second problem is that this fails:\n\n{script}\n{error}"
    return replace(known, verdict="reproduced", after=f"{known.after}\n\n{second}")


def with_earlier_error(known):
    """The reporter's build now stops before the accused line, so only a later one can show it."""
    code = f"torch.ones(1 if torch.is_between('2.4.0') else 0).item()\n{known.code}"
    verdict = known.verdict if known.verdict == "reproduced" else "inconclusive"
    return replace(known, verdict=verdict, code=code)


ALTERATIONS = (with_earlier_error, with_placeholder, with_passing_transcript, with_second_bug)


def test_with_readable_labels_each_is_decided_in_either_order(finding_of):
    for known in KNOWN:
        for labels in (LABELS[0], LABELS[2]):
            for expected_first in (False, True):
                altered = replace(known, labels=labels, expected_first=expected_first)
                assert finding_of(with_placeholder(altered).report()).verdict == known.verdict, (
                    altered
                )


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    known=st.sampled_from(KNOWN),
    labels=st.sampled_from(LABELS),
    expected_first=st.booleans(),
    alterations=st.sets(st.sampled_from(ALTERATIONS)),
)
def test_no_alteration_gives_a_false_verdict(
    finding_of, known, labels, expected_first, alterations
):
    known = replace(known, labels=labels, expected_first=expected_first)
    for alter in (one for one in ALTERATIONS if one in alterations):
        known = alter(known)
    assert finding_of(known.report()).verdict in (known.verdict, "inconclusive"), (
        known.report().body
    )
