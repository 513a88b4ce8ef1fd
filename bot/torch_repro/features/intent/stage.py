"""The stage that finds out whether torch means to fail here, and tries what it offers instead."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from torch_repro.checks.behaviour import observe
from torch_repro.checks.failures import Failure
from torch_repro.checks.obstacles import lacks_api
from torch_repro.features.intent import messages
from torch_repro.features.stage import Result, Stage
from torch_repro.model.attempt import PROJECT, SCRIPT
from torch_repro.model.finding import Cause, FindingChanges, Workaround
from torch_repro.model.subject import headline_of, searched_library, subject_ranges
from torch_repro.runner.probes import make_attempt
from torch_repro.search.known_failure import Variant
from torch_repro.source.messages import phrases_of

MOST_TRIED = 3
# It prints those of the phrases that stand in torch's Python files or in its binaries.
SEARCH = """
import importlib.util, json, mmap, pathlib
root = pathlib.Path(importlib.util.find_spec("torch").origin).parent
left = set(phrases)
files = (own, "lib/libtorch_cpu.so", "lib/libtorch_python.so")
for path in (one for name in files for one in root.glob(name) if one.stat().st_size):
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as text:
        left = {one for one in left if text.find(one.encode()) < 0}
print(json.dumps(sorted(set(phrases) - left)))
"""


class Intent(Stage):
    task = "telling a bug from a deliberate change"
    fields = ("cause", "workarounds")

    def is_wanted(self, result: Result) -> object:
        return result.is_shown and not result.finding.cause

    def run(self, result: Result) -> Iterator[FindingChanges]:
        known: dict[str | None, Cause] = {"change": "deliberate", "limit": "limit"}
        cause = known.get(headline_of(result.finding).intended)
        yield {"cause": cause}
        error = result.runnable()[0].shown.judgement.error
        if error is None:
            return
        warning = _deprecation(result, error)
        cause = cause or self._cause(result, error, warning)
        yield {"cause": cause}
        if cause == "deliberate" and self.config.workarounds.enabled:
            offers = self._replacement(result, error, "\n".join((*error.messages, warning or "")))
            yield {"workarounds": (*offers, *result.finding.workarounds)}

    def _cause(self, result: Result, error: Failure, warning: str | None) -> Cause | None:
        finding, failure = result.finding, result.runnable()[0]
        came, gone = subject_ranges(finding)
        # What was taken back later was not meant to stay.
        if not gone and (
            messages.says_removed(error)
            or error.kind in messages.DEPRECATIONS
            or warning
            or self._is_a_new_check(result, error)
        ):
            return "deliberate"
        needs_compiling = failure.repro.traits.compiles and not (
            finding.layer and finding.layer.name == "outside"
        )
        # Code that used to work has met no limit.
        return (
            "limit"
            if not came and messages.says_unsupported(error, needs_compiling=needs_compiling)
            else None
        )

    def _is_a_new_check(self, result: Result, error: Failure) -> bool:
        """Its words are in the first build that raises it, and not in the build before."""
        failure, executor = result.runnable()
        failing = failure.evidence.having("same_failure")
        change = next(
            (
                one
                for one in reversed(result.finding.changes)
                if one.after in failing and one.before not in failing
            ),
            None,
        )
        phrases = [one for one in phrases_of(error.messages[-1]) if one not in failure.repro.script]
        if (
            not (change and phrases and messages.is_a_check(error))
            or change.due_to
            or searched_library(result.finding)
        ):
            return False
        name = error.origin.file.rpartition("/")[2] if error.origin else ""
        script = f"phrases, own = {phrases!r}, {'**/' + name!r}{SEARCH}"

        def found_in(build: str) -> set[str] | None:
            variant = Variant(partial(make_attempt, executor), build)
            seen = failure.attempt(
                variant, script=script, files={}, env={}, processes=None
            ).observation
            return set(json.loads(seen.stdout)) if seen and seen.ran_through else None

        with self.progress.task(f"looking for the error's words in {change.before}"):
            before, after = found_in(change.before), found_in(change.after)
        return before is not None and after is not None and len(after - before) > len(after) / 2

    def _replacement(self, result: Result, error: Failure, message: str) -> list[Workaround]:
        failure, executor = result.runnable()
        version = failure.probe().version
        repro, frame = failure.repro, error.in_project
        path = frame and frame.file.removeprefix(f"{PROJECT}/")
        text = repro.files.get(path, "") if path else repro.script
        error = replace(error, stack=(frame.line,)) if frame else error
        for old, new, script in list(messages.with_replacement(text, error, message))[:MOST_TRIED]:
            title = f"Use `{new}` in place of `{old.lstrip('.')}`" + (
                f" in `{path}`" if path else ""
            )
            changed = {"files": repro.files | {path: script}} if path else {"script": script}
            variant = Variant(partial(make_attempt, executor), repro=repro.but(**changed))
            with self.progress.task(f"trying {new} on {version}"):
                if failure.try_on(variant, failure.passes_to_go_on).outcome == "passes":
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


def _deprecation(result: Result, error: Failure) -> str | None:
    """What an older build said of the name that is now missing."""
    failure = result.runnable()[0]
    if not lacks_api(error):
        return None
    names = [
        one
        for one in messages.names_used_in(error, failure.repro.script)
        if f"'{one}'" in error.summary
    ]
    for build in reversed(failure.evidence.having("passes")):
        seen = failure.evidence.runs[build].attempt.observation
        for warning in observe(seen, failure.repro.script).warnings if seen else ():
            if "deprecat" in warning.text.lower() and any(
                name in warning.reason.partition(SCRIPT)[0] for name in names
            ):
                return warning.reason
    return None
