"""The real huggingface_hub client, against a small Hub on loopback."""

import hashlib
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from tests.support.machine import run_report
from torch_repro.builds.hub_models import find_model, model_recipe, within_limit
from torch_repro.model.config import ModelSettings
from torch_repro.util.cancellation import Cancellation
from torch_repro.util.errors import ObstacleError
from torch_repro.util.progress import Messages

COMMIT = "c0ffee".ljust(40, "0")
HARMLESS = ("config.json", "merges.txt", "model.safetensors", "unet/part.safetensors")
OTHERS = ("modeling_net.py", "pytorch_model.bin", "training_args.pkl", "../escape.json")
MODELS = {
    "acme/net": {"files": (*HARMLESS, *OTHERS)},
    "acme/liar": {"files": HARMLESS},
    "acme/gated": {"files": HARMLESS, "gated": "manual"},
    "acme/pickled": {"files": ("config.json", "pytorch_model.bin")},
    "acme/moved": {"files": HARMLESS, "id": "stranger/net"},
    "net": {"files": HARMLESS, "id": "acme/net"},
}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append((self.path, self.headers.get("Authorization")))
        path = urlsplit(self.path).path
        name = path.removeprefix("/api/models/").partition("/revision/")[0]
        body = path.rpartition(f"/resolve/{COMMIT}/")[2].encode()
        if model := MODELS.get(name):
            files = [{"rfilename": file} for file in model["files"]]
            body = json.dumps({"id": name, "sha": COMMIT, "siblings": files, **model}).encode()
        self.send_response(200 if model or "/resolve/" in path else 404)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        return body

    def do_GET(self):
        if "/acme/liar/resolve/" in self.path:
            self.send_response(200)
            self.end_headers()
            with suppress(OSError):
                self.wfile.write(bytes(3_000_000))
        else:
            self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "the-users-own")
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.requests = []
    server.settings = {"hub": f"http://127.0.0.1:{server.server_port}", "publishers": ["Acme"]}
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("acme/gated", "is gated"),
        ("acme/pickled", "has no weights as safetensors"),
        ("acme/absent", "no public model"),
        ("acme/moved", "is from stranger, which is no allowed publisher"),
        ("stranger/net", "is from stranger, which is no allowed publisher"),
        ("acme/net", "the limit is 1e-08 GB"),
    ],
)
def test_a_model_is_refused_before_any_download(hub, name, reason):
    settings = ModelSettings(**hub.settings, max_gb=1e-8)
    with pytest.raises(ObstacleError, match=reason):
        within_limit([find_model(name, "main", True, settings)], settings)
    assert not [path for path, _ in hub.requests if "stranger" in path]


def test_a_tokenizer_needs_no_weights_and_an_old_name_leads_to_its_publisher(hub):
    model = find_model("net", "main", False, ModelSettings(**hub.settings))
    assert (model.repository, model.files) == ("acme/net", ("config.json", "merges.txt"))


def test_only_a_configured_token_is_sent(hub, monkeypatch):
    monkeypatch.setenv("FOR_THE_BOT", "the-bots")
    find_model(
        "acme/gated", "main", True, ModelSettings(**hub.settings, token_variable="FOR_THE_BOT")
    )
    assert {token for _, token in hub.requests} == {"Bearer the-bots"}


REPORT = """\
```python
import os, pathlib, torch
def snapshot_download(name):
    return pathlib.Path(os.environ["HF_HUB_CACHE"], "models--" + name.replace("/", "--"))
model = snapshot_download("acme/net")
files = model / "snapshots" / (model / "refs/main").read_text()
print(*sorted(one.read_text() for one in files.rglob("*.*")), os.access(files, os.W_OK))
torch.bug("2.0.0")
```

```
RuntimeError: the frobnicator expected a contiguous tensor
```
"""


@pytest.mark.sandbox
def test_the_script_reads_only_harmless_files(tmp_path, hub, tiny_config, sandbox_name):
    config = tiny_config(models=hub.settings, workarounds={"enabled": False})
    flags = ("--config", config, "--sandbox", sandbox_name, "--versions", "stable", "--no-bisect")
    finding, _ = run_report(tmp_path, REPORT, *flags, "--fetch-models")
    assert finding["runs"][0]["stdout"] == " ".join((*HARMLESS, "False"))
    assert {token for _, token in hub.requests} == {None}
    assert not [path for path, _ in hub.requests if path.endswith(OTHERS)]


def test_the_download_itself_is_held_to_the_limit(hub, tmp_path):
    settings = ModelSettings(**hub.settings, max_gb=0.002)
    (model,) = within_limit([find_model("acme/liar", "main", True, settings)], settings)
    with pytest.raises(ObstacleError, match="larger than the Hub says"):
        model_recipe(model, Cancellation(), Messages()).make(tmp_path, tmp_path)
    assert sum(file.stat().st_size for file in tmp_path.rglob("*.*")) <= 2_000_000
