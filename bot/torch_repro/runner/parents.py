"""Keeps sandboxes whose supervisor has imported torch, so that attempts can be forked from them."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from torch_repro.model.attempt import Observation, Spec
from torch_repro.runner.provisioner import Provisioner
from torch_repro.sandbox.backend import Environment
from torch_repro.sandbox.harness import CANNOT_SHARE
from torch_repro.sandbox.live import LiveSandbox
from torch_repro.source.forking import READ_LATE, can_fork
from torch_repro.util.errors import ObstacleError

# Each holds about 400 MB.
PARENTS_PER_JOB = 3
# A script that hangs only because it was forked waits for threads that are not there.
IDLE_SECONDS = 10


@dataclass(frozen=True, eq=False)
class _Parent:
    environment: Environment
    # Stands for the one report that it may serve. None if it is shared.
    owner: object
    sandbox: LiveSandbox
    held: ExitStack

    def serves(self, environment: Environment, owner: object) -> bool:
        own, wanted = self.environment.imports, environment.imports
        # Importing Dynamo changes torch, so a script that does not need it must not get it.
        has_imports = own == wanted or (wanted[1:] and {*wanted} <= {*own})
        is_same = replace(environment, imports=own) == self.environment
        return bool(has_imports) and is_same and self.owner is owner


class Parents:
    def __init__(self, jobs: int = 1, *, are_shared: bool = False) -> None:
        """Shared ones serve several reports, where the sandbox can keep their attempts apart."""
        self._most, self._are_shared = jobs * PARENTS_PER_JOB, are_shared
        self._lock = threading.Lock()
        # The least recently used first.
        self._idle: list[_Parent] = []

    def run(
        self,
        provisioner: Provisioner,
        environment: Environment,
        held: ExitStack,
        owner: object,
        spec: Spec,
    ) -> Observation | None:
        """None where forking gives no answer. A new parent takes over what is `held`."""
        idle = min(IDLE_SECONDS, spec.idle_seconds or IDLE_SECONDS)
        forked = spec.but(fork_with=environment.imports, idle_seconds=idle)
        try:
            with self._taken(provisioner, environment, held, owner) as sandbox:
                seen = sandbox.stopped_by(provisioner.cancellation).run(forked)
        except ObstacleError as error:
            self._are_shared &= CANNOT_SHARE not in error.subject
            return None
        is_busy = seen.limit == "time" and seen.idle_seconds < idle
        return seen if is_busy or not seen.limit else None

    def close(self, owner: object = ...) -> None:
        """Those of one report, or else all."""
        with self._lock:
            ended = [one for one in self._idle if owner in (..., one.owner)]
            self._idle = [one for one in self._idle if one not in ended]
        for one in ended:
            one.held.close()

    @contextmanager
    def _taken(
        self, provisioner: Provisioner, environment: Environment, held: ExitStack, owner: object
    ) -> Iterator[LiveSandbox]:
        # The parent could import a library's checkout, which is a stranger's code.
        is_trusted = "/opt/source" not in environment.mounts
        if self._are_shared and is_trusted and provisioner.backend.can_be_shared:
            environment, owner = replace(environment, is_shared=True), None
        with self._lock:
            parent = next((one for one in self._idle[::-1] if one.serves(environment, owner)), None)
            self._idle = [one for one in self._idle if one is not parent]
        if parent is None:
            sandbox = held.enter_context(provisioner.start(environment))
            parent = _Parent(environment, owner, sandbox, held.pop_all())
        with parent.held:
            yield parent.sandbox
            parent = replace(parent, held=parent.held.pop_all())
        with self._lock:
            self._idle.append(parent)
            ended, self._idle = self._idle[: -self._most], self._idle[-self._most :]
        for one in ended:
            one.held.close()


def is_forkable(spec: Spec) -> bool:
    sources = (spec.script, *(text for name, text in spec.files.items() if name.endswith(".py")))
    is_plain = spec.env.keys() <= READ_LATE and not (spec.processes or spec.tests)
    return spec.may_fork and is_plain and all(map(can_fork, sources))
