"""Remembers attempts, so that an unchanged script is not run twice on an unchanged build."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from torch_repro.model.attempt import Attempt
from torch_repro.util.errors import BadInputError
from torch_repro.util.files import write_text
from torch_repro.util.values import digest

# At some 10 kB an attempt, a week of them is small beside one build.
KEPT_SECONDS = 7 * 24 * 3600


class AttemptCache:
    def __init__(self, home: Path, *, fresh: bool = False) -> None:
        """With `fresh`, attempts are remembered and none is recalled."""
        self._folder, self._fresh = home / "attempts", fresh
        # When each attempt that was recalled had been made, by `time.time`.
        self.recalled: list[float] = []
        self._started = time.time()

    def recall(self, inputs: object) -> Attempt | None:
        path = self._path(inputs)
        try:
            made, attempt = path.stat().st_mtime, Attempt.model_validate_json(path.read_bytes())
        except (OSError, ValidationError):
            return None
        # Only observations are remembered, so a file without one is damaged.
        if self._fresh or attempt.observation is None:
            return None
        if made < self._started:
            self.recalled.append(made)
        return attempt

    def remember(self, inputs: object, attempt: Attempt) -> None:
        # Obstacles and limits depend on the moment.
        if attempt.observation and not attempt.observation.limit:
            with suppress(OSError, BadInputError):
                self._folder.mkdir(exist_ok=True)
                write_text(self._path(inputs), attempt.model_dump_json())

    def forget_old(self) -> None:
        for path in self._folder.glob("*"):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > KEPT_SECONDS:
                    path.unlink()

    def forget_all(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _path(self, inputs: object) -> Path:
        return self._folder / f"{digest(inputs)}.json"
