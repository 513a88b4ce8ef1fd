"""Notes which line of the script wrote each piece of output.

Patching `print` would change Dynamo's graph breaks, so the streams are wrapped.
"""

from __future__ import annotations

import ast
import sys
from typing import Any, TextIO

from . import SCRIPT, children, encodable, errors
from .hooks import Watcher
from .reach import Marker

MOST_CHARACTERS = 100_000
MOST_CAUGHT = 8


class Trace(Watcher):
    def __init__(self, spec: dict[str, Any]) -> None:
        self.prints: list[list[Any]] = []
        self.caught: list[BaseException] = []
        self.room, self._spec = MOST_CHARACTERS, spec

    def start(self, tree: ast.Module) -> None:
        sys.stdout = TracedStream(sys.stdout, self, keeps_text=True)
        sys.stderr = TracedStream(sys.stderr, self, keeps_text=False)
        marker = Marker(self._spec)
        marker.install()
        marker.marked(tree)
        children.watch(self._spec)

    def result(self) -> list[list[Any]]:
        for error in self.caught:
            errors.note(error)
        return [[line, encodable(text)] for line, text in self.prints]


class TracedStream:
    def __init__(self, stream: TextIO, trace: Trace, keeps_text: bool) -> None:
        self._stream, self._trace, self._keeps_text = stream, trace, keeps_text

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        # It calls no Python function, since Dynamo would try to compile that.
        written = self._stream.write(text)
        trace = self._trace
        _, error, traceback = sys.exc_info()
        in_script = traceback is not None and traceback.tb_frame.f_code.co_filename == SCRIPT
        if error is not None and in_script and error not in trace.caught:
            trace.caught.append(error)
            del trace.caught[MOST_CAUGHT:]
        if self._keeps_text and trace.room > 0:
            frame: Any = sys._getframe(0)
            while frame is not None and frame.f_code.co_filename != SCRIPT:
                frame = frame.f_back
            line = (frame.f_lineno or 0) if frame else 0
            trace.room -= len(text) + 10
            if not trace.prints or trace.prints[-1][0] != line:
                trace.prints.append([line, ""])
            trace.prints[-1][1] += text[:MOST_CHARACTERS]
        return written


# Every version of Dynamo leaves frames with such a file name alone.
if sys.version_info >= (3, 8):
    for method in (TracedStream.write, TracedStream.__getattr__):
        method.__code__ = method.__code__.replace(co_filename="<frozen importlib.torch_repro>")
