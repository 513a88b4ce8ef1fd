"""Decides whether an event starts a run, and makes the request for it."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from torch_repro.github.answer import withdraw
from torch_repro.github.blocks import hashes_of
from torch_repro.github.client import GitHubError
from torch_repro.github.commands import Command, Help, MistakeError, code_in, parse_command
from torch_repro.github.events import Skip, Trigger
from torch_repro.github.gists import with_gists
from torch_repro.github.markers import State, fingerprint
from torch_repro.github.own_comments import current_state, reply, reply_to_mistake
from torch_repro.github.patches import fetch_pull, pull_reference
from torch_repro.github.payloads import Comment, Issue, report_of
from torch_repro.github.runner import Request, Role
from torch_repro.github.standing import asks_for_script, why_unwelcome
from torch_repro.github.thread import ROLES, Thread
from torch_repro.model.config import Config, Who
from torch_repro.model.patch import Patch
from torch_repro.model.reading import Reading
from torch_repro.model.report import Report
from torch_repro.reading.read import read
from torch_repro.reading.scripts.packages import allowed_packages
from torch_repro.reading.stored import LATER_CLAIM_KEYS
from torch_repro.util.errors import BadInputError


@dataclass(frozen=True)
class Refusal(Skip):
    """The issue gets one reply of this kind, however often someone asks."""

    kind: str


def report_fingerprint(report: Report, config: Config) -> str:
    return fingerprint(_read(report, config), config.package)


def _read(report: Report, config: Config, code: str | None = None) -> Reading:
    return read(report, gpu=True, code=code, extra_packages=allowed_packages(config))


def plan(trigger: Trigger, thread: Thread, config: Config) -> Request | Skip:
    """Decides on a run. It answers a command that starts none, and marks one that does."""
    command = trigger.command
    # No setting and no lock keeps code in the comment that its author has taken back.
    if trigger.kind in ("edited", "withdrawal"):
        is_taken_out = withdraw(thread, config, trigger.old_text)
        if trigger.kind == "withdrawal":
            return Skip("the answer was taken out" if is_taken_out else "the answer still stands")
    # A run that was started by hand is still worth its job summary.
    if trigger.kind != "dispatch" and (reason := why_unwritable(thread)):
        return Skip(reason)
    if command and trigger.kind == "command":
        return _answer(trigger, command, thread, config)
    decision = _decide(trigger, Command(), thread, config)
    if command and isinstance(decision, Request):
        thread.react(command.id, "eyes")
    return decision


def _answer(trigger: Trigger, command: Comment, thread: Thread, config: Config) -> Request | Skip:
    templates = config.templates
    may_ask = is_allowed(config.github.allow, trigger.is_authors, thread.roles(trigger.actor))
    try:
        asked = parse_command(command.body, config.package)
    except MistakeError as mistake:
        if may_ask:
            reply_to_mistake(thread, command, str(mistake), templates)
            return Skip(f"the command has a mistake: {mistake}")
        asked = Command()
    if asked is None or isinstance(asked, Help):
        reply(thread, command if may_ask else "help", "help", templates, package=config.package)
        thread.react(command.id, "+1")
        return Skip("the command asks for help")
    decision = _decide(trigger, asked, thread, config)
    if isinstance(decision, Skip):
        once = decision.kind if isinstance(decision, Refusal) else command
        reply(thread, once, "refusal", templates, reason=decision.reason)
    thread.react(command.id, "-1" if isinstance(decision, Skip) else "eyes")
    return decision


def why_unwritable(thread: Thread) -> str | None:
    """Says why no comment can be written now, whatever was true when the event was sent."""
    try:
        return "the issue is locked" if thread.is_locked_out(thread.issue()) else None
    except GitHubError as error:
        # A token without access gets 404 too, and that mistake must show.
        if not error.is_gone or error.status == 404:
            raise
        return str(error)


def _decide(trigger: Trigger, asked: Command, thread: Thread, config: Config) -> Request | Skip:
    issue, command = trigger.issue or thread.issue(), trigger.command
    if issue.pull_request is not None:
        raise BadInputError(f"{trigger.reference} is a pull request, not an issue")
    # What was posted after a command is not what its author agreed to run.
    listed = [one for one in thread.comments() if not command or one.id != command.id]
    comments = [one for one in listed if not command or one.id < command.id]
    state = current_state(thread, listed)
    if command and trigger.kind == "reply" and not asks_for_script(state):
        return Skip("the bot has asked for no script")
    try:
        report = with_gists(report_of(trigger.reference, issue, comments))
        reading = _read(report, config)
        if trigger.kind in ("opened", "edited", "labeled"):
            before = report_of(trigger.reference, trigger.before or issue, comments)
            earlier = _read(with_gists(before), config) if trigger.before else None
            if _is_unchanged(trigger, reading, earlier, state, config):
                return Skip("the script and the claim are unchanged")
            if earlier and earlier.script != reading.script:
                state = state.but(script=0)
            if earlier:
                withdraw(thread, config, is_outdated=True)
        if refusal := _refusal(trigger, asked, issue, state, thread, config):
            return refusal
        if trigger.kind == "reply" and command:
            asked = replace(asked, options=asked.options.but(code=_script_in(command, config)))
            if asked.options.code is None:
                return Skip("the reply holds no script")
        post, role = _post_to_run(trigger, asked, issue, comments, state, bool(reading.candidates))
        code = asked.options.code if post is command else post and _script_in(post, config)
        if code is None and post and asked.script is not None:
            return Skip("the comment that `script` names holds no script")
        repros = (_read(report, config, code) if code else reading).candidates
    except BadInputError as error:
        return Skip(f"the report cannot be read: {error}")
    if not (command or repros):
        return Skip("the issue holds no reproducer")
    try:
        named = asked.options.patch
        patch = _patch(named, trigger.reference.repository) if named else None
    except BadInputError as error:
        return Skip(f"the patch cannot be read: {error.cause}")

    allow_gpu = is_allowed(config.github.allow_gpu, trigger.is_authors, thread.roles(trigger.actor))
    script, device = post.id if post and code else 0, asked.options.device
    failed_on = state.failed_on if script == state.script and not asked.options.versions else None
    return Request(
        report=report,
        options=asked.options.but(allow_gpu=allow_gpu, code=code, failed_on=failed_on),
        fingerprint=fingerprint(reading, config.package),
        patch=patch,
        wants_gpu=allow_gpu
        and (device == "cuda" if device else any(one.devices.uses_cuda for one in repros)),
        role=role,
        script=script,
        post=post.body if post and code else None,
    )


def _is_unchanged(
    trigger: Trigger, reading: Reading, earlier: Reading | None, state: State, config: Config
) -> bool:
    current = fingerprint(reading, config.package)
    if earlier is None:
        # Without the text from before an edit, only the state tells. It may be from release 0.1.0.
        return state.report in (current, fingerprint(reading, config.package, LATER_CLAIM_KEYS))
    if current == state.report:
        return True
    # An answer that has lost one of its blocks was taken out, or never posted.
    removed = hashes_of([trigger.old_text]) - hashes_of(
        [trigger.issue.body if trigger.issue else ""]
    )
    is_whole = state.verdict or not removed
    return bool(is_whole) and current == fingerprint(earlier, config.package)


def _refusal(
    trigger: Trigger, asked: Command, issue: Issue, state: State, thread: Thread, config: Config
) -> Skip | None:
    # GitHub lets only those with write access dispatch a workflow.
    if trigger.kind == "dispatch":
        return None
    settings, roles = config.github, thread.roles(trigger.actor)
    required = settings.require_label
    if trigger.label and trigger.label.casefold() != (required or "").casefold():
        return Skip("this label starts no run")
    if not is_allowed(settings.allow, trigger.is_authors, roles):
        return Refusal(f"runs here can be started by {_names(settings.allow)}", "who")
    if required and not issue.has_label(required):
        return Refusal(f"the bot acts only on issues with the label `{required}`", "label")
    if not trigger.command and (why := why_unwelcome(issue, settings)):
        return Skip(f"nobody asked, and {why}")
    if asked.options.device == "cuda" and not is_allowed(
        settings.allow_gpu, trigger.is_authors, roles
    ):
        return Refusal(f"GPU runs here can be started by {_names(settings.allow_gpu)}", "gpu")
    if thread.is_maintainer(trigger.actor):
        return None
    if asked.script is not None:
        return Refusal("only a maintainer can name the issue's script", "script")
    if state.runs >= settings.max_runs:
        reason = (
            f"this issue has had its {settings.max_runs} runs; a maintainer can still start one"
        )
        return Refusal(reason, "runs")
    return None


def _post_to_run(
    trigger: Trigger,
    asked: Command,
    issue: Issue,
    comments: list[Comment],
    state: State,
    has_script: bool,
) -> tuple[Comment | None, Role]:
    """None stands for the issue itself."""
    by_id = {one.id: one for one in comments}
    if asked.options.code is not None:
        if asked.script is not None or not trigger.is_authors:
            return trigger.command, "side" if asked.script is None else "standing"
        is_wanted = asks_for_script(state) or not (has_script or state.script)
        return trigger.command, "standing" if is_wanted else "offered"
    if asked.script is not None:
        if asked.script and asked.script not in by_id:
            raise BadInputError("`script` names no earlier comment of this issue")
        return by_id.get(asked.script), "standing"
    post = by_id.get(state.script)
    # A maintainer named what a stranger had written then.
    is_same = post and (issue.is_authors(post) or hashes_of([post.body]) <= {*state.blocks})
    return post if is_same else None, "standing"


def _script_in(post: Comment, config: Config) -> str | None:
    return code_in(post.body) or _read(Report(body=post.body), config).script


def _patch(source: str, repository: str) -> Patch:
    """A comment can name no file or other address, and nothing private of another repository."""
    if (reference := pull_reference(source, repository)) is None:
        raise BadInputError("`patch` needs a pull request, such as `#123`")
    is_foreign = reference.repository.casefold() != repository.casefold()
    return fetch_pull(reference, only_if_public=is_foreign)


def _names(allowed: Collection[Who]) -> str:
    names = [
        "the issue's author" if who == "author" else f"people with {who} access" for who in allowed
    ]
    return " and ".join(names) or "nobody"


def is_allowed(allowed: Collection[Who], is_author: bool, roles: Collection[str]) -> bool:
    """`roles` come from the permission endpoint; an event's `author_association` is unreliable."""
    rank = max((ROLES.index(role) for role in roles if role in ROLES), default=-1)
    return any(who in allowed for who in ("anyone", *ROLES[: rank + 1])) or (
        is_author and "author" in allowed
    )
