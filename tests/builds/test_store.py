import errno
import os
import platform
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.machine import Recorder
from torch_repro.builds.store import Recipe, Store
from torch_repro.util.cancellation import Cancellation, CancelledError
from torch_repro.util.errors import ObstacleError

SIZE = 100_000


def recipe(label, made=None):
    def make(layer, _scratch):
        (layer / "data").write_bytes(b"x" * SIZE)
        if made is not None:
            made.append(label)

    return Recipe(label, [], make, SIZE)


def touch(store, *labels):
    for label in labels:
        with store.use(recipe(label)) as layer:
            assert (layer / "data").stat().st_size == SIZE


def held(store):
    return [entry.name.partition("-")[0] for entry in store.layers()]


def test_a_layer_is_made_once_even_by_rivals(tmp_path):
    made = []

    def use(_):
        with Store(tmp_path).use(recipe("a", made)) as layer:
            return layer

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(use, range(8)))) == 1
    assert made == ["a"]


def test_the_least_recently_used_layer_goes_first(tmp_path):
    store = Store(tmp_path, max_bytes=int(SIZE * 2.5))
    touch(store, "a", "b")
    for entry in store.layers():
        os.utime(tmp_path / "layers" / entry.name, (1, 1))
    touch(store, "a", "c")
    assert sorted(held(store)) == ["a", "c"]


def test_a_layer_in_use_is_never_evicted(tmp_path):
    store = Store(tmp_path, max_bytes=SIZE)
    with store.use(recipe("a")):
        touch(store, "b")
        Store(tmp_path).prune(0)
        assert held(store) == ["a"]


def test_a_full_disk_leaves_nothing_behind(tmp_path):
    def make(layer, _scratch):
        (layer / "half").touch()
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    store = Store(tmp_path)
    with pytest.raises(ObstacleError, match="No space left"), store.use(Recipe("a", [], make)):
        pass
    assert (held(store), list(tmp_path.glob("staging/*"))) == ([], [])
    touch(store, "a")


def test_a_killed_install_is_never_used(tmp_path):
    dying = f"""
import os, pathlib
from torch_repro.builds.store import Recipe, Store
def make(layer, scratch):
    (layer / "half").touch()
    os._exit(9)
Store(pathlib.Path({str(tmp_path)!r})).use(Recipe("a", [], make)).__enter__()
"""
    assert subprocess.run([sys.executable, "-c", dying]).returncode == 9
    store = Store(tmp_path)
    assert held(store) == []
    touch(store, "a")
    assert list(tmp_path.rglob("half")) == []


def test_layers_are_readable_whatever_the_umask(tmp_path):
    before = os.umask(0o077)
    try:
        with Store(tmp_path).use(recipe("a")) as layer:
            assert (layer.stat().st_mode & 0o777, (layer / "data").stat().st_mode & 0o777) == (
                0o755,
                0o644,
            )
    finally:
        os.umask(before)


@pytest.mark.parametrize(
    "damage",
    [
        lambda layer: (layer / ".size").write_text(""),
        lambda layer: (layer / ".size").unlink(),
        lambda layer: (layer / ".lengths").write_text("[1"),
        lambda layer: (layer / "data").write_text(""),
        lambda layer: (layer / "data").unlink(),
        lambda layer: (shutil.rmtree(layer), layer.touch()),
    ],
    ids=["empty size", "no size", "broken lengths", "emptied file", "lost file", "no folder"],
)
def test_a_damaged_layer_is_named_and_made_again(tmp_path, damage):
    touch(Store(tmp_path), "a", "b")
    damage(tmp_path / "layers" / recipe("a").name)
    made, progress = [], Recorder()
    store = Store(tmp_path, progress=progress)
    assert (sorted(held(store)), list(store.damaged())) == (["a", "b"], [recipe("a").name])
    with store.use(recipe("a", made)) as layer, store.use(recipe("b", made)):
        assert (made, (layer / "data").stat().st_size) == (["a"], SIZE)
    assert progress.lines[0].startswith(f"{recipe('a').name} is damaged")
    store.prune(0)
    assert list(tmp_path.glob("*/a-*/")) == list(tmp_path.glob("staging/*")) == []


def test_other_architectures_have_their_own_layers(monkeypatch):
    names = []
    for machine in ("x86_64", "aarch64"):
        monkeypatch.setattr(platform, "machine", lambda machine=machine: machine)
        names.append(recipe("a").name)
    assert names == ["a-4f53cda18c2b", "a-aarch64-4f53cda18c2b"]


def test_waiting_for_a_rivals_install_ends_with_the_time_budget(tmp_path):
    spent = Cancellation()
    spent.cancel()

    def make(_layer, _scratch):
        with pytest.raises(CancelledError), Store(tmp_path).use(recipe("a"), spent):
            pass

    with Store(tmp_path).use(Recipe("a", [], make)):
        pass
