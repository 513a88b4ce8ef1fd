"""Finds and writes the bot's own comments: at most one of each kind, whatever fails or races."""

import time
from pathlib import Path

from torch_repro.comment.templates import fill
from torch_repro.github import markers
from torch_repro.github.client import GitHubError
from torch_repro.github.markers import State
from torch_repro.github.payloads import Comment
from torch_repro.github.thread import Thread
from torch_repro.util.errors import BadInputError

# A result took minutes to make, so it is worth two more of waiting.
WAITS = (1, 3, 10, 30, 75)


def own(thread: Thread, comments: list[Comment], kind: str) -> list[Comment]:
    """Anyone can type a marker, and all workflows share one author, so both must match."""
    return [c for c in comments if markers.is_marked(c.body, kind) and c.is_by(thread.login)]


def put(thread: Thread, kind: str, body: str) -> str | None:
    """Makes `body` the bot's one comment of this kind, and gives its URL."""
    gone: set[int] = set()
    # When an answer is lost, only the thread can tell whether the write was. So each try reads it.
    for seconds in WAITS:
        try:
            return _put(thread, kind, body, gone)
        except GitHubError as error:
            is_deleted = error.status == 404 and gone
            if not (is_deleted or error.status is None or error.status >= 500):
                raise
        time.sleep(seconds)
    return _put(thread, kind, body, gone)


def _put(thread: Thread, kind: str, body: str, gone: set[int]) -> str | None:
    def listed() -> list[Comment]:
        """A list can lag behind a write, and behind a deletion."""
        return [one for one in own(thread, thread.comments(), kind) if one.id not in gone]

    if not (found := listed()):
        if (posted := thread.post(body)) is None:
            return None
        if posted.user and not posted.is_by(thread.login):
            raise BadInputError(
                f"the token writes as {posted.user.login}, so the bot would not find its comment "
                f"again: set `github.bot_login: {posted.user.login}` in the config"
            )
        found = listed() or [posted]
    oldest, *duplicates = found
    try:
        if oldest.body != body:
            thread.edit(oldest.id, body)
    except GitHubError as error:
        gone.update([oldest.id] * (error.status == 404))
        raise
    for duplicate in duplicates:
        thread.delete(duplicate.id)
    return oldest.html_url


def reply_to_mistake(
    thread: Thread, command: Comment, mistake: str, templates: Path | None
) -> None:
    reply(thread, command, "mistake", templates, mistake=mistake)
    thread.react(command.id, "confused")


def reply(
    thread: Thread, to: Comment | str, name: str, templates: Path | None, **context: object
) -> None:
    """Answers with the template `reply-<name>`. All commands that give one word share a reply."""
    kind = markers.reply_to(to if isinstance(to, str) else to.id)
    put(thread, kind, markers.mark(fill(f"reply-{name}", templates, **context), kind))


def current_state(thread: Thread, comments: list[Comment]) -> State:
    """Returns the stored state, brought up to date with the commands picked up since.

    A run that fails or changes nothing writes no state; the bot's eyes on the command record it.
    """
    results = own(thread, comments, markers.RESULT)
    state = markers.state_of(results[0].body) if results else State()
    picked_up = [
        comment
        for comment in comments
        if comment.id > state.counted_to and comment.reactions and comment.reactions.eyes
        if thread.has_reacted(comment.id, "eyes")
    ]
    counted = sum(not (one.user and thread.is_maintainer(one.user.login)) for one in picked_up)
    counted_to = max((one.id for one in picked_up), default=state.counted_to)
    return state.but(runs=state.runs + counted, counted_to=counted_to)
