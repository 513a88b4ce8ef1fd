"""Compares two runs of a suite, groups its failures by cause, and makes a report of one. Pure."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

from torch_repro.checks.comparison import have_same_words
from torch_repro.checks.failures import COMPILER_FILE, Failure, from_thrown
from torch_repro.model.attempt import PROJECT, LimitName, Selection, TestOutcome, Thrown
from torch_repro.model.claim import Claim, QuotedError
from torch_repro.model.reading import Reading, Reporter, Repro, Role, Traits


class Scope(IntEnum):
    """What has to run before a test, for it to behave as it does in its suite."""

    ALONE, FILE, SUITE = range(3)


@dataclass(frozen=True)
class TestResult:
    __test__ = False

    outcome: TestOutcome
    seconds: float = 0
    error: Thrown | None = None
    signal: str | None = None
    limit: LimitName | None = None

    @cached_property
    def failure(self) -> Failure | None:
        return from_thrown(self.error, "") if self.error else None


@dataclass
class Results:
    # By node id, in the order in which they ran.
    tests: dict[str, TestResult] = field(default_factory=dict)
    # The files, folders and classes that could not be collected. The whole suite is "".
    files: dict[str, TestResult] = field(default_factory=dict)

    def of(self, test: str) -> TestResult:
        around = (node for node in self.files if test.startswith((f"{node}::", f"{node}/")))
        missing = self.files.get(next(around, ""), TestResult("skipped"))
        return self.tests.get(test, missing)

    def having(self, outcome: TestOutcome) -> list[str]:
        return [test for test, result in self.tests.items() if result.outcome == outcome]


@dataclass(frozen=True)
class Arguments:
    """What the user gave to pytest."""

    words: tuple[str, ...]
    paths: tuple[str, ...] = ()

    def for_tests(self, tests: Sequence[str], scope: Scope) -> tuple[list[str], Selection]:
        options = list(self.words)
        for path in filter(options.__contains__, self.paths):
            del options[-1 - options[::-1].index(path)]
        places = tests if scope == Scope.ALONE and not tests[1:] else map(file_of, tests)
        words = self.words if scope == Scope.SUITE else (*options, *dict.fromkeys(places))
        return list(words), Selection(wanted=tuple(tests), with_earlier=scope != Scope.ALONE)


def pytest_script(arguments: Sequence[str]) -> str:
    words = json.dumps(["--rootdir=.", *arguments], ensure_ascii=False)
    # A process that a test spawns imports this script again.
    start = f"raise SystemExit(pytest.main({words}))"
    return f'import pytest\n\nif __name__ == "__main__":\n    {start}\n'


def file_of(test: str) -> str:
    return test.partition("::")[0]


def grouped(tests: Iterable[str], bad: Results) -> list[list[str]]:
    """The largest group first."""
    groups: list[list[str]] = []
    for test in tests:
        own = (one for one in groups if have_one_cause(one[0], bad.of(one[0]), test, bad.of(test)))
        if (group := next(own, None)) is None:
            groups.append(group := [])
        group.append(test)
    return sorted(groups, key=len, reverse=True)


def have_one_cause(test: str, result: TestResult, other_test: str, other: TestResult) -> bool:
    a, b = result.failure, other.failure
    is_near = file_of(test) == file_of(other_test) or result is other
    if not (a and b):
        return is_near and (result.signal, result.limit, a) == (other.signal, other.limit, b)
    # Checks fail in the same words for any reason.
    is_vague = a.is_own_check or b.is_own_check or not a.words
    return have_same_words(a, b) and (is_near or not is_vague)


def reading_of(
    test: str,
    result: TestResult,
    selected: tuple[Sequence[str], Selection],
    packages: Sequence[str],
    text: Callable[[str], str | None],
) -> Reading:
    """The files on the failure's stack come along, so that a workaround can change them."""
    frames = [frame for link in result.error.chain for frame in link.frames] if result.error else []
    paths = [file_of(test), *(one.file.removeprefix(f"{PROJECT}/") for one in frames if one.source)]
    files = {path: found for path in dict.fromkeys(paths) if (found := text(path)) is not None}
    compiles = any(COMPILER_FILE.search(one.file) for one in frames) or "compile" in test
    repro = Repro(
        script=pytest_script(selected[0]),
        test=selected[1],
        files=files,
        packages=tuple(packages),
        traits=Traits(compiles=compiles or "torch.compile" in files.get(paths[0], "")),
        role=Role(said_to_fail=True),
    )
    claim = Claim(
        errors=(_quoted(result.failure, result.error),) if result.failure and result.error else (),
        crash_signal=result.signal,
        hangs=result.limit == "time",
        eager_counts=True,
    )
    return Reading(candidates=(repro,), claim=claim, reporter=Reporter())


def _quoted(failure: Failure, error: Thrown) -> QuotedError:
    first, *causes = (
        QuotedError(kind=link.kind, message=message)
        for link, message in zip(error.chain, failure.messages, strict=False)
    )
    return first.but(user_lines=(failure.line,) * bool(failure.line), causes=tuple(causes[::-1]))
