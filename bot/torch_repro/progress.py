"""How long work reports on itself."""

from contextlib import AbstractContextManager
from typing import Protocol


class Progress(Protocol):
    def task(self, description: str) -> AbstractContextManager[None]:
        """Shows one piece of work for as long as it lasts."""

    def stage(self, description: str, done: int, left: int) -> None:
        """Shows how far the whole inquiry is. `left` is an estimate."""

    def say(self, message: str) -> None: ...
