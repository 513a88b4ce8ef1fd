"""A small library in several releases and in git, for an index with tiny builds of torch."""

import subprocess

from tests.support.index import make_wheel, torch_wheel

TORCHES = ("2.3.0", "2.4.0")
VERSIONS = ("0.9.0", "1.0.0", "1.1.0", "1.2.0")
WORKS = "from ._version import version\ndef spin(): pass\n"
FAILS = 'from ._version import version\ndef spin(): raise ValueError("the wheel is stuck")\n'


def report(version, more=""):
    return (
        f"# spin raises\n\n```python\nimport gizmo\ngizmo.spin()\n```\n\n"
        f"```\nValueError: the wheel is stuck\n```\n\n- Gizmo version: {version}\n"
        f"- PyTorch version: {TORCHES[0]}\n{more}"
    )


def add_release(index, version, source, requires=(), day="2023-06-01", **files):
    files |= {"gizmo/__init__.py": source, "gizmo/_version.py": f"version = {version!r}\n"}
    index.add("simple", make_wheel("gizmo", version, files, requires), day)


def fill(index, failing):
    for month, version in enumerate(TORCHES, start=1):
        index.add("simple", torch_wheel(version), f"2023-{month:02}-01")
    for day, version in enumerate(VERSIONS, start=1):
        add_release(index, version, FAILS if version in failing else WORKS, day=f"2023-01-{day:02}")


def commit(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git = ("git", "-C", folder, "-c", "user.name=A", "-c", "user.email=a@example.com")
    for command in (("init", "-q"), ("add", "-A"), ("commit", "-qm", "Change it")):
        subprocess.run([*git, *command], check=True)
