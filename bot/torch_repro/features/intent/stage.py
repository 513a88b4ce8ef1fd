"""The stage that finds out whether torch means to fail here, and tries what it offers instead."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from torch_repro.checks.failures import Failure
from torch_repro.features.intent import messages
from torch_repro.features.stage import Result, Stage
from torch_repro.model.attempt import PROJECT
from torch_repro.model.finding import Cause, FindingChanges, Workaround
from torch_repro.model.subject import headline_of, subject_ranges
from torch_repro.runner.probes import make_attempt
from torch_repro.search.known_failure import KnownFailure, Variant

MOST_TRIED = 3


class Intent(Stage):
    task = "telling a bug from a deliberate change"
    fields = ("cause", "workarounds")

    def is_wanted(self, result: Result) -> object:
        return result.is_shown and not result.finding.cause

    def run(self, result: Result) -> Iterator[FindingChanges]:
        known: dict[str | None, Cause] = {"change": "deliberate", "limit": "limit"}
        cause = known.get(headline_of(result.finding).intended)
        failure = result.runnable()[0]
        error = failure.shown.judgement.error
        # What was taken back later was not meant to stay.
        said = error and not subject_ranges(result.finding)[1] and _removal(failure, error)
        yield {"cause": cause or ("deliberate" if said else None)}
        if error and (said or cause == "deliberate") and self.config.workarounds.enabled:
            offers = self._replacement(result, error, "\n".join((*error.messages, said or "")))
            yield {"workarounds": (*offers, *result.finding.workarounds)}

    def _replacement(self, result: Result, error: Failure, message: str) -> list[Workaround]:
        failure, executor = result.runnable()
        version = failure.probe().version
        repro, (path, text, error) = failure.repro, _own_source(failure, error)
        for old, new, script in list(messages.with_replacement(text, error, message))[:MOST_TRIED]:
            title = f"Use `{new}` in place of `{old.lstrip('.')}`" + (
                f" in `{path}`" if path else ""
            )
            changed = {"files": repro.files | {path: script}} if path else {"script": script}
            variant = Variant(partial(make_attempt, executor), repro=repro.but(**changed))
            with self.progress.task(f"trying {new} on {version}"):
                if failure.try_on(variant, is_hint=True).outcome == "passes":
                    return [
                        Workaround(
                            title=title,
                            origin="message",
                            verified=True,
                            torch=version,
                            script=None if path else script,
                        )
                    ]
        return []


def _own_source(failure: KnownFailure, error: Failure) -> tuple[str | None, str, Failure]:
    """The file of the user's in which it fails, by path and text, and the error as seen from it."""
    if (frame := error.in_project) is None:
        return None, failure.repro.script, error
    path = frame.file.removeprefix(f"{PROJECT}/")
    return path, failure.repro.files.get(path, ""), replace(error, stack=(frame.line,))


def _removal(failure: KnownFailure, error: Failure) -> str | None:
    """The words in which the error or an older build says that what the line calls is to go."""
    _, text, placed = _own_source(failure, error)
    names, evidence = messages.names_used_in(placed, text), failure.evidence
    # "This function was removed" is about the function that raises it.
    own = f"{error.origin.name if error.origin else ''} {error.messages[-1]}"
    older = (evidence.behaviour(build) for build in evidence.having("passes"))
    warnings = (part.text for behaviour in older for part in behaviour.of_kind("warns"))
    missing = [name for name in names if f"'{name}'" in error.summary]
    if messages.says_removed(own, names) and not error.is_raised_by_script:
        return own
    return next((one for one in warnings if messages.says_removed(one, missing)), None)
