"""Runs `sweep`, `fetch`, `merge` and `post`, and prints what came of them."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from torch_repro.cli import arguments
from torch_repro.cli.terminal import Lines, interruptible, showing_progress
from torch_repro.github.backlog import FETCHED_SIGN
from torch_repro.model.config import Config
from torch_repro.sweep import database, run
from torch_repro.sweep import post as posting
from torch_repro.sweep.items import Filters, is_swept
from torch_repro.sweep.outputs import FINDINGS, PAGE, SIGNS, TABLE
from torch_repro.util.errors import BadInputError
from torch_repro.util.files import LARGEST_FILE, has_content


def check_outputs(source: str, out: Path, json_file: Path | None, config_file: Path | None) -> None:
    inputs = arguments.input_files(source, config_file)
    for name in (FINDINGS, PAGE, TABLE) if out.is_dir() else ():
        arguments.check_writable(out / name, *inputs)
    arguments.check_writable(json_file, *inputs, out / database.FILE, out / run.FETCHED)
    folder = Path(source).resolve()
    if json_file and folder.is_dir() and is_swept(json_file.resolve(), folder, out):
        raise BadInputError(f"cannot write {json_file}: it would lie among the reports in {source}")


def check_own_files(out: Path, *, fetches: bool = False) -> None:
    for name, sign in SIGNS.items():
        _refuse_unless(out / name, sign, "a sweep")
    if fetches:
        check_is_fetched(out / run.FETCHED)


def check_is_fetched(path: Path) -> None:
    _refuse_unless(path, FETCHED_SIGN, "`fetch`")


def _refuse_unless(path: Path, sign: bytes, writer: str) -> None:
    if has_content(path):
        with path.open("rb") as file:
            if not re.match(sign, file.read(LARGEST_FILE), re.DOTALL):
                cause = f"{path} is there already, and {writer} did not write it"
                raise BadInputError(cause, "Choose another --out, or replace it with --force")


def sweep(
    order: run.Order, out: Path, config: Config, json_file: Path | None = None
) -> Counter[str]:
    with interruptible() as cancellation:
        with showing_progress() as progress:
            counts = run.sweep(order, out, config, progress, cancellation)
        _print_counts(counts, out)
        if json_file:
            arguments.write_json(json_file, (out / FINDINGS).read_text(encoding="utf-8").rstrip())
    return counts


def merge(folders: Sequence[Path], out: Path) -> None:
    _print_counts(run.merge(folders, out, Lines()), out)


def fetch(repository: str, filters: Filters, path: Path) -> int:
    return run.fetch(repository, filters, path, Lines())


def post(folder: Path, repository: str, config: Config, most: int) -> None:
    posted, left = posting.post(folder, repository, config, most, Lines())
    print(f"Posted on {posted} issues; {left} are left for the next run.")


def _print_counts(counts: Counter[str], out: Path) -> None:
    print(f"{counts.total()} reports: {out / PAGE}")
    for status, count in counts.most_common():
        print(f"{count:7}  {status}")
