"""Replaces pretrained weights and data sets by random ones, where they are only scenery."""

import ast
import re
from collections.abc import Iterator, Sequence

from torch_repro.model.claim import QuotedError
from torch_repro.source.syntax import (
    Edit,
    apply_edits,
    end_of,
    full_name,
    import_origins,
    parse,
    replace_node,
)

# The shape of one image, and the number of classes.
DATA_SETS = {
    "CIFAR10": ((3, 32, 32), 10),
    "CIFAR100": ((3, 32, 32), 100),
    "FashionMNIST": ((1, 28, 28), 10),
    "KMNIST": ((1, 28, 28), 10),
    "MNIST": ((1, 28, 28), 10),
    "STL10": ((3, 96, 96), 10),
    "SVHN": ((3, 32, 32), 10),
}
# Enough for several batches, and few enough for an epoch on the CPU.
IMAGES = 512
TRANSFORMS = ("transform", "target_transform")
ABOUT_THE_DOWNLOAD = re.compile(
    r"download|https?://|urlopen|HTTP ?Error|certificate|checksum|hash value|corrupt|pretrained"
    r"|state_dict|unpickl|_Weights",
    re.IGNORECASE,
)
# Without their own weights, these fetch a backbone's.
WITH_BACKBONE = re.compile(r"torchvision\.models\.(detection|segmentation)\.")


def replace_downloads(code: str, errors: Sequence[QuotedError]) -> tuple[str, list[str]]:
    tree = parse(code)
    if tree is None or any(ABOUT_THE_DOWNLOAD.search(error.message) for error in errors):
        return code, []
    # A check of its own may hold only for the real numbers.
    if "assert" in code and all(error.kind in (None, "AssertionError") for error in errors):
        return code, []
    origins = import_origins(tree)
    found = []
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        called = full_name(call.func, origins)
        found += [*_random_weights(call, called), *_random_data(call, called)]
    return apply_edits(code, (edit for edit, _ in found)), [repair for _, repair in found]


def _random_weights(call: ast.Call, called: str) -> Iterator[tuple[Edit, str]]:
    is_timm = called.startswith("timm.")
    if not (is_timm or called.startswith("torchvision.models.")):
        return
    repair = f"gave {called.rpartition('.')[2]} random weights instead of downloaded ones"
    if is_timm or called.endswith(".get_model"):
        repair = "gave the model random weights instead of downloaded ones"
    given = {keyword.arg: keyword.value for keyword in call.keywords}
    none = {"weights": "None", "weights_backbone": "None", "pretrained": "False"}
    edits = [
        replace_node(given[name], nothing)
        for name, nothing in none.items()
        if name in given and ast.unparse(given[name]) not in ("None", "False")
    ]
    if call.args and re.fullmatch(r"True|[\w.]+_Weights\.\w+", ast.unparse(call.args[0])):
        edits.append(replace_node(call.args[0], "None"))
    if edits and WITH_BACKBONE.match(called) and "weights_backbone" not in given:
        end = max([*map(end_of, call.args), *map(end_of, call.keywords)])
        edits.append(Edit(end, end, ", weights_backbone=None"))
    yield from ((edit, repair) for edit in edits)


def _random_data(call: ast.Call, called: str) -> Iterator[tuple[Edit, str]]:
    module, _, name = called.rpartition(".")
    if name in DATA_SETS and module.startswith("torchvision.datasets"):
        shape, classes = DATA_SETS[name]
        given = (
            {} if name in ("STL10", "SVHN") else dict(zip(TRANSFORMS, call.args[2:], strict=False))
        )
        given |= {one.arg: one.value for one in call.keywords if one.arg and one.arg in TRANSFORMS}
        kept = "".join(f", {key}={ast.unparse(value)}" for key, value in given.items())
        fake = f"torchvision.datasets.FakeData({IMAGES}, {shape}, {classes}{kept})"
        yield replace_node(call, fake), f"replaced {name} by {IMAGES} random images"
