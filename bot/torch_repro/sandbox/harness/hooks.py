"""Seeds and configures modules as the script imports them.

Importing them first would be simpler, but scripts set variables that torch reads on import.
"""

from __future__ import annotations

import ast
import gc
import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec
from operator import methodcaller
from types import ModuleType
from typing import Any, Callable, Iterator, Sequence

from . import PRECOMPILE_HEADERS

# With this, glibc fills freed memory with a byte, and each allocation with its complement.
M_PERTURB = -6
SEEDED = {"random": "seed", "numpy.random": "seed", "torch": "manual_seed"}
MOST_FAILED_IMPORTS = 300


class Watcher:
    """It watches one side of an attempt, and gives one key of its record."""

    def watch_torch(self, torch: Any) -> None:
        pass

    def watch_dynamo(self, dynamo: Any) -> None:
        pass

    def start(self, tree: ast.Module) -> None:
        pass

    def result(self) -> object:
        raise NotImplementedError


class FailedImports(Watcher):
    """As the last finder, it is asked only for the packages that no other has."""

    def __init__(self) -> None:
        self._names: dict[str, None] = {}

    def start(self, tree: ast.Module) -> None:
        sys.meta_path.append(self)

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if path is None:
            self._names[name] = None

    def find_distributions(self, context: Any = None) -> Iterator[Any]:
        self._names[getattr(context, "name", None) or ""] = None
        yield from ()

    def result(self) -> list[str]:
        return [name for name in self._names if name.isascii() and name][-MOST_FAILED_IMPORTS:]


class Compiled(Watcher):
    """Whether Dynamo has traced a function, for another purpose than export."""

    has_traced = False

    def watch_dynamo(self, dynamo: Any) -> None:
        graphs = getattr(sys.modules.get("torch._dynamo.output_graph"), "OutputGraph", None)
        if graphs is None:
            return
        make = graphs.__init__

        def make_and_note(graph: Any, *arguments: Any, **more: Any) -> None:
            make(graph, *arguments, **more)
            self.has_traced |= not getattr(graph, "export", False)

        graphs.__init__ = make_and_note

    def result(self) -> bool:
        return self.has_traced


class AfterImport:
    def __init__(self, actions: dict[str, Callable[[Any], object]]) -> None:
        self._actions = actions

    def install(self) -> None:
        for name in [name for name in self._actions if name in sys.modules]:
            self._actions.pop(name)(sys.modules[name])
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        action = self._actions.pop(name, None)
        if action is None:
            return None
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            # Libraries look a module up without importing it, so the action must stay.
            self._actions[name] = action
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_then_act(module: ModuleType) -> None:
            execute(module)
            action(module)

        spec.loader.exec_module = execute_then_act
        return spec  # type: ignore[no-any-return]


def seed(number: int) -> None:
    """Those that have been imported."""
    for name, function in SEEDED.items():
        getattr(sys.modules.get(name), function, id)(number)


def has_used_gpu() -> bool:
    return bool(getattr(sys.modules.get("torch.cuda"), "is_initialized", bool)())


def prepare(spec: dict[str, Any], watchers: Sequence[Watcher] = ()) -> None:
    def with_dynamo(dynamo: Any) -> None:
        for watcher in watchers:
            watcher.watch_dynamo(dynamo)

    def with_torch(torch: Any) -> None:
        torch.manual_seed(spec["seed"])
        for watcher in watchers:
            watcher.watch_torch(torch)

    if not spec["collects_garbage"]:
        gc.disable()
    if spec["memory_fill"] is not None:
        importlib.import_module("ctypes").CDLL(None).mallopt(M_PERTURB, 0xFF ^ spec["memory_fill"])
    actions: dict[str, Callable[[Any], object]] = {
        **{name: methodcaller(function, spec["seed"]) for name, function in SEEDED.items()},
        "torch": with_torch,
        "torch._dynamo": with_dynamo,
        "torch._inductor.config": lambda module: _configure_inductor(module, spec["float64"]),
        # Its other checks compile a library, and then import torch again only to load that.
        "torch._inductor.cpu_vec_isa": lambda module: setattr(module.VecISA, "_avx_py_load", ""),
    }
    AfterImport(actions).install()


def _configure_inductor(config: Any, eager_random: bool) -> None:
    if eager_random:
        config.fallback_random = True
    # Before 2.12, Inductor does not read the variable.
    if os.environ.get(PRECOMPILE_HEADERS) == "0" and hasattr(
        config, "cpp_cache_precompile_headers"
    ):
        config.cpp_cache_precompile_headers = False
    # Inductor spends ten seconds proving that g++ knows the AVX that the CPU has. Every g++
    # that can compile torch's headers does.
    unset = getattr(getattr(config, "cpp", None), "vec_isa_ok", False) is None
    if unset and os.uname().machine == "x86_64":
        config.cpp.vec_isa_ok = True
