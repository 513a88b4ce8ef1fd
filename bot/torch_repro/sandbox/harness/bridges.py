"""Lets a commit's Python files talk to binaries that were built later.

Each bridge covers one call between Python and C++ whose form has changed, and does nothing where
the two sides agree. Without them, no commit before such a change could run torch.compile.
"""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable

from .hooks import AfterImport


def install() -> None:
    actions: dict[str, Callable[[Any], object]] = {
        "torch._C": _to_binaries,
        "torch.library": _to_library,
        "torch.fx.experimental.symbolic_shapes": _to_symbols,
    }
    AfterImport(actions).install()


def _to_binaries(native: Any) -> None:
    # Public names became private ones: `has_mps` is now `_has_mps`.
    for name in [name for name in vars(native) if name.startswith("_has_")]:
        vars(native).setdefault(name[1:], getattr(native, name))
    dynamo = getattr(native, "_dynamo", None)
    frames = getattr(dynamo, "eval_frame", None)
    # Only the binaries of torch 2.1 have both, and only they meet Python from before the change.
    if dynamo and hasattr(frames, "_CacheEntry") and hasattr(frames, "set_guard_fail_hook"):
        _frame_hook(dynamo.eval_frame)
        _tensor_guards(dynamo.guards)


def _to_symbols(shapes: Any) -> None:
    """The binaries ask a symbolic number more than they used to."""
    node = vars(shapes).get("SymNode")
    methods: dict[str, Callable[..., object]] = {
        "has_hint": lambda self: self.hint is not None,
        "maybe_as_int": lambda self: None if self.expr.free_symbols else int(self.expr),
        "expect_true": lambda self, file, line: self.guard_bool(file, line),
    }
    for name, method in methods.items():
        if node and not hasattr(node, name):
            setattr(node, name, method)


def _to_library(library: Any) -> None:
    """The binaries compare every kernel that Python registers with this one."""
    vars(library).setdefault("fallthrough_kernel", lambda: None)


def _parameters(function: Callable[..., object]) -> list[str]:
    return list(inspect.signature(function, follow_wrapped=False).parameters)


def _frame_hook(frames: Any) -> None:
    """Dynamo's callback once got a count for the cache's entries, and no state."""
    set_hook, set_failure_hook = frames.set_eval_frame, frames.set_guard_fail_hook

    def bridged(callback: Any) -> Any:
        def call(frame: Any, entry: Any, state: Any) -> Any:
            size = 0
            while entry is not None:
                size, entry = size + 1, entry.next
            guarded = callback(*(frame, size, state)[: callback.__code__.co_argcount])
            if guarded and guarded.check_fn.__code__.co_flags & inspect.CO_VARKEYWORDS:
                # Guards once took the frame's variables as keywords.
                check = guarded.check_fn
                guarded.check_fn = functools.wraps(check)(lambda variables: check(**variables))
            return guarded

        return functools.wraps(callback)(call)

    def set_eval_frame(callback: Any) -> Any:
        prior = set_hook(None)
        code = getattr(callback, "__code__", None)
        set_hook(bridged(callback) if code and "cache_size" in code.co_varnames[:2] else callback)
        return prior

    def set_guard_fail_hook(hook: Any) -> None:
        if hook and "index" not in _parameters(hook):
            set_failure_hook(lambda *given: hook(*given[:3], given[4]))
        else:
            set_failure_hook(hook)

    frames.skip_code(set_eval_frame.__code__)
    frames.set_eval_frame, frames.set_guard_fail_hook = set_eval_frame, set_guard_fail_hook


def _tensor_guards(guards: Any) -> None:
    """One switch for all sizes became a list for each tensor."""
    make = guards.TensorGuards

    def tensor_guards(*tensors: Any, dynamic_shapes: bool = False, **given: Any) -> Any:
        free = [[None] * tensor.dim() for tensor in tensors] if dynamic_shapes else None
        return make(
            *tensors, **(given or {"dynamic_dims_sizes": free, "dynamic_dims_strides": free})
        )

    guards.TensorGuards = tensor_guards
