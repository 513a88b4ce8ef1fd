"""Makes two nightlies, a day apart, from the 2.1.0 wheel and the Python files of real commits.

They are put straight into the store, so nothing is downloaded or unpacked.
"""

import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks.commit_draw import BRANCH_POINT
from torch_repro.app.context import make_provisioner
from torch_repro.builds.git import Git, GitHistory
from torch_repro.builds.installer import commit_of
from torch_repro.builds.listing import list_all
from torch_repro.builds.store import SITE
from torch_repro.model.config import Config, Indexes
from torch_repro.runner.overlays import TORCH_PACKAGES, is_overlaid
from torch_repro.runner.provisioner import Needs
from torch_repro.sandbox.choosing import choose_backend
from torch_repro.util.cancellation import Cancellation
from torch_repro.util.progress import Messages

CUT = time(7, 30, tzinfo=UTC)


@contextmanager
def listing(wheels: list[str]) -> Iterator[str]:
    """The address of an index that lists these wheels, and serves none."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "torch").mkdir()
        links = (f'<a href="{wheel}">{wheel}</a>' for wheel in wheels)
        Path(folder, "torch/index.html").write_text("\n".join(links))
        handler = partial(SimpleHTTPRequestHandler, directory=folder)
        with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            yield f"http://127.0.0.1:{server.server_port}"
            server.shutdown()


def lay_over(wheel: Path, history: GitHistory, commit: str, layer: Path, _scratch: Path) -> None:
    shutil.copytree(wheel, layer, symlinks=True, copy_function=os.link, dirs_exist_ok=True)
    base = commit_of(wheel)
    assert base
    files = [
        one for one in history.differences(base, commit, TORCH_PACKAGES) if is_overlaid(one.path)
    ]
    blobs = history.blobs({file.after for file in files if file.after})
    contents = {file.path: file.after and blobs[file.after] for file in files}
    version = (wheel / SITE / "torch/version.py").read_text()
    contents["torch/version.py"] = version.replace(base, commit).encode()
    for path, content in contents.items():
        target = layer / SITE / path
        target.unlink(missing_ok=True)
        if isinstance(content, bytes):
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)


@contextmanager
def nightlies_around(
    commit: str, python: str, config: Config
) -> Iterator[tuple[Config, list[str]]]:
    """A config whose index lists the nightly before the commit and the one after it."""
    history = GitHistory(Git(Path(config.commits.history or ""), Cancellation()))
    landed = datetime.fromtimestamp(int(history.git("log", "-1", "--format=%ct", commit)), UTC)
    cut = datetime.combine(landed.date(), CUT)
    cuts = [cut - timedelta(days=1), cut] if landed <= cut else [cut, cut + timedelta(days=1)]
    tag = f"cp{python.replace('.', '')}"
    with ExitStack() as held:
        versions = [f"2.1.0.dev{one:%Y%m%d}" for one in cuts]
        wheels = [f"torch-{one}-{tag}-{tag}-linux_x86_64.whl" for one in ("2.1.0", *versions)]
        indexes = Indexes(pypi=held.enter_context(listing(wheels)), releases=None, nightlies=None)
        served = config.model_copy(update={"indexes": indexes})
        backend = choose_backend(config.sandbox, config.images, Messages())
        real, made = (
            make_provisioner(one, backend, list_all(one.indexes), Messages())
            for one in (config, served)
        )
        needs = Needs(python=python, python_is_fixed=True)
        wheel = held.enter_context(real.installer.compose(real.wanted("2.1.0", needs)))["torch"]
        for version, moment in zip(versions, cuts, strict=True):
            tip = history.git("rev-list", "-1", f"--before={moment.isoformat()}", BRANCH_POINT)
            make = partial(lay_over, wheel, history, tip.strip())
            recipe = replace(made.torch_recipe(made.wanted(version, needs)), make=make)
            held.callback(made.store.remove, recipe.name)
            held.enter_context(made.store.use(recipe))
        yield served, versions
