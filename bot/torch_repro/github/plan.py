"""Decides whether an event starts a run, and makes the request for it."""

from collections.abc import Collection

from torch_repro.github.client import GitHubError
from torch_repro.github.commands import Help, MistakeError, parse_command
from torch_repro.github.events import Skip, Trigger
from torch_repro.github.gists import with_gists
from torch_repro.github.markers import fingerprint
from torch_repro.github.own_comments import current_state, reply, reply_to_mistake
from torch_repro.github.patches import fetch_pull, pull_reference
from torch_repro.github.payloads import Comment, Issue, report_of
from torch_repro.github.runner import Request
from torch_repro.github.thread import Thread
from torch_repro.model.config import Config, Who
from torch_repro.model.options import Options
from torch_repro.model.patch import Patch
from torch_repro.model.reading import Reading
from torch_repro.model.report import Report
from torch_repro.reading.read import read
from torch_repro.reading.scripts.packages import allowed_packages
from torch_repro.reading.stored import LATER_CLAIM_KEYS
from torch_repro.util.errors import BadInputError

_ROLES = ("triage", "write", "maintain", "admin")


def report_fingerprint(report: Report, config: Config) -> str:
    return fingerprint(_read(report, config), config.package)


def _read(report: Report, config: Config, code: str | None = None) -> Reading:
    return read(report, gpu=True, code=code, extra_packages=allowed_packages(config))


def plan(trigger: Trigger, thread: Thread, config: Config) -> Request | Skip:
    """Decides on a run. It answers a command that starts none, and marks one that does."""
    command, templates = trigger.command, config.templates
    # A run that was started by hand is still worth its job summary.
    if trigger.kind != "dispatch" and (reason := why_unwritable(thread)):
        return Skip(reason)
    if command is None:
        return _decide(trigger, Options(), thread, config)
    try:
        asked = parse_command(command.body, config.package)
    except MistakeError as mistake:
        reply_to_mistake(thread, command, str(mistake), templates)
        return Skip(f"the command has a mistake: {mistake}")
    if asked is None or isinstance(asked, Help):
        reply(thread, command, "help", templates, package=config.package)
        thread.react(command.id, "+1")
        return Skip("the command asks for help")
    decision = _decide(trigger, asked, thread, config)
    if isinstance(decision, Skip):
        reply(thread, command, "refusal", templates, reason=decision.reason)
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


def _decide(trigger: Trigger, options: Options, thread: Thread, config: Config) -> Request | Skip:
    issue, settings = trigger.issue or thread.issue(), config.github
    if issue.pull_request is not None:
        raise BadInputError(f"{trigger.reference} is a pull request, not an issue")
    if closed := _label_gate(trigger, issue, settings.require_label):
        return closed

    # GitHub lets only those with write access dispatch a workflow.
    dispatched = trigger.kind == "dispatch"
    is_author = issue.user is not None and issue.user.login == trigger.actor
    roles = thread.roles(trigger.actor)
    if not dispatched and not is_allowed(settings.allow, is_author, roles):
        return Skip(f"runs here can be started by {_names(settings.allow)}")
    allow_gpu = is_allowed(settings.allow_gpu, is_author, roles)
    if options.device == "cuda" and not allow_gpu:
        return Skip(f"GPU runs here can be started by {_names(settings.allow_gpu)}")

    comments = [c for c in thread.comments() if not trigger.command or c.id != trigger.command.id]
    state = current_state(thread, comments)
    if not dispatched and state.runs >= settings.max_runs:
        return Skip(
            f"this issue has had its {settings.max_runs} runs; "
            "a maintainer can still start the workflow by hand"
        )

    try:
        report = _report(trigger, issue, comments)
        reading = _read(report, config)
        asked = reading if options.code is None else _read(report, config, options.code)
    except BadInputError as error:
        return Skip(f"the report cannot be read: {error}")
    current = fingerprint(reading, config.package)
    if trigger.command is None and not reading.candidates:
        return Skip("the issue holds no reproducer")
    if trigger.command is None and not dispatched:
        unedited = trigger.before and _report(trigger, trigger.before, comments)
        before = unedited and report_fingerprint(unedited, config)
        # Without the text from before an edit, only the state tells. It may be from release 0.1.0.
        as_stored = not before and fingerprint(reading, config.package, LATER_CLAIM_KEYS)
        if current in (state.report, before) or as_stored == state.report:
            return Skip("the script and the claim are unchanged")

    try:
        patch = _patch(options.patch, trigger.reference.repository) if options.patch else None
    except BadInputError as error:
        return Skip(f"the patch cannot be read: {error.cause}")

    uses_cuda = any(repro.devices.uses_cuda for repro in asked.candidates)
    return Request(
        report=report,
        options=options.but(allow_gpu=allow_gpu),
        fingerprint=current,
        patch=patch,
        wants_gpu=allow_gpu and (options.device == "cuda" if options.device else uses_cuda),
    )


def _patch(source: str, repository: str) -> Patch:
    """A comment can name no file or other address, and nothing private of another repository."""
    if (reference := pull_reference(source, repository)) is None:
        raise BadInputError("`patch` needs a pull request, such as `#123`")
    is_foreign = reference.repository.casefold() != repository.casefold()
    return fetch_pull(reference, only_if_public=is_foreign)


def _label_gate(trigger: Trigger, issue: Issue, required: str | None) -> Skip | None:
    if trigger.label and trigger.label.casefold() != (required or "").casefold():
        return Skip("this label starts no run")
    if required and trigger.kind != "dispatch" and not issue.has_label(required):
        return Skip(f"the bot acts only on issues with the label `{required}`")
    return None


def _report(trigger: Trigger, issue: Issue, comments: list[Comment]) -> Report:
    # What was posted after a command is not what its author agreed to run.
    seen = [c for c in comments if not trigger.command or c.id < trigger.command.id]
    return with_gists(report_of(trigger.reference, issue, seen))


def _names(allowed: Collection[Who]) -> str:
    names = [
        "the issue's author" if who == "author" else f"people with {who} access" for who in allowed
    ]
    return " and ".join(names) or "nobody"


def is_allowed(allowed: Collection[Who], is_author: bool, roles: Collection[str]) -> bool:
    """`roles` come from the permission endpoint; an event's `author_association` is unreliable."""
    rank = max((_ROLES.index(role) for role in roles if role in _ROLES), default=-1)
    return any(who in allowed for who in ("anyone", *_ROLES[: rank + 1])) or (
        is_author and "author" in allowed
    )
