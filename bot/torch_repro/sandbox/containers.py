"""The Docker sandbox."""

import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import docker
import requests
from docker.errors import APIError, DockerException
from docker.types import DeviceRequest, LogConfig, Mount, Ulimit
from docker.utils.socket import frames_iter

from torch_repro.model.config import Limits
from torch_repro.sandbox.backend import (
    MB,
    NOBODY,
    Channel,
    Environment,
    UnavailableError,
    supervisor_command,
)
from torch_repro.sandbox.images import ensure_image
from torch_repro.util.errors import ObstacleError
from torch_repro.util.progress import Progress

LABEL = "torch-repro.sandbox"
ENGINE_ERRORS = (DockerException, requests.RequestException)


def isolation() -> dict[str, Any]:
    return {
        "network_mode": "none",
        "hostname": "localhost",
        "user": f"{NOBODY}:{NOBODY}",
        "read_only": True,
        "cap_drop": ["ALL"],
        "security_opt": ["no-new-privileges"],
        "ipc_mode": "private",
        # The supervisor must be process 1, which the script cannot signal.
        "init": False,
        # Or the client's proxy settings, passwords included, enter the container.
        "use_config_proxy": False,
    }


def caps(limits: Limits) -> dict[str, Any]:
    return {
        "mem_limit": limits.memory_mb * MB,
        "memswap_limit": limits.memory_mb * MB,
        "pids_limit": limits.processes,
        "shm_size": limits.disk_mb * MB,
        # Inductor loads the libraries that it compiles there.
        "tmpfs": {"/tmp": f"rw,exec,nosuid,nodev,mode=1777,size={limits.disk_mb * MB}"},
        "ulimits": [Ulimit(name="core", soft=0, hard=0)],
        "log_config": LogConfig(type="none"),
    }


def contents(environment: Environment) -> dict[str, Any]:
    gpus = list(environment.gpus)
    return {
        "mounts": [
            Mount(target, str(source), type="bind", read_only=target != environment.writable)
            for target, source in environment.mounts.items()
        ],
        # NVIDIA's base images ask for every GPU through this. Only the request may grant one.
        "environment": {
            **environment.variables,
            "NVIDIA_VISIBLE_DEVICES": ",".join(gpus) or "void",
        },
        "device_requests": [DeviceRequest(device_ids=gpus, capabilities=[["gpu"]])] if gpus else [],
    }


def connect() -> tuple[docker.DockerClient, str]:
    """A client, and the engine's version."""
    try:
        client = docker.from_env()
        engine = client.info()
    except ENGINE_ERRORS as error:
        raise UnavailableError(f"no Docker engine answers: {error}") from error
    # The engine would drop such a limit with only a warning.
    if not (engine.get("MemoryLimit") and engine.get("PidsLimit")):
        raise UnavailableError("this Docker engine cannot limit memory and processes")
    return client, engine["ServerVersion"]


def check_sees(client: docker.DockerClient, image: str, store: Path) -> None:
    """The engine looks for a mount among its own files, which a container does not share."""
    # A new folder, since the engine's host may have a store of its own at the same path.
    with tempfile.TemporaryDirectory(dir=store, prefix=".engine-") as folder:
        mount = Mount("/store", folder, type="bind", read_only=True)
        try:
            client.containers.create(image, entrypoint=["true"], mounts=[mount]).remove()
        except ENGINE_ERRORS as error:
            if not (isinstance(error, APIError) and error.status_code == 400):
                raise UnavailableError(f"Docker cannot make a container: {error}") from error
            raise UnavailableError(
                f"the Docker engine cannot see the store {store}",
                "The engine is on another machine, or this is a container. Run on the engine's "
                "host, or set TORCH_REPRO_HOME to a folder that both see at the same path.",
            ) from error


class DockerBackend:
    name: Literal["docker"] = "docker"

    def __init__(self, base_images: Mapping[str, str | None], progress: Progress) -> None:
        self._base_images, self._progress = base_images, progress
        self._images: dict[str, str] = {}
        self._lock = threading.Lock()
        self._client, _ = connect()
        self.identity("cpu")

    def identity(self, cuda_line: str) -> str:
        with self._lock:
            if cuda_line not in self._images:
                base = self._base_images.get(cuda_line) or self._base_images.get("cpu")
                self._images[cuda_line] = ensure_image(
                    self._client, base, cuda_line, self._progress
                )
            return self._images[cuda_line]

    def check_sees(self, store: Path) -> None:
        check_sees(self._client, self.identity("cpu"), store)

    @contextmanager
    def start(self, environment: Environment, limits: Limits) -> Iterator[Channel]:
        with _engine_trouble():
            # The supervisor exits when its input closes, and the engine then removes the
            # container. So even a bot that is killed leaves nothing running.
            container = self._client.containers.create(
                self.identity(environment.cuda_line),
                entrypoint=supervisor_command(limits),
                stdin_open=True,
                auto_remove=True,
                labels=[LABEL],
                **isolation(),
                **caps(limits),
                **contents(environment),
            )

        def remove() -> None:
            with suppress(*ENGINE_ERRORS):
                container.remove(force=True)
            # Where the engine had begun the removal itself, it is not over yet.
            with suppress(*ENGINE_ERRORS):
                container.wait(condition="removed", timeout=30)

        try:
            with _engine_trouble():
                streams = dict.fromkeys(("stdin", "stdout", "stderr", "stream"), 1)
                stream: Any = container.attach_socket(params=streams)
                container.start()
            with closing(stream._response):
                frames = frames_iter(stream, tty=False)  # type: ignore[no-untyped-call]
                yield Channel(stream._sock.sendall, (chunk for _, chunk in frames), remove)
        except BaseException:
            remove()
            raise
        # No attempt is running, and the closed input ends the container, so nobody need wait.
        threading.Thread(target=remove, daemon=True).start()


@contextmanager
def _engine_trouble() -> Iterator[None]:
    try:
        yield
    except (*ENGINE_ERRORS, UnavailableError) as error:
        cause = error.explanation if isinstance(error, APIError) else error
        raise ObstacleError("sandbox", f"Docker: {cause}") from error
