"""Compares two runs of a suite, groups its failures by cause, and makes a report of one. Pure."""

import ast
import json
import re
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from textwrap import indent

from torch_repro.checks.comparison import have_same_words
from torch_repro.checks.failures import COMPILER_FILE, Failure, from_thrown
from torch_repro.model.attempt import PROJECT, LimitName, Selection, TestOutcome, Thrown
from torch_repro.model.claim import Claim, QuotedError
from torch_repro.model.reading import Reading, Reporter, Repro, Role, Traits
from torch_repro.source.syntax import Import, bound_name, global_names, loaded_names, parse
from torch_repro.util.text import one_line

LONGEST_REASON = 300


@dataclass(frozen=True)
class TestResult:
    __test__ = False

    outcome: TestOutcome
    seconds: float = 0
    error: Thrown | None = None
    signal: str | None = None
    limit: LimitName | None = None
    # Why it was skipped, or the last output of a suite that ended without an error.
    reason: str = ""
    # Such as `a.py::test_b[#2]`, for the second case of its function.
    place: str = ""

    @property
    def summary(self) -> str:
        ending = (self.signal and f"Killed by {self.signal}") or (
            self.limit and f"Met the {self.limit} limit"
        )
        return one_line(
            self.failure.summary if self.failure else ending or self.reason, LONGEST_REASON
        )

    @cached_property
    def failure(self) -> Failure | None:
        return from_thrown(self.error, "") if self.error else None


@dataclass
class Results:
    # By node id, in the order in which they ran.
    tests: dict[str, TestResult] = field(default_factory=dict)
    # The files, folders and classes that were skipped or not collected. The whole suite is "".
    files: dict[str, TestResult] = field(default_factory=dict)

    def of(self, test: str) -> TestResult:
        around = (node for node in self.files if f"{test}::".startswith((f"{node}::", f"{node}/")))
        missing = self.files.get(
            next(around, ""), TestResult("skipped", reason="It was not collected")
        )
        return self.tests.get(test, missing)

    def having(self, outcome: TestOutcome) -> list[str]:
        return [test for test, result in self.tests.items() if result.outcome == outcome]


def aligned(*runs: Results) -> list[Results]:
    """Tests whose ids differ from run to run, as an address does, are named by their places."""
    ids = [{result.place: test for test, result in run.tests.items()} for run in runs]
    lone = [
        {place for place, test in own.items() if not all(test in run.tests for run in runs)}
        for own in ids
    ]
    moving = set.intersection(*lone)
    return [
        replace(
            run,
            tests={
                one.place if one.place in moving else test: one for test, one in run.tests.items()
            },
        )
        for run in runs
    ]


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
    return Reading(candidates=(repro,), claim=claim_of(result), reporter=Reporter())


def claim_of(result: TestResult) -> Claim:
    return Claim(
        errors=(_quoted(result.failure, result.error),) if result.failure and result.error else (),
        crash_signal=result.signal,
        hangs=result.limit == "time",
        # Whether a check of values holds can be a matter of the seed.
        intermittent=bool(result.failure and result.failure.is_own_check),
        eager_counts=True,
    )


def script_of(test: str, text: str) -> str | None:
    """The test with those statements of its file that it needs, as a script."""
    tree, names = parse(text), test.partition("::")[2]
    wanted, kept = {re.split(r"::|\[", names)[0]}, list[ast.stmt]()
    while more := [
        one for one in (tree.body if tree else ()) if global_names(one) & wanted and one not in kept
    ]:
        kept += more
        wanted.update(*map(loaded_names, more))
    kept = [*map(copy, kept)]
    for node in (one for one in kept if isinstance(one, Import)):
        node.names = [one for one in node.names if bound_name(one) in wanted]
    source = "\n".join(map(ast.unparse, sorted(kept, key=lambda one: one.lineno)))
    start = f"import pytest\nraise SystemExit(pytest.main([__file__ + {'::' + names!r}]))"
    return f"{source}\n\nif __name__ == '__main__':\n{indent(start, '    ')}\n" if kept else None


def _quoted(failure: Failure, error: Thrown) -> QuotedError:
    first, *causes = (
        QuotedError(kind=link.kind, message=message)
        for link, message in zip(error.chain, failure.messages, strict=False)
    )
    return first.but(user_lines=(failure.line,) * bool(failure.line), causes=tuple(causes[::-1]))
