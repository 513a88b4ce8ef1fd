"""What one attempt did, read from its observation without any claim."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain

from torch_repro.checks import measures
from torch_repro.checks.excerpts import SCRIPT_LINE, excerpt, source_line
from torch_repro.checks.failures import Failure, from_thrown, written_in
from torch_repro.checks.parts import FAILURES, Kind, Part
from torch_repro.model.attempt import Observation
from torch_repro.source.logs import without_prefix
from torch_repro.source.measuring import incidental_lines
from torch_repro.source.own_verdicts import alarms_of, exits_by_itself

BREAK_START = re.compile(r"(?:Reason: )?Graph break(?::| in user code| \(user stack)")
BREAK_HEADER = re.compile(
    r"Graph break(?: in user code at \S+| \(user stack[^\n]*?\d)?:?\s*(?:(?:Graph Break )?Reason:)?"
)
STACK_START = re.compile(r"from user code at|User code traceback")
WARNING = re.compile(
    r"^.*?(?:\b\w*Warning: |\[W[ \d].{0,200}?\] |^W\d{4} .{0,200}?\] |WARNING\]?:?)"
)
# A warning's text seldom runs longer.
WARNING_LINES = 4
# How torchrun tells of a worker that was killed.
WORKER_SIGNAL = re.compile(r"Signal \d+ \((SIG\w+)\) received by PID")
# What Python writes as a child of the script dies.
FATAL_ERRORS = {
    "Segmentation fault": "SIGSEGV",
    "Aborted": "SIGABRT",
    "Floating": "SIGFPE",
    "Bus error": "SIGBUS",
    "Illegal instruction": "SIGILL",
}
# A slow compile is not a hang.
STILL_COMPILING = re.compile(r"/_inductor/(?:codecache|cpp_builder|async_compile|cpu_vec_isa)\.py")
RUNS_TESTS = re.compile(r"pytest\.main|unittest\.main|run_tests\(|TestRunner")
# The line for the output of child processes and of compiled code.
UNTRACED = 0
# This much of a message tells where a script prints it.
MESSAGE_START = 24


@dataclass(frozen=True)
class Behaviour:
    seen: Observation
    script: str
    # False where its output cannot be compared: it had other random numbers, or was not traced.
    has_output: bool = True

    def of_kind(self, *kinds: Kind) -> list[Part]:
        return [part for part in self.parts if part.kind in kinds]

    @property
    def failures(self) -> list[Part]:
        """What ended the script comes first."""
        return self.of_kind(*FAILURES)

    def completes(self, line: int) -> bool:
        """Of a line without a mark, that is known only where nothing has failed."""
        is_started = line in (self.seen.reached or ()) or not self.failures
        has_raised = any(line in error.stack for error in self.errors)
        return is_started and not (has_raised or self.of_kind("crashes", "stalls"))

    @cached_property
    def parts(self) -> list[Part]:
        alarms = (
            Part("alarms", alarm, line)
            for line, text in self.output.items()
            for alarm in alarms_of(self.script)
            if alarm in text
        )
        return [
            *self._failures(),
            *(Part("prints", text, line) for line, text in self.output.items()),
            *alarms,
            *self._graph_breaks(),
            *self._warnings(),
            *measures.measured_parts(self.seen.measured),
        ]

    @cached_property
    def uncaught(self) -> Failure | None:
        return from_thrown(self.seen.uncaught, self.script) if self.seen.uncaught else None

    @cached_property
    def errors(self) -> list[Failure]:
        """All that surfaced anywhere, each once. The one that ended the script is first."""
        caught = [from_thrown(one, self.script) for one in self.seen.caught]
        if self.uncaught:
            return [self.uncaught, *caught]
        # Torch logs errors that it has handled, and those name no line of the script.
        has_failed = self.seen.exit_code and not caught
        logged = (
            one for one in self._written if has_failed or (one.line and one.line in self.script)
        )
        # `print(error)` shows an error that was caught, but not its class.
        shown = {name for one in caught for name in (*one.classes, "")}
        return [*caught, *(one for one in logged if one.kind not in shown)]

    @property
    def every_error(self) -> Iterator[Failure]:
        """Also each cause of an error, by itself."""
        for thrown in filter(None, (self.seen.uncaught, *self.seen.caught)):
            for at in range(len(thrown.chain)):
                yield from_thrown(thrown.but(chain=thrown.chain[at:]), self.script)
        yield from self._written

    @property
    def is_stalled(self) -> bool:
        """At the time limit, it had long stopped getting anywhere."""
        seen = self.seen
        is_busy = seen.stalled_seconds is not None and seen.stalled_seconds < seen.seconds / 2
        return seen.limit == "time" and not (is_busy or STILL_COMPILING.search(seen.stderr))

    @cached_property
    def output(self) -> dict[int, str]:
        """By line. It lacks timings, versions and the words of errors, which are other parts."""
        seen, script = self.seen, self.script
        texts = seen.printed_by_line()
        if not RUNS_TESTS.search(script) and len(seen.stdout) > sum(map(len, texts.values())):
            traced = {line for text in texts.values() for line in text.splitlines()}
            # Processes write in any order.
            rest = sorted(line for line in seen.stdout.splitlines() if line not in traced)
            texts[UNTRACED] = texts.get(UNTRACED, "") + "\n".join(rest)
        own = {
            line: "\n".join(map(self._without_errors, text.splitlines())).strip()
            for line, text in texts.items()
            if line not in incidental_lines(script)
            if not RUNS_TESTS.search(source_line(script, line))
        }
        return {line: text for line, text in own.items() if text and self.has_output}

    def _without_errors(self, line: str) -> str:
        for start in self._starts_of_messages:
            line = line.partition(start)[0]
        return line

    @cached_property
    def _starts_of_messages(self) -> list[str]:
        thrown = filter(None, (self.seen.uncaught, *self.seen.caught))
        texts = [
            *(one.chain[0].message for one in thrown),
            *(one.messages[0] for one in self.errors),
        ]
        starts = (line.strip()[:MESSAGE_START] for text in texts for line in text.split("\n")[:60])
        return [start for start in dict.fromkeys(starts) if " " in start]

    @cached_property
    def _written(self) -> list[Failure]:
        """The errors that a test runner, a worker or a logger wrote out."""
        return [*written_in(self.seen.stdout), *written_in(self.seen.stderr)]

    def _failures(self) -> Iterator[Part]:
        seen = self.seen
        fatal = (
            name for text, name in FATAL_ERRORS.items() if f"Python error: {text}" in seen.stderr
        )
        signal = seen.signal or next(chain(WORKER_SIGNAL.findall(seen.output), fatal), None)
        if seen.limit:
            yield Part("stalls", log=excerpt(seen.stderr))
        elif signal:
            yield Part("crashes", signal, log=excerpt(seen.stderr))
        # A test runner catches an error, and then ends the script for it.
        is_own = seen.exit_code and exits_by_itself(self.script, seen.reached)
        is_reported = seen.exit_code and not (self.uncaught or is_own)
        for error in self.errors:
            is_fatal = error is self.uncaught or is_reported
            line = error.stack[-1] if error.stack and error.frames else 0
            yield Part(
                "raises" if is_fatal else "catches", error.summary, line, error.traceback, error
            )
        if seen.exit_code and not (self.uncaught or signal or (self.errors and is_reported)):
            yield Part("exits", str(seen.exit_code), log=excerpt(seen.stderr))

    def _graph_breaks(self) -> list[Part]:
        """Dynamo's counters name no line, but also cover builds and cases that log nothing."""
        texts: list[str] = []
        for line in self.seen.stderr.split("\n"):
            if "__graph_breaks" in line:
                line = without_prefix(line)
                if BREAK_START.match(line.strip()):
                    texts.append("")
                if texts:
                    texts[-1] += line + "\n"
        reasons = (STACK_START.split(BREAK_HEADER.sub("", text))[0].strip() for text in texts)
        return [
            # Some versions log the reason after the stack.
            Part("breaks", reason or text.strip().split("\n")[-1], _last_line(text), excerpt(text))
            for reason, text in zip(reasons, texts, strict=True)
        ] or [Part("breaks", reason, log=reason) for reason in self.seen.graph_breaks]

    def _warnings(self) -> Iterator[Part]:
        lines = f"{self.seen.stderr}\n{self.seen.stdout}".split("\n")
        for number, line in enumerate(lines):
            if start := WARNING.match(line):
                text = "\n".join(lines[number : number + WARNING_LINES])
                yield Part("warns", text[start.end() :], _last_line(line), excerpt(text))


def _last_line(text: str) -> int:
    """The innermost line of the script that a stack or an entry of a log names."""
    return int([0, *SCRIPT_LINE.findall(text)][-1])


# Every attempt is judged again after each step of a search.
@lru_cache(maxsize=256)
def observe(seen: Observation, script: str, *, has_output: bool = True) -> Behaviour:
    return Behaviour(seen, script, has_output)
