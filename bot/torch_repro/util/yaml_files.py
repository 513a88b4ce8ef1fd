"""Reads a YAML file into a value. Each mistake is named with its line."""

from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError

from torch_repro.util.errors import BadInputError
from torch_repro.util.values import Problem, did_you_mean, problems_of

Model = TypeVar("Model", bound=BaseModel)
LONGEST_SHOWN_VALUE = 80


class _Loader(yaml.SafeLoader):
    """Keeps decimals as text, or `3.10` would be read as `3.1`."""


_Loader.add_constructor("tag:yaml.org,2002:float", lambda loader, node: node.value)


def parse_yaml(model: type[Model], content: str, name: str | Path) -> Model:
    try:
        tree, data = yaml.compose(content, _Loader), yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        for mark in filter(None, (error.context_mark, error.problem_mark)):
            mark.name = str(name)
        raise BadInputError(f"{name} is not valid YAML: {error}") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise BadInputError(f"{name} is not valid YAML: {error}") from error
    if repeated := _repeated_key(tree):
        line = repeated.start_mark.line + 1
        raise BadInputError(f"{name}, line {line}: {repeated.value}: the key is given twice")
    try:
        return _validated(model, _without_empty_sections(model, data or {}))
    except ValidationError as error:
        lines = (
            f"{name}, line {line_of_key(content, one.place)}: {one.name}: {_explain(model, one)}"
            for one in problems_of(error)
        )
        raise BadInputError("\n".join(lines)) from error


def line_of_key(content: str, place: tuple[int | str, ...]) -> int:
    node, line = yaml.compose(content, _Loader), 1
    for part in place:
        if isinstance(node, yaml.SequenceNode) and isinstance(part, int):
            node = node.value[part]
            line = node.start_mark.line + 1
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if key.value == str(part):
                    line, node = key.start_mark.line + 1, value
                    break
    return line


def _validated(model: type[Model], data: Any) -> Model:
    """A keyword, such as `docker`, counts in any letter case."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        for one in error.errors():
            if one["type"] == "literal_error" and isinstance(word := one["input"], str):
                *path, last = one["loc"]
                is_key = last == "[key]"
                holder = reduce(getitem, path[: -1 if is_key else None], data)
                if is_key:
                    holder[word.lower()] = holder.pop(word)
                else:
                    holder[last] = word.lower()
    return model.model_validate(data)


def _without_empty_sections(model: type[BaseModel], data: Any) -> Any:
    """A section whose lines are all commented out reads as null."""
    if not isinstance(data, dict):
        return data
    known = model.model_fields
    return {key: value for key, value in data.items() if value is not None or key not in known}


def _repeated_key(tree: yaml.Node | None) -> yaml.Node | None:
    todo, visited = [tree], set()
    while todo:
        node = todo.pop()
        # An alias can make a node its own child.
        if node in visited:
            continue
        visited.add(node)
        if isinstance(node, yaml.SequenceNode):
            todo += node.value
        elif isinstance(node, yaml.MappingNode):
            keys: dict[str, yaml.Node] = {}
            for key, value in node.value:
                if keys.setdefault(str(key.value), key) is not key:
                    return key  # type: ignore[no-any-return]
                todo.append(value)
    return None


def _explain(model: type[BaseModel], problem: Problem) -> str:
    if problem.is_unknown_key:
        known = _keys_at(model, problem.place[:-1])
        hint = did_you_mean(str(problem.place[-1]), known, f"the keys here are {', '.join(known)}")
        return f"unknown key; {hint}"
    if isinstance(problem.value, dict):
        return problem.message
    return f"{problem.message}, not {repr(problem.value)[:LONGEST_SHOWN_VALUE]}"


def _keys_at(model: Any, place: tuple[int | str, ...]) -> list[str]:
    for part in place:
        model = get_args(model)[0] if isinstance(part, int) else model.model_fields[part].annotation
    return [field.alias or name for name, field in getattr(model, "model_fields", {}).items()]
