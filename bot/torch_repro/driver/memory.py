"""Remembers attempts, so that an unchanged script is not run twice on an unchanged build."""

import shutil
import time
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from pydantic import ValidationError

from torch_repro.builds.store import digest
from torch_repro.inquiry.model import Attempt

# At some 10 kB an attempt, a week of them is small beside one build.
KEPT_SECONDS = 7 * 24 * 3600


class Memory:
    def __init__(self, home: Path) -> None:
        self._folder = home / "attempts"

    def recall(self, inputs: object) -> Attempt | None:
        try:
            return Attempt.model_validate_json(self._path(inputs).read_bytes())
        except (OSError, ValidationError):
            return None

    def remember(self, inputs: object, attempt: Attempt) -> None:
        # Trouble and limits depend on the moment.
        if attempt.observation and not attempt.observation.limit:
            with suppress(OSError):
                self._folder.mkdir(exist_ok=True)
                draft = self._folder / uuid4().hex
                draft.write_text(attempt.model_dump_json(), encoding="utf-8")
                draft.replace(self._path(inputs))

    def forget_old(self) -> None:
        for path in self._folder.glob("*"):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > KEPT_SECONDS:
                    path.unlink()

    def forget_all(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _path(self, inputs: object) -> Path:
        return self._folder / f"{digest(inputs)}.json"
