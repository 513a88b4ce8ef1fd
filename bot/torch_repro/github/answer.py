"""The result comment: its standing answer, the side runs below it, and taking an answer out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from torch_repro.comment.templates import fill
from torch_repro.github import markers
from torch_repro.github.blocks import hashes_of
from torch_repro.github.client import GitHubError
from torch_repro.github.markers import State
from torch_repro.github.own_comments import own, put
from torch_repro.github.payloads import Comment, Issue
from torch_repro.github.thread import Thread
from torch_repro.model.config import Config
from torch_repro.model.finding import Verdict
from torch_repro.util.errors import ReproError

SIDE_RUNS = (
    "\n\n<!-- torch-repro:side-runs -->\n\n**Other runs**, which do not change the answer:\n\n"
)
MOST_SIDE_RUNS = 8
LONGEST_COMMENT = 65_536


class LabelError(ReproError):
    """The comment is up, but a label is not as it should be."""


@dataclass(frozen=True)
class Answer:
    text: str = ""
    # A line each, oldest first. They hold nothing of a script or of its output.
    side_runs: tuple[str, ...] = ()

    @classmethod
    def among(cls, thread: Thread, comments: list[Comment]) -> "Answer":
        results = own(thread, comments, markers.RESULT)
        text, _, lines = markers.text_of(results[0].body if results else "").partition(SIDE_RUNS)
        return cls(text, tuple(filter(None, lines.split("\n"))))

    def put(self, thread: Thread, state: State) -> str | None:
        """Gives the comment's URL."""
        lines = self.side_runs[-MOST_SIDE_RUNS:]
        text = self.text.rstrip() + (SIDE_RUNS + "\n".join(lines) if lines else "")
        body = markers.mark(text, markers.RESULT, state)
        if len(body) > LONGEST_COMMENT and lines:
            return replace(self, side_runs=lines[1:]).put(thread, state)
        return put(thread, markers.RESULT, body)


def standing_blocks(issue: Issue, comments: Sequence[Comment], script: int) -> set[str]:
    """Those that the author has in the thread now, and those of the comment with the script."""
    posts = (one.body for one in comments if one.id == script or issue.is_authors(one))
    return hashes_of((issue.body, *posts))


def withdraw(
    thread: Thread, config: Config, old_text: str = "", *, is_outdated: bool = False
) -> bool:
    """Takes the answer out if code or a log that it shows has left the thread. Tells if it did.

    `old_text` is what an event has edited or deleted. Only it tells for a state without blocks.
    """
    comments = thread.comments()
    results = own(thread, comments, markers.RESULT)
    if not results:
        return False
    answer, state = Answer.among(thread, comments), markers.state_of(results[0].body)
    if state.blocks:
        gone = {*state.blocks} - standing_blocks(thread.issue(), comments, state.script)
    else:
        others = (one.body for one in comments if not markers.is_marked(one.body))
        gone = hashes_of([old_text], quoted_in=answer.text) - hashes_of(
            (thread.issue().body, *others)
        )
    if not (gone or (is_outdated and state.verdict)):
        return False
    emptied = state.but(verdict=None, earlier=state.verdict, report="", blocks=(), asks=False)
    text = fill("no-answer", config.templates, is_outdated=True)
    replace(answer, text=text).put(thread, emptied.but(failed_on=None))
    delete_news(thread, comments)
    relabel(thread, config.github.labels, None)
    return True


def delete_news(thread: Thread, comments: list[Comment], but: str = "") -> None:
    """A reply that gives a verdict which no longer stands would mislead."""
    for comment in comments:
        kind = markers.kind_of(comment.body)
        if kind.startswith("news-") and kind != but and comment.is_by(thread.login):
            thread.delete(comment.id)


def relabel(thread: Thread, labels: dict[Verdict, str], verdict: Verdict | None) -> None:
    if not labels:
        return
    wanted = labels.get(verdict) if verdict else None
    try:
        issue = thread.issue()
        # First, since no label is better than a wrong one.
        for stale in filter(issue.has_label, sorted(set(labels.values()) - {wanted})):
            thread.remove_label(stale)
        if wanted and not issue.has_label(wanted):
            thread.add_label(wanted)
    except GitHubError as error:
        raise LabelError(str(error)) from error
