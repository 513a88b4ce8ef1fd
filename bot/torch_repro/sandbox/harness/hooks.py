"""Seeds and configures modules as the script imports them.

Importing them first would be simpler, but scripts set variables that torch reads on import.
"""

from __future__ import annotations

import ctypes
import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec
from operator import methodcaller
from types import ModuleType
from typing import Any, Callable

# With this, glibc fills each allocation with the complement of the byte that it is given.
M_PERTURB = -6
SEEDED = {"random": "seed", "numpy.random": "seed", "torch": "manual_seed"}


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


def prepare(spec: dict[str, Any], with_dynamo: Callable[[Any], object] = id) -> None:
    if spec["memory_fill"] is not None:
        ctypes.CDLL(None).mallopt(M_PERTURB, 0xFF ^ spec["memory_fill"])
    actions: dict[str, Callable[[Any], object]] = {
        **{name: methodcaller(function, spec["seed"]) for name, function in SEEDED.items()},
        "torch._dynamo": with_dynamo,
        "torch._inductor.config": lambda module: _configure_inductor(module, spec["eager_random"]),
    }
    AfterImport(actions).install()


def _configure_inductor(config: Any, eager_random: bool) -> None:
    if eager_random:
        config.fallback_random = True
    # Inductor spends ten seconds proving that g++ knows the AVX that the CPU has. Every g++
    # that can compile torch's headers does.
    unset = getattr(getattr(config, "cpp", None), "vec_isa_ok", False) is None
    if unset and os.uname().machine == "x86_64":
        config.cpp.vec_isa_ok = True
