"""A package index on loopback, with pages shaped like PyTorch's and small generated wheels."""

import difflib
import hashlib
import io
import platform
import shutil
import sys
import threading
import time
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


def diff_of(path, before, after):
    lines = (text.splitlines(keepends=True) for text in (before, after))
    return "".join(
        difflib.unified_diff(*lines, f"a/{path}" if before else "/dev/null", f"b/{path}")
    )


def tiny_patch(old, new):
    return diff_of("torch/__init__.py", TINY_TORCH, TINY_TORCH.replace(old, new))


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
        # By path, what its next requests get: a status, "dropped", "cut short" or "trickled".
        self.faults = {}
        # The status that every path under a prefix gets.
        self.down = {}
        # The index to which the pages that `/simple` lacks are redirected.
        self.other_projects = None
        self.serves_ranges = False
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

    def add(self, folder, wheel, uploaded=None, *, sha256=None, metadata=None):
        """`wheel` is a file name with its content: bytes, a path, or a list of those to join.

        As on PyTorch's indexes, the file lies on another host than its page, has its metadata
        beside it, and has no hash if it is a nightly.
        """
        filename, content = wheel
        self.files[f"/{folder}/{filename}"] = content
        url, attributes = f"{self.url}/{folder}/{quote(filename)}", ""
        if isinstance(content, bytes):
            sha256 = sha256 or hashlib.sha256(content).hexdigest()
            metadata = _metadata_in(content)
        if folder.startswith("whl"):
            url = url.replace("127.0.0.1", "localhost")
            if metadata:
                self.files[f"/{folder}/{filename}.metadata"] = metadata
                attributes += ' data-core-metadata="true"'
        if sha256 and "nightly" not in folder:
            url += f"#sha256={sha256}"
        if uploaded:
            attributes += f' data-upload-time="{uploaded}T12:00:00Z"'
        page = self.pages.setdefault(f"/{folder}/{parse_wheel_filename(filename)[0]}/", [])
        page.append(f'<a href="{url}"{attributes}>{filename}</a><br/>')

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def _metadata_in(wheel):
    with zipfile.ZipFile(io.BytesIO(wheel)) as archive:
        return archive.read(next(one for one in archive.namelist() if one.endswith("/METADATA")))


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
        if body is None and index.other_projects and path.startswith("/simple/"):
            self.send_response(302)
            self.send_header("Location", index.other_projects.rstrip("/") + path[len("/simple") :])
            self.send_header("Content-Length", "0")
            self.end_headers()
            return
        if body is None or "+" in self.path:
            status, body = 403 if path.startswith("/whl/") else 404, b""
        outages = (code for prefix, code in index.down.items() if path.startswith(prefix))
        fault = index.faults[path].pop(0) if index.faults.get(path) else next(outages, None)
        if fault == "dropped":
            return
        if isinstance(fault, int):
            status, body = fault, b""
        span = index.serves_ranges and status == 200 and self.headers.get("Range")
        if span:
            first, _, last = span.removeprefix("bytes=").partition("-")
            whole, start = len(body), int(first) if first else max(0, len(body) - int(last))
            status, body = 206, body[start : int(last) + 1 if first and last else None]
        parts = body if isinstance(body, list) else [body]
        size = sum(part.stat().st_size if isinstance(part, Path) else len(part) for part in parts)
        self.send_response(status)
        if span:
            self.send_header("Content-Range", f"bytes {start}-{start + size - 1}/{whole}")
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(size))
        self.end_headers()
        for part in parts if with_body else ():
            with part.open("rb") if isinstance(part, Path) else io.BytesIO(part) as content:
                if fault == "cut short" or path.rpartition("/")[2] in index.cut_short:
                    self.wfile.write(content.read(size // 2))
                    return
                while fault == "trickled" and (byte := content.read(1)):
                    self.wfile.write(byte)
                    time.sleep(1)
                shutil.copyfileobj(content, self.wfile, 2**20)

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
    # PyTorch's pages mix all platforms, and not every wheel names its variant.
    for folder, version in (("whl/cpu", RELEASES[-1]), ("whl/nightly/cpu", NIGHTLIES[-1])):
        index.add(folder, torch_wheel(version, tag="cp311-none-macosx_11_0_arm64"))
        index.add(folder, torch_wheel(f"{version}+cpu", tag="cp312-cp312-win_amd64"))
