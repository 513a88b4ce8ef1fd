"""Made-up histories whose truth is known. A misreading may cost a verdict, and never turn it."""

from dataclasses import dataclass, replace
from datetime import date

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.search.transcripts import observation
from tests.search.world import attempt, play
from torch_repro.comment.render import render
from torch_repro.model.case import Case
from torch_repro.model.report import Report
from torch_repro.reading.read import read
from torch_repro.search.inquiry import Inquiry

BUILDS = ["2.1.0", "2.2.0", "2.3.0", "2.4.0", "2.5.0"]
DECIDED = {"reproduced", "fixed", "not_reproduced"}
ERROR = "RuntimeError: the stride of the buffer is not known"
# What the subject does on a build. The control is always right. A "lucky" build has the bug, and
# shows it only with the garbage collector off.
STATES = ("right", "bug", "lucky", "other value", "other error")


@dataclass(frozen=True)
class Story:
    states: tuple[str, ...]
    reported: int
    is_error: bool
    compiles: bool
    has_prose: bool = True
    is_swapped: bool = False
    is_inverted: bool = False

    def lines(self, state):
        """Each with its source and what it does."""
        bug = "error" if self.is_error else "9"
        value = {"right": "4", "bug": bug, "other value": "7", "other error": "other"}[state]
        call = "torch.compile(torch.scale)" if self.compiles else "torch.fast_scale"
        pair = [("plain = torch.scale(2)", "plain", "4"), (f"fast = {call}(2)", "fast", value)]
        return pair[::-1] if self.is_swapped else pair

    def case(self):
        code = [
            one for line, name, _ in self.lines("bug") for one in (line, f"print('{name}', {name})")
        ]
        status = "fast == plain" if self.is_inverted else "fast != plain"
        script = "\n".join(["import torch", *code, f"raise SystemExit(int({status}))"])
        printed = "\n".join(f"{name} {value}" for _, name, value in self.lines("bug"))
        what = "crashes" if self.is_error else "gives a wrong result"
        title = f"{'Compiled' if self.compiles else 'Fast'} scale() {what}" * self.has_prose
        quote = f"{'It prints:' * self.has_prose}\n```\n{ERROR if self.is_error else printed}\n```"
        body = f"```python\n{script}\n```\n{quote}\nPyTorch version: {BUILDS[self.reported]}"
        dates = {build: date(2020 + at, 1, 1) for at, build in enumerate(BUILDS)}
        return Case(read(Report(title=title, body=body), gpu=False), dates)

    def attempt(self, probe):
        state = self.states[BUILDS.index(probe.version)]
        state = {"lucky": "bug" if probe.mode == "stressed" else "right"}.get(state, state)
        parts = ["compiles"] * (self.compiles and probe.mode not in ("eager", "bare"))
        state = "right" if probe.mode == "eager" else state
        for line, (_, name, value) in zip((2, 4), self.lines(state), strict=True):
            if value in ("error", "other"):
                error = ERROR if value == "error" else "KeyError: 'no such kernel'"
                return attempt(observation(" & ".join([*parts, f"line {line} raises {error}"])))
            parts.append(f"line {line + 1} prints {name} {value}")
        status = int((state == "right") == self.is_inverted)
        return attempt(observation(" & ".join([*parts, f"exits with {status}"])))

    def finding(self):
        return play(self.case(), self.attempt)[0]


STORIES = st.builds(
    Story,
    st.tuples(*[st.sampled_from(("right", "bug", *STATES))] * len(BUILDS)),
    st.integers(0, len(BUILDS) - 1),
    st.booleans(),
    st.booleans(),
)


@settings(max_examples=150)
@given(STORIES)
def test_a_verdict_is_true_and_agrees_with_the_changes(story):
    finding = story.finding()
    render(finding)
    newest, own = story.states[-1], story.states[story.reported]
    after = [one for one in finding.changes if one.before >= BUILDS[story.reported]]
    if finding.verdict == "fixed":
        assert newest == "right"
        assert finding.changes
    if finding.verdict == "not_reproduced":
        assert own == "right"
    if finding.verdict == "reproduced":
        assert newest != "right"
        # Whatever changed after a failing build has changed back.
        assert len(after) != 1 or own != "bug"


@settings(max_examples=100)
@given(
    STORIES, st.sampled_from([{"has_prose": False}, {"is_swapped": True}, {"is_inverted": True}])
)
def test_another_telling_never_turns_a_verdict(story, change):
    states = list(story.states)
    states[story.reported] = "bug"
    story = replace(story, states=tuple(states))
    verdicts = {one.finding().verdict for one in (story, replace(story, **change))}
    assert len(verdicts & DECIDED) <= 1


@settings(max_examples=40)
@given(STORIES)
def test_a_search_that_is_cut_short_is_never_fixed_without_its_repeats(story):
    inquiry, history = Inquiry(story.case()), {}
    for probe, made in play(story.case(), story.attempt)[1].items():
        history[probe] = made
        finding = inquiry.finding(history)
        render(finding)
        if finding.verdict == "fixed":
            for build in (BUILDS[-1], finding.gone.first_without):
                own = [one for one in history if one.version == build and one.mode != "eager"]
                assert "stressed" in {one.mode for one in own}
                assert len(own) >= 3
