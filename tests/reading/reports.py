"""Shorthands for writing small reports."""

from torch_repro.model.report import Reply, Report
from torch_repro.reading.read import read

SCRIPT = 'import torch\n\ndef f(x):\n    return x.to("cpu") + 1\n\nprint(f(torch.ones(2)))\n'


def fence(text, tag="python"):
    return f"```{tag}\n{text.rstrip()}\n```\n"


def reading(body, title="", replies=(), gpu=False, **options):
    posts = tuple(Reply(body=text, url=f"reply-{n}") for n, text in enumerate(replies))
    return read(Report(body=body, title=title, replies=posts), gpu=gpu, **options)


def best(body, title="It fails", **options):
    return reading(body, title, **options).candidates[0]


def repaired(code, **options):
    return best(fence(code), **options)
