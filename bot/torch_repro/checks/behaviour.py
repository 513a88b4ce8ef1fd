"""What one attempt did, read from its observation without any claim."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from torch_repro.checks.excerpts import last_script_line
from torch_repro.checks.failures import Failure, from_thrown, written_in
from torch_repro.model.attempt import Observation
from torch_repro.source.logs import without_prefix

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


@dataclass(frozen=True)
class LogRecord:
    reason: str
    # The source of the script's line that it blames; empty if none.
    line: str
    text: str


@dataclass(frozen=True)
class Behaviour:
    seen: Observation
    script: str

    @cached_property
    def uncaught(self) -> Failure | None:
        return from_thrown(self.seen.uncaught, self.script) if self.seen.uncaught else None

    @cached_property
    def caught(self) -> list[Failure]:
        return [from_thrown(one, self.script) for one in self.seen.caught]

    @cached_property
    def written(self) -> list[Failure]:
        """The errors that a test runner, a worker or a logger wrote out."""
        return [*written_in(self.seen.stdout), *written_in(self.seen.stderr)]

    @property
    def raised(self) -> list[Failure]:
        return [*self.caught, *filter(None, [self.uncaught])]

    @cached_property
    def errors(self) -> list[Failure]:
        """All that surfaced anywhere, each once. The one that ended the script is first."""
        raised = [*filter(None, [self.uncaught]), *self.caught]
        if self.uncaught:
            return raised
        # Torch logs errors that it has handled, and those name no line of the script.
        has_failed = self.seen.exit_code and not raised
        logged = (
            one for one in self.written if has_failed or (one.line and one.line in self.script)
        )
        # `print(error)` shows an error that was caught, but not its class.
        shown = {name for one in raised for name in (*one.classes, "")}
        return [*raised, *(one for one in logged if one.kind not in shown)]

    @property
    def is_stalled(self) -> bool:
        """At the time limit, it had long stopped getting anywhere."""
        seen = self.seen
        is_busy = seen.stalled_seconds is not None and seen.stalled_seconds < seen.seconds / 2
        return seen.limit == "time" and not (is_busy or STILL_COMPILING.search(seen.stderr))

    @property
    def every_error(self) -> Iterator[Failure]:
        """Also each cause of an error, by itself."""
        for thrown in filter(None, (self.seen.uncaught, *self.seen.caught)):
            for at in range(len(thrown.chain)):
                yield from_thrown(thrown.but(chain=thrown.chain[at:]), self.script)
        yield from self.written

    @cached_property
    def signals(self) -> list[str]:
        """The one that killed the script, or else those that killed its workers."""
        if self.seen.signal:
            return [self.seen.signal]
        stderr = self.seen.stderr
        fatal = [
            name for text, name in FATAL_ERRORS.items() if f"Fatal Python error: {text}" in stderr
        ]
        return WORKER_SIGNAL.findall(self.seen.output) or fatal

    @cached_property
    def logged_breaks(self) -> list[LogRecord]:
        texts: list[str] = []
        for line in self.seen.stderr.split("\n"):
            if "__graph_breaks" in line:
                line = without_prefix(line)
                if BREAK_START.match(line.strip()):
                    texts.append("")
                if texts:
                    texts[-1] += line + "\n"
        return [
            LogRecord(
                # Some versions log the reason after the stack.
                STACK_START.split(BREAK_HEADER.sub("", text))[0].strip()
                or text.strip().split("\n")[-1],
                last_script_line(text, self.script),
                text,
            )
            for text in texts
        ]

    @property
    def counted_breaks(self) -> list[LogRecord]:
        """Dynamo's counters name no line, but also cover builds and cases that log nothing."""
        return [LogRecord(reason, "", reason) for reason in self.seen.graph_breaks]

    @cached_property
    def warnings(self) -> list[LogRecord]:
        lines, records = f"{self.seen.stderr}\n{self.seen.stdout}".split("\n"), []
        for number, line in enumerate(lines):
            if start := WARNING.match(line):
                text = "\n".join(lines[number : number + WARNING_LINES])
                records.append(
                    LogRecord(text[start.end() :], last_script_line(line, self.script), text)
                )
        return records


# Every attempt is judged again after each step of a search.
@lru_cache(maxsize=128)
def observe(seen: Observation, script: str) -> Behaviour:
    return Behaviour(seen, script)
