"""Finds the Hub models that a script names."""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass

from torch_repro.source.syntax import dotted, parse

# By the function's last name: the position of the model's name, and its keywords.
LOADERS = {
    "from_pretrained": (0, ("pretrained_model_name_or_path", "pretrained_model_or_path")),
    "pipeline": (1, ("model", "tokenizer")),
    "SentenceTransformer": (0, ("model_name_or_path",)),
    "CrossEncoder": (0, ("model_name_or_path", "model_name")),
    "hf_hub_download": (0, ("repo_id",)),
    "snapshot_download": (0, ("repo_id",)),
}
NAME = re.compile(r"([A-Za-z0-9][\w.-]{0,95}/)?[A-Za-z0-9][\w.-]{0,95}", re.ASCII)
REVISION = re.compile(r"\w[\w.-]{0,63}", re.ASCII)
WITHOUT_WEIGHTS = re.compile(r"(Tokenizer(Fast)?|Config|Processor(Fast)?|FeatureExtractor)\.")


@dataclass(frozen=True)
class NamedModel:
    name: str
    revision: str
    # False if only its tokenizer or its config is loaded.
    weights: bool


def named_models(sources: Iterable[str]) -> list[NamedModel]:
    nodes = [node for tree in filter(None, map(parse, sources)) for node in ast.walk(tree)]
    texts = _texts_by_variable(nodes)

    def values(node: ast.expr) -> list[str]:
        return texts.get(dotted(node) or "", []) or _texts(node)

    calls = [node for node in nodes if isinstance(node, ast.Call)]
    # A folder that the script writes itself is no model of the Hub.
    own = {
        text
        for call in calls
        if re.search(r"\bsave\w*$", ast.unparse(call.func))
        for argument in (*call.args, *(keyword.value for keyword in call.keywords))
        for text in values(argument)
    }
    found: dict[str, NamedModel] = {}
    for call in calls:
        called = ast.unparse(call.func)
        position, keywords = LOADERS.get(called.rpartition(".")[2], (len(call.args), ()))
        given = {keyword.arg: keyword.value for keyword in call.keywords}
        arguments = [*call.args[position:][:1], *(given[one] for one in keywords if one in given)]
        revisions = values(given["revision"]) if "revision" in given else []
        revision = next(filter(REVISION.fullmatch, revisions), "main")
        for name in (name for argument in arguments for name in values(argument)):
            if NAME.fullmatch(name) and "--" not in name and name not in own:
                before = found.get(name, NamedModel(name, revision, weights=False))
                weights = before.weights or not WITHOUT_WEIGHTS.search(called)
                found[name] = NamedModel(name, before.revision, weights)
    return list(found.values())


def _texts(node: ast.expr | None) -> list[str]:
    if isinstance(node, ast.List | ast.Tuple):
        return [text for item in node.elts for text in _texts(item)]
    return [node.value] if isinstance(node, ast.Constant) and isinstance(node.value, str) else []


def _texts_by_variable(nodes: list[ast.AST]) -> dict[str, list[str]]:
    pairs: list[tuple[str | None, ast.expr | None]] = []
    for node in nodes:
        if isinstance(node, ast.Assign):
            pairs += [(dotted(target), node.value) for target in node.targets]
        elif isinstance(node, ast.AnnAssign):
            pairs.append((dotted(node.target), node.value))
        elif isinstance(node, ast.For):
            pairs.append((dotted(node.target), node.iter))
        elif isinstance(node, ast.arguments):
            pairs += zip((one.arg for one in node.args[::-1]), node.defaults[::-1], strict=False)
    texts: dict[str, list[str]] = {}
    for name, value in pairs:
        if name:
            texts.setdefault(name, []).extend(_texts(value))
    return texts
