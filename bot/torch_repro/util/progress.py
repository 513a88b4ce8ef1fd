"""Lets long work report its progress."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol


class Progress(Protocol):
    def task(self, description: str) -> AbstractContextManager[None]:
        """Shows one piece of work for as long as it lasts."""

    def stage(self, description: str, done: int, left: int) -> None:
        """Shows how far the whole inquiry is. `left` is an estimate."""

    def say(self, message: str) -> None: ...


class Messages:
    """Progress as lines of text, each handed to a function. Without one it is silent."""

    def __init__(self, receive: Callable[[str], object] | None = None) -> None:
        self._receive = receive

    @contextmanager
    def task(self, description: str) -> Iterator[None]:
        self.say(f"  {description}")
        started = time.monotonic()
        yield
        self.say(f"  {description}: done in {time.monotonic() - started:.0f} s")

    def stage(self, description: str, done: int, left: int) -> None:
        self.say(f"{description} ({done} runs done, about {left} left)")

    def say(self, message: str) -> None:
        if self._receive:
            self._receive(message)
