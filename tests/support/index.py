"""A package index on loopback, with pages shaped like PyTorch's and small generated wheels."""

import io
import platform
import shutil
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote

from packaging.utils import parse_wheel_filename

PYTHON = f"3.{sys.version_info.minor}"
TAG = f"cp3{sys.version_info.minor}-cp3{sys.version_info.minor}-linux_{platform.machine()}"

# Enough of torch to pass the health check. `bug(first, fixed)` fails from `first` until `fixed`.
TINY_TORCH = """
from .version import __version__

class Tensor(list):
    def sum(self): return Tensor([sum(self)])
    def item(self): return self[0]

def ones(size): return Tensor([1] * size)
def manual_seed(seed): pass

def _order(version):
    parts = version.partition("+")[0].replace("dev", "").split(".")
    return [*map(int, parts), 10**9][:4]

def is_between(first, fixed="99.0.0"):
    return _order(first) <= _order(__version__) < _order(fixed)

def bug(first, fixed="99.0.0"):
    if is_between(first, fixed):
        raise RuntimeError("the frobnicator expected a contiguous tensor")
"""


def commit_for(version):
    return version.encode().hex().ljust(40, "0")[:40]


def make_wheel(name, version, files, requires=(), tag="py3-none-any"):
    info = f"{name.replace('-', '_')}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    content = {
        **files,
        f"{info}/METADATA": metadata + "".join(f"Requires-Dist: {one}\n" for one in requires),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    content[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*content, f"{info}/RECORD"])
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, text in content.items():
            archive.writestr(path, text)
    return f"{name.replace('-', '_')}-{version}-{tag}.whl", buffer.getvalue()


def torch_wheel(version, requires=(), tag=TAG, source=TINY_TORCH):
    about = f"__version__ = {version!r}\ngit_version = {commit_for(version)!r}\n"
    files = {"torch/__init__.py": source, "torch/version.py": about}
    return make_wheel("torch", version, files, requires, tag)


class Index:
    """`/simple` stands for PyPI, and `/whl/...` for PyTorch's indexes."""

    def __init__(self):
        self.pages, self.files, self.requests = {}, {}, []
        # File names whose download breaks off half way.
        self.cut_short = set()
        # File names whose download waits for an event.
        self.held = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.index = self
        self._server.handle_error = lambda *_: None
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        for name in ("numpy", "setuptools", "packaging"):
            self.add("simple", make_wheel(name, "1.0", {f"{name}/__init__.py": ""}), "2020-01-01")

    @property
    def config(self):
        return {
            "pypi": f"{self.url}/simple",
            "releases": f"{self.url}/whl/{{variant}}",
            "nightlies": f"{self.url}/whl/nightly/{{variant}}",
        }

    def add(self, folder, wheel, uploaded=None):
        """`wheel` is a file name with its bytes or its path."""
        filename, content = wheel
        self.files[f"/{folder}/{filename}"] = content
        name = parse_wheel_filename(filename)[0]
        time = f' data-upload-time="{uploaded}T12:00:00Z"' if uploaded else ""
        link = f'<a href="{self.url}/{folder}/{quote(filename)}"{time}>{filename}</a><br/>'
        self.pages.setdefault(f"/{folder}/{name}/", []).append(link)

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self._answer(with_body=False)

    def do_GET(self):
        self._answer(with_body=True)

    def _answer(self, with_body):
        index, path = self.server.index, unquote(self.path)
        index.requests.append(path)
        if event := index.held.get(path.rpartition("/")[2]):
            event.wait()
        status, kind, body = 200, "application/octet-stream", index.files.get(path)
        if path in index.pages:
            links = "\n".join(index.pages[path])
            kind, body = (
                "text/html",
                f"<!DOCTYPE html><html><body>\n{links}\n</body></html>".encode(),
            )
        if body is None or "+" in self.path:
            status, body = 403 if path.startswith("/whl/") else 404, b""
        with body.open("rb") if isinstance(body, Path) else io.BytesIO(body) as content:
            size = content.seek(0, io.SEEK_END)
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(size))
            self.end_headers()
            content.seek(0)
            if with_body and path.rpartition("/")[2] in index.cut_short:
                self.wfile.write(content.read(size // 2))
            elif with_body:
                shutil.copyfileobj(content, self.wfile)

    def log_message(self, *_):
        pass


RELEASES = ("2.0.0", "2.0.1", "2.1.0", "2.2.0", "2.2.1", "2.2.2", "2.3.0", "2.4.0", "2.4.1")
NIGHTLIES = tuple(f"2.5.0.dev202408{day:02}" for day in range(1, 9))


def fill_with_tiny_torch(index):
    for month, version in enumerate(RELEASES, start=1):
        index.add("simple", torch_wheel(version), f"2023-{month:02}-01")
        index.add("whl/cpu", torch_wheel(f"{version}+cpu"), "2026-04-01")
    for version in NIGHTLIES:
        index.add("whl/nightly/cpu", torch_wheel(f"{version}+cpu"))
