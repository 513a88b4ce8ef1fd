"""A started sandbox, which runs one report's attempts in turn, or a shell."""

import base64
import json
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from torch_repro.model.attempt import Observation, Spec
from torch_repro.model.config import Limits
from torch_repro.model.options import PROTECTED_VARIABLE
from torch_repro.sandbox.backend import MB, Backend, Channel, Environment
from torch_repro.sandbox.harness import REPLY_PREFIX, STREAM_PREFIX
from torch_repro.source.messages import says_the_same
from torch_repro.source.replacements import replaced, replacements
from torch_repro.source.tracebacks import quoted_errors
from torch_repro.util.cancellation import Cancellation
from torch_repro.util.errors import ObstacleError

# The supervisor keeps the time limit. This only catches a supervisor that is stuck.
GRACE_SECONDS = 60
# Several times what the harness sends at most.
LARGEST_REPLY = 16 * MB
# A built project must fit.
LARGEST_STREAM = 1024 * MB

# Held during each attempt, for what sandboxes cannot use at the same time.
Turn = Callable[[], AbstractContextManager[None]]


class Terminal(NamedTuple):
    rows: int
    columns: int


class Shell:
    """Both ways go lines of JSON, since Docker's stream cannot be closed in one direction."""

    def __init__(self, channel: Channel) -> None:
        self._channel, self._lock = channel, threading.Lock()
        # Known once the output has ended.
        self.exit_code = 1

    def send(self, **message: object) -> None:
        with self._lock, suppress(OSError, ValueError):
            self._channel.send(json.dumps(message).encode() + b"\n")

    def type(self, keys: bytes) -> None:
        """No keys mean the end of the input."""
        self.send(keys=base64.b64encode(keys).decode())

    def output(self) -> Iterator[bytes]:
        received = b""
        for chunk in self._channel.chunks:
            *lines, received = (received + chunk).split(b"\n")
            for line in lines:
                if not line.startswith(REPLY_PREFIX.encode()):
                    yield line + b"\r\n"
                    continue
                message = json.loads(line.removeprefix(REPLY_PREFIX.encode()))
                if "exit_code" in message:
                    self.exit_code = message["exit_code"]
                    return
                yield base64.b64decode(message["output"])


@dataclass(frozen=True)
class LiveSandbox:
    _channel: Channel
    _limits: Limits
    _cancellation: Cancellation
    _turn: Turn
    environment: Environment

    def run(self, spec: Spec) -> Observation:
        with self._turn():
            return with_replacements(self._exchange, spec)

    def stopped_by(self, cancellation: Cancellation) -> "LiveSandbox":
        return replace(self, _cancellation=cancellation)

    def stream(self, spec: Spec, receive: Callable[[bytes], object]) -> Observation:
        """`receive` gets what the script streams, while it runs."""
        left = LARGEST_STREAM

        def counting(data: bytes) -> None:
            nonlocal left
            if (left := left - len(data)) < 0:
                raise ObstacleError("limit", "the limit on output")
            receive(data)

        with self._turn():
            return self._exchange(spec.but(streams=True), counting)

    def shell(self, spec: Spec, terminal: Terminal | None) -> Shell:
        """The sandbox serves nothing else afterwards. There is no time limit."""
        shell = Shell(self._channel)
        shell.send(**_allowed(spec).model_dump(), shell={"terminal": terminal})
        return shell

    def _exchange(self, spec: Spec, receive: Callable[[bytes], object] = id) -> Observation:
        request = _allowed(spec).model_dump_json().encode() + b"\n"
        watchdog = threading.Timer(self._limits.seconds + GRACE_SECONDS, self._channel.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            with self._cancellation.stopping(self._channel.kill):
                # If it has died, its last output says more than a broken pipe.
                with suppress(OSError):
                    self._channel.send(request)
                return self._reply(receive)
        finally:
            watchdog.cancel()

    def _reply(self, receive: Callable[[bytes], object]) -> Observation:
        pending, last = bytearray(), bytearray()
        for chunk in self._channel.chunks:
            pending += chunk
            if len(pending) > LARGEST_REPLY:
                self._channel.kill()
                raise ObstacleError("sandbox", "the sandbox sent an oversized reply")
            *lines, pending = pending.split(b"\n") if b"\n" in chunk else [pending]
            for line in filter(None, lines):
                last = line
                try:
                    if line.startswith(STREAM_PREFIX.encode()):
                        receive(base64.b64decode(line[len(STREAM_PREFIX) :]))
                    elif reply := line.partition(REPLY_PREFIX.encode())[2]:
                        return Observation.model_validate_json(reply)
                except ValueError as error:
                    raise ObstacleError("sandbox", "the script garbled its result") from error
        last_line = (pending or last).decode(errors="replace").strip()[:300]
        raise ObstacleError("sandbox", f"the sandbox ended early: {last_line or 'no message'}")


def _allowed(spec: Spec) -> Spec:
    env = {name: text for name, text in spec.env.items() if not PROTECTED_VARIABLE.match(name)}
    return spec.but(env=env)


@contextmanager
def open_sandbox(
    backend: Backend,
    environment: Environment,
    limits: Limits,
    cancellation: Cancellation,
    turn: Turn = nullcontext,
) -> Iterator[LiveSandbox]:
    with backend.start(environment, limits) as channel:
        yield LiveSandbox(channel, limits, cancellation, turn, environment)


def with_replacements(run: Callable[[Spec], Observation], spec: Spec) -> Observation:
    left = (
        [one for one in replacements() if one.name in spec.replaceable] if spec.replaceable else []
    )
    made: list[str] = []
    while True:
        seen = run(spec)
        errors = [
            error
            for error in _errors(seen)
            if not any(says_the_same(reported, error) for reported in spec.reported_errors)
        ]
        needed = next((one for one in left if re.search(one.error, "\n".join(errors))), None)
        if needed is None:
            return seen.but(replaced=tuple(made))
        left.remove(needed)
        made.append(needed.name)
        files = {name: replaced(text, needed) for name, text in spec.files.items()}
        spec = spec.but(script=replaced(spec.script, needed), files=files)


def _errors(seen: Observation) -> list[str]:
    """A test runner shows an error only in its output, where a warning may say the same."""
    links = [link for one in (*seen.caught, seen.uncaught) if one for link in one.chain]
    written = quoted_errors(seen.output) if seen.exit_code and not links else ()
    return [*(one.message for one in links), *(one.message for one in written)]
