"""Finds and writes the bot's own comments: at most one of each kind, whatever fails or races."""

from contextlib import suppress
from pathlib import Path

from torch_repro.comment.templates import fill
from torch_repro.github import markers
from torch_repro.github.client import GitHubError
from torch_repro.github.commands import is_command
from torch_repro.github.markers import State
from torch_repro.github.payloads import Comment
from torch_repro.github.thread import Thread
from torch_repro.util.errors import BadInputError


def own(thread: Thread, comments: list[Comment], kind: str) -> list[Comment]:
    """Anyone can type a marker, and all workflows share one author, so both must match."""
    return [c for c in comments if markers.is_marked(c.body, kind) and c.is_by(thread.login)]


def put(thread: Thread, kind: str, body: str) -> str | None:
    """Makes `body` the bot's one comment of this kind, and gives its URL."""
    found = own(thread, thread.comments(), kind) or _create(thread, kind, body)
    if not found:
        return None
    oldest, *duplicates = found
    if oldest.body != body:
        thread.edit(oldest.id, body)
    for duplicate in duplicates:
        # The other side of the race may have deleted it first; if not, the next run will.
        with suppress(GitHubError):
            thread.delete(duplicate.id)
    return oldest.html_url


def _create(thread: Thread, kind: str, body: str) -> list[Comment]:
    try:
        posted = thread.post(body)
    except GitHubError as error:
        if error.status is not None and error.status < 500:
            raise
        # The answer was lost, so only the thread can tell whether the comment was.
        if found := own(thread, thread.comments(), kind):
            return found
        posted = thread.post(body)
    if posted is None:
        return []
    if posted.user and not posted.is_by(thread.login):
        raise BadInputError(
            f"the token writes as {posted.user.login}, so the bot would not find its comment "
            f"again: set `github.bot_login: {posted.user.login}` in the config"
        )
    # A list can lag behind a write.
    return own(thread, thread.comments(), kind) or [posted]


def reply_to_mistake(
    thread: Thread, command: Comment, mistake: str, templates: Path | None
) -> None:
    reply(thread, command, "mistake", templates, mistake=mistake)
    thread.react(command.id, "confused")


def reply(
    thread: Thread, command: Comment, name: str, templates: Path | None, **context: object
) -> None:
    """Answers a command with the template `reply-<name>`."""
    kind = markers.reply_to(command.id)
    put(thread, kind, markers.mark(fill(f"reply-{name}", templates, **context), kind))


def current_state(thread: Thread, comments: list[Comment]) -> State:
    """Returns the stored state, brought up to date with the commands picked up since.

    A run that fails or changes nothing writes no state; the bot's eyes on the command record it.
    """
    results = own(thread, comments, markers.RESULT)
    state = markers.state_of(results[0].body) if results else State()
    picked_up = [
        comment.id
        for comment in comments
        if comment.id > state.counted_to and comment.reactions and comment.reactions.eyes
        if is_command(comment.body) and thread.has_reacted(comment.id, "eyes")
    ]
    counted_to = max(picked_up, default=state.counted_to)
    return state.but(runs=state.runs + len(picked_up), counted_to=counted_to)
