import compileall
import sys

from torch_repro.builds.sharing import share_files

PYTHON = f"3.{sys.version_info.minor}"


def site(folder, **files):
    (folder / "a").mkdir(parents=True)
    for name, text in files.items():
        (folder / "a" / f"{name}.py").write_text(text)
    return folder


def test_only_equal_files_are_shared_and_their_bytecode_comes_along(tmp_path):
    bare = site(tmp_path / "bare", same="x = 1")
    old = site(tmp_path / "old", same="x = 1", other="x = 1")
    new = site(tmp_path / "new", same="x = 1", other="x = 2", added="x = 3")
    compileall.compile_dir(old, quiet=1)
    share_files(new, [tmp_path / "evicted", bare, old], PYTHON)
    assert (new / "a/same.py").samefile(old / "a/same.py")
    assert [(new / f"a/{name}.py").read_text() for name in ("other", "added")] == ["x = 2", "x = 3"]
    assert [path.name.partition(".")[0] for path in new.glob("a/__pycache__/*")] == ["same"]
