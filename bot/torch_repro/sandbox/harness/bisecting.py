"""Sets one step of torch's CompilerBisector, and notes the parts that it can turn off."""

from __future__ import annotations

import importlib
import os
from typing import Any, Callable

from . import encodable
from .hooks import Watcher

MOST_NAMES = 5000


class BisectorStep(Watcher):
    def __init__(self, step: dict[str, Any]) -> None:
        self._step = step
        self._subsystems: dict[str, list[str]] = {}
        self._applied: dict[str, list[str]] = {}
        # On 2.6 and 2.7, `torch.compile` asks for this before it imports Dynamo.
        os.environ["TORCH_BISECT_BACKEND"] = step["backend"]

    def watch_dynamo(self, _dynamo: Any) -> None:
        try:
            module: Any = importlib.import_module("torch._inductor.compiler_bisector")
        except ImportError:
            return
        bisector, backend, subsystem = (
            module.CompilerBisector,
            self._step["backend"],
            self._step["subsystem"],
        )
        self._subsystems = {
            name: [one.name for one in parts] for name, parts in module.BACKENDS.items()
        }
        bisector.bisection_enabled = True
        bisector.update_bisect_status(backend, subsystem or "")
        if subsystem:
            bisector.update_run_state(
                backend, bisector.get_subsystem_object(backend, subsystem), "test_disable"
            )
        os.environ["TORCH_BISECT_MAX"] = str(self._step["last"])
        module.get_env_val.cache_clear()
        is_off = bisector.disable_subsystem

        def disable_subsystem(
            where: str, part: str, describe: Callable[[], str] | None = None
        ) -> Any:
            name = encodable(describe()) if describe else ""
            names = self._applied.setdefault(part, [])
            names += [name] * (where == backend and len(names) < MOST_NAMES)
            if self._step["name"]:
                return (where, part, name) == (backend, subsystem, self._step["name"])
            return is_off(where, part, describe)

        bisector.disable_subsystem = disable_subsystem

    def result(self) -> dict[str, Any]:
        return {"subsystems": self._subsystems, "applied": self._applied}
