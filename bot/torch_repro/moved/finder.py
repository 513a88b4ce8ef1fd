"""The import hook that serves the table of moved names."""

import sys
import warnings
from collections.abc import Callable, Sequence
from functools import partial, wraps
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import FunctionType, ModuleType
from typing import Any

from torch_repro.moved.table import MODULES, NAMES, PARTS

PREFIX = "torch_repro."
_HOMES = {home for homes in MODULES.values() for home in homes}


def serve_moved_names() -> None:
    sys.meta_path.insert(0, _Finder())


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        relative = name.removeprefix(PREFIX)
        if relative == name or not (relative in MODULES or relative in _HOMES):
            return None
        spec = PathFinder.find_spec(name, path)
        # A folder without a source file is what an upgrade leaves of a package that moved.
        if spec and spec.origin:
            spec.loader = _PresentLoader(name, spec.origin)
            return spec
        is_package = any(other.startswith(f"{relative}.") for other in MODULES)
        return ModuleSpec(name, _AbsentLoader(), is_package=is_package)  # type: ignore[arg-type]


class _PresentLoader(SourceFileLoader):
    """For a module of today that lost a name, or that holds a released class."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        was_released = module.__name__.removeprefix(PREFIX) in MODULES
        for name, value in list(vars(module).items()):
            if isinstance(value, type) and value.__module__ == module.__name__:
                _add_old_parts(value)
            elif was_released and isinstance(value, FunctionType):
                setattr(module, name, _taking_old_keywords(value))
        if was_released:
            vars(module)["__getattr__"] = partial(_moved_name, module.__name__)


class _AbsentLoader:
    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        _warn(module.__name__, PREFIX + MODULES[module.__name__.removeprefix(PREFIX)][0])
        vars(module)["__getattr__"] = partial(_moved_name, module.__name__)


def _moved_name(module: str, name: str) -> object:
    relative = module.removeprefix(PREFIX)
    if name == "__all__" and not hasattr(sys.modules[module], "__file__"):
        names = (one for home in MODULES[relative] for one in vars(import_module(PREFIX + home)))
        renamed = (old.partition(":")[2] for old in NAMES if old.startswith(f"{relative}:"))
        return [one for one in (*names, *renamed) if not one.startswith("_")]
    renamed_to = NAMES.get(f"{relative}:{name}")
    places = [renamed_to] if renamed_to else [f"{home}:{name}" for home in MODULES[relative]]
    # A submodule is left to the import system, which asks the finder for it.
    if not name.startswith("__") and f"{relative}.{name}" not in MODULES:
        for home, _, new_name in (place.partition(":") for place in places):
            if new_name in (found := vars(import_module(PREFIX + home))):
                _warn(f"{module}.{name}", f"{PREFIX}{home}.{new_name}")
                value = found[new_name]
                return _taking_old_keywords(value) if isinstance(value, FunctionType) else value
    raise AttributeError(f"module {module!r} has no attribute {name!r}")


def _add_old_parts(cls: type) -> None:
    own = {*vars(cls), *vars(cls).get("__annotations__", ())}
    for name, member in list(vars(cls).items()):
        if isinstance(member, FunctionType):
            # Also the attributes that its methods set.
            own.update(member.__code__.co_names if name == "__init__" else ())
            if (taking := _taking_old_keywords(member)) is not member:
                setattr(cls, name, taking)
    for old, new in PARTS.items():
        if new in own and old not in own and not hasattr(cls, "model_fields"):
            setattr(cls, old, _OldAttribute(old, new))


class _OldAttribute:
    def __init__(self, old: str, new: str) -> None:
        self._old, self._new = old, new

    def __get__(self, instance: object, owner: type) -> object:
        if instance is None:
            return getattr(owner, self._new, self)
        _warn(f"{owner.__name__}.{self._old}", self._new)
        return getattr(instance, self._new)


def _taking_old_keywords(function: Callable[..., Any]) -> Callable[..., Any]:
    code = getattr(function, "__wrapped__", function).__code__
    taken = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    renamed = {old: new for old, new in PARTS.items() if new in taken and old not in taken}
    if not renamed:
        return function

    @wraps(function)
    def taking(*args: Any, **kwargs: Any) -> Any:
        for old in kwargs.keys() & renamed.keys():
            _warn(f"the argument {old}", renamed[old])
            kwargs[renamed[old]] = kwargs.pop(old)
        return function(*args, **kwargs)

    return taking


def _warn(old: str, new: str) -> None:
    message = f"{old} is now {new}. Only the API in docs/api.md is offered"
    warnings.warn(message, DeprecationWarning, stacklevel=3)
