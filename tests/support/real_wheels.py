"""Real wheels from PyPI under other versions, and a Python for uv to download."""

import hashlib
import io
import json
import platform
import re
import shutil
import sys
import tarfile
import tempfile
import zipfile

import requests

from tests.support.index import PYTHON, TAG
from tests.support.machine import Recorder
from torch_repro.builds.interpreters import Interpreters
from torch_repro.builds.listing import project_files
from torch_repro.builds.store import Store
from torch_repro.builds.tools import Tools
from torch_repro.model.config import Indexes
from torch_repro.util.cancellation import Cancellation


class RealWheel:
    """Its metadata comes last, so all its versions share the rest, which is never unpacked."""

    def __init__(self, name, version, folder):
        self._name, self._version, self._body = name, version, folder / f"{name}.body"
        python = TAG.partition("-")[0]
        url = next(
            file.url
            for file in project_files(Indexes().pypi, name)
            if file.filename.startswith(f"{name}-{version}-{python}-{python}-manylinux")
            and file.filename.endswith(f"{platform.machine()}.whl")
        )
        with requests.get(url, stream=True, timeout=60) as answer, self._body.open("w+b") as file:
            shutil.copyfileobj(answer.raw, file, 2**20)
            with zipfile.ZipFile(file) as wheel:
                entries = sorted(wheel.infolist(), key=lambda entry: entry.header_offset)
                first = next(at for at, one in enumerate(entries) if ".dist-info/" in one.filename)
                self._kept = entries[:first]
                self._rest = {one.filename: wheel.read(one) for one in entries[first:]}
            file.truncate(entries[first].header_offset)

    def add(self, index, folder, version):
        """Like the newer torchvisions, it accepts any torch."""
        old, new = (f"{self._name}-{one}.dist-info/" for one in (self._version, version))
        files = {
            name.replace(old, new): content.replace(old.encode(), new.encode())
            for name, content in self._rest.items()
        }
        metadata = re.sub(
            rb"(?m)^Version: .*", f"Version: {version}".encode(), files[new + "METADATA"]
        )
        metadata = re.sub(rb"(?m)^(Requires-Dist: torch)[ =>(].*", rb"\1", metadata)
        files[new + "METADATA"] = metadata
        with tempfile.TemporaryFile() as file:
            start = file.seek(self._body.stat().st_size)
            with zipfile.ZipFile(file, "w") as wheel:
                wheel.filelist += self._kept
                for name, content in files.items():
                    wheel.writestr(name, content)
            file.seek(start)
            content = [self._body, file.read()]
        index.add(folder, (f"{self._name}-{version}-{TAG}.whl", content), metadata=metadata)


def serve_python(index, folder):
    """Gives the address of a list of downloads for uv, whose one entry is this Python."""
    store = Store(folder)
    copy = Interpreters(store, Tools(Cancellation()), Recorder()).installed(PYTHON)
    packed = io.BytesIO()
    with store.use(copy) as layer, tarfile.open(None, "w:gz", packed, compresslevel=1) as archive:
        (layer / "bin/python").rename(layer / f"bin/python{PYTHON}")
        (layer / "bin/python3").unlink()
        archive.add(layer, "python")
    major, minor, patch = sys.version_info[:3]
    entry = {
        "name": "cpython", "major": major, "minor": minor, "patch": patch, "prerelease": "",
        "arch": {"family": platform.machine(), "variant": None}, "os": "linux", "libc": "gnu",
        "url": f"{index.url}/python.tar.gz", "variant": None, "build": "20260101",
        "sha256": hashlib.sha256(packed.getvalue()).hexdigest(),
    }  # fmt: skip
    key = f"cpython-{major}.{minor}.{patch}-linux-{platform.machine()}-gnu"
    index.files["/python.tar.gz"] = packed.getvalue()
    index.files["/pythons.json"] = json.dumps({key: entry}).encode()
    return f"{index.url}/pythons.json"
