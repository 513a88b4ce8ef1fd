"""Small entries of the tests' own."""

import yaml

from torch_repro.features.workarounds.catalogue import Description, Entry

ABOUT = {
    "schema": 1,
    "title": "Make the tensor contiguous",
    "kind": "limit",
    "explanation": "The frobnicator reads memory in order.",
    "affected": ">=2.0",
    "signature": {"messages": ["expected a contiguous tensor"]},
}
FAILING = "import torch\ntorch.bug('2.0.0')\n"
WORKAROUND = "import torch\ntorch.ones(1)\n"


def entry(name="contiguous", **about):
    return Entry(name, Description.model_validate(ABOUT | about), FAILING, WORKAROUND)


def write_entry(catalogue, name="contiguous", failing=FAILING, workaround=WORKAROUND, **about):
    folder = catalogue / name
    folder.mkdir(parents=True)
    (folder / "entry.yml").write_text(yaml.safe_dump(ABOUT | about))
    (folder / "failing.py").write_text(failing)
    (folder / "workaround.py").write_text(workaround)
    return folder
