"""Seeds and configures modules as the script imports them.

Importing them first would be simpler, but scripts set variables that torch reads on import.
"""

from __future__ import annotations

import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable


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


def prepare(spec: dict[str, Any]) -> None:
    seed = spec["seed"]
    actions: dict[str, Callable[[Any], object]] = {
        "random": lambda module: module.seed(seed),
        "numpy.random": lambda module: module.seed(seed),
        "torch": lambda module: module.manual_seed(seed),
    }
    if spec["eager_random"]:
        actions["torch._inductor.config"] = lambda module: setattr(module, "fallback_random", True)
    AfterImport(actions).install()
