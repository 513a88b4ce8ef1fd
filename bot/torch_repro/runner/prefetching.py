"""Installs the builds that a bisection may want next, on cores that would be idle."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from torch_repro.builds.installer import BuildRequest
from torch_repro.model.library import Additions
from torch_repro.runner.provisioner import Provisioner
from torch_repro.util.cancellation import Cancellation, CancelledError
from torch_repro.util.errors import ObstacleError

POLL_SECONDS = 0.2


class Prefetcher:
    def __init__(self, provisioner: Provisioner) -> None:
        self._provisioner = provisioner
        # By layer, until they turn out right or wrong.
        self._guesses: dict[str, _Guess] = {}
        self._threads: list[threading.Thread] = []

    def aim(
        self, needed: Sequence[BuildRequest], likely: Sequence[BuildRequest], idle: int
    ) -> None:
        """Settles the last guesses, and starts up to `idle` new ones."""
        installer = self._provisioner.installer
        right = {installer.torch_recipe(wanted).name for wanted in (*needed, *likely)}
        for name in list(self._guesses):
            if name not in right:
                self._guesses.pop(name).settle(keep=False)
        for wanted in needed:
            if guess := self._guesses.pop(installer.torch_recipe(wanted).name, None):
                guess.settle(keep=True)
        for wanted in likely:
            recipe = installer.torch_recipe(wanted)
            if len(self._guesses) >= idle:
                break
            is_new = recipe.name not in self._guesses and not installer.store.has(recipe)
            # A guess must not evict anything, now or when the needed builds arrive.
            if is_new and installer.store.has_room(recipe.expected_bytes * (len(needed) + idle)):
                guess = self._guesses[recipe.name] = _Guess(self._provisioner, wanted, needed)
                self._threads.append(threading.Thread(target=guess.run))
                self._threads[-1].start()

    def close(self) -> None:
        self.aim((), (), 0)
        for thread in self._threads:
            thread.join()


class _Guess:
    def __init__(
        self, provisioner: Provisioner, wanted: BuildRequest, needed: Sequence[BuildRequest]
    ) -> None:
        self._needed = [provisioner.installer.torch_recipe(one) for one in needed]
        self._provisioner = provisioner
        self._wanted = replace(wanted, full=False, packages={}, additions=Additions())
        self._cancellation, self._settled, self._keep = Cancellation(), threading.Event(), False

    def settle(self, *, keep: bool) -> None:
        self._keep = keep
        if not keep:
            self._cancellation.cancel()
        self._settled.set()

    def run(self) -> None:
        installer = self._provisioner.installer
        # One download fills two cores or the line, so a second would only slow the first.
        while not all(
            one.name in installer.downloaded or installer.store.has(one) for one in self._needed
        ):
            if self._settled.wait(POLL_SECONDS):
                return
        # An obstacle shows again, and is reported, if the build is really needed.
        with (
            suppress(CancelledError, ObstacleError),
            self._provisioner.stopped_by(self._cancellation) as provisioner,
            provisioner.installer.compose(self._wanted),
        ):
            pass
        self._settled.wait()
        if not self._keep:
            installer.store.remove(installer.torch_recipe(self._wanted).name)
