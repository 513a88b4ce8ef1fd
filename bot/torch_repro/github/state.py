"""Reads the bot's state on an issue from its comment and its reactions."""

from torch_repro.github import markers
from torch_repro.github.commands import is_command
from torch_repro.github.markers import State
from torch_repro.github.own_comments import own
from torch_repro.github.payloads import Comment
from torch_repro.github.thread import Thread


def current_state(thread: Thread, comments: list[Comment]) -> State:
    """The stored state, brought up to date with the commands picked up since.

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
    return state.model_copy(update={"runs": state.runs + len(picked_up), "counted_to": counted_to})
