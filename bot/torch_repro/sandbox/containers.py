"""The Docker sandbox and its images: one for the CPU, and one for each CUDA line."""

import hashlib
import io
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import docker
import requests
from docker.errors import APIError, BuildError, DockerException, ImageNotFound
from docker.types import DeviceRequest, LogConfig, Mount, Ulimit
from docker.utils.socket import frames_iter

from torch_repro.model.config import Images, Limits
from torch_repro.sandbox.backend import (
    MB,
    NOBODY,
    Channel,
    Environment,
    UnavailableError,
    supervisor_command,
)
from torch_repro.util.errors import ObstacleError
from torch_repro.util.files import DATA
from torch_repro.util.host import mirror_only
from torch_repro.util.progress import Progress

LABEL = "torch-repro.sandbox"
ENGINE_ERRORS = (DockerException, requests.RequestException)

TOOLKIT_PROGRAMS = ("nvidia-container-runtime-hook", "nvidia-ctk")
DOCKERFILE = DATA / "environments/Dockerfile"
DEFAULT_BASE = "debian:bookworm-slim"
LOCAL_BASE = "torch-repro-base:local"
MAKE_LOCAL_BASE = (
    f"mmdebstrap --variant=minbase --include=g++,openssl bookworm - | docker import - {LOCAL_BASE}"
)


def isolation_options() -> dict[str, Any]:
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


def limit_options(limits: Limits) -> dict[str, Any]:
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


def environment_options(environment: Environment) -> dict[str, Any]:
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
    """Returns a client and the engine's version."""
    try:
        client = docker.from_env()
        engine = client.info()
    except ENGINE_ERRORS as error:
        raise UnavailableError(f"no Docker engine answers: {error}") from error
    # The engine would drop such a limit with only a warning.
    if not (engine.get("MemoryLimit") and engine.get("PidsLimit")):
        raise UnavailableError("this Docker engine cannot limit memory and processes")
    return client, engine["ServerVersion"]


def check_store_is_visible(client: docker.DockerClient, image: str, store: Path) -> None:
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


def base_images(images: Images) -> dict[str, str | None]:
    """Returns the configured base image for "cpu" and for each CUDA line that has one."""
    return {"cpu": images.base, **{str(line): base for line, base in images.cuda.items()}}


class DockerBackend:
    name: Literal["docker"] = "docker"
    has_own_libraries, can_be_shared = True, False
    gpu_advice = (
        "Install the NVIDIA Container Toolkit and restart Docker, or set `sandbox: bubblewrap`. "
        "Podman ignores Docker's request for a GPU."
    )

    def __init__(self, images: Images, progress: Progress, store: Path | None) -> None:
        self._base_images, self._progress = base_images(images), progress
        self._images: dict[str, str] = {}
        self._lock = threading.Lock()
        self._client, _ = connect()
        image = self.identity("cpu")
        if store:
            check_store_is_visible(self._client, image, store)

    @cached_property
    def can_pass_gpus(self) -> bool:
        has_toolkit = any(map(shutil.which, TOOLKIT_PROGRAMS))
        return has_toolkit and "Podman" not in str(self._client.version())

    def identity(self, cuda_line: str) -> str:
        with self._lock:
            if cuda_line not in self._images:
                base = self._base_images.get(cuda_line) or self._base_images.get("cpu")
                self._images[cuda_line] = ensure_image(
                    self._client, base, cuda_line, self._progress
                )
            return self._images[cuda_line]

    @contextmanager
    def start(self, environment: Environment, limits: Limits) -> Iterator[Channel]:
        with _engine_errors_as_obstacles():
            # The supervisor exits when its input closes, and the engine then removes the
            # container. So even a bot that is killed leaves nothing running.
            container = self._client.containers.create(
                self.identity(environment.cuda_line),
                entrypoint=supervisor_command(environment, limits),
                stdin_open=True,
                auto_remove=True,
                labels=[LABEL],
                **isolation_options(),
                **limit_options(limits),
                **environment_options(environment),
            )

        def remove() -> None:
            with suppress(*ENGINE_ERRORS):
                container.remove(force=True)
            # Where the engine had begun the removal itself, it is not over yet.
            with suppress(*ENGINE_ERRORS):
                container.wait(condition="removed", timeout=30)

        try:
            with _engine_errors_as_obstacles():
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
def _engine_errors_as_obstacles() -> Iterator[None]:
    try:
        yield
    except (*ENGINE_ERRORS, UnavailableError) as error:
        cause = error.explanation if isinstance(error, APIError) else error
        raise ObstacleError("sandbox", f"Docker: {cause}") from error


def ensure_image(
    client: docker.DockerClient, base: str | None, cuda_line: str, progress: Progress
) -> str:
    """Builds the image if need be. Its tag changes with its base and with the Dockerfile."""
    base = base or _default_base(client)
    tag = _tag(_image_id(client, base) or _pull(client, base, progress), cuda_line)
    if not _image_id(client, tag):
        try:
            with progress.task(f"building image {tag}"):
                client.images.build(
                    fileobj=io.BytesIO(DOCKERFILE.read_bytes()),
                    tag=tag,
                    buildargs={"BASE_IMAGE": base, "CUDA_LINE": cuda_line},
                    network_mode="none" if mirror_only() else None,
                    rm=True,
                    forcerm=True,
                )
        except (APIError, BuildError) as error:
            cause = "it must have g++ and openssl, or be able to install them with apt"
            raise UnavailableError(f"cannot build on {base}: {cause} ({error})") from error
    return tag


def image_state(
    client: docker.DockerClient, base: str | None, cuda_line: str
) -> tuple[str, bool, str | None]:
    """Returns the base, whether the engine has it, and the image's tag if that is built."""
    base = base or _default_base(client)
    base_id = _image_id(client, base)
    tag = base_id and _tag(base_id, cuda_line)
    return base, bool(base_id), tag if tag and _image_id(client, tag) else None


def _default_base(client: docker.DockerClient) -> str:
    return LOCAL_BASE if _image_id(client, LOCAL_BASE) else DEFAULT_BASE


def _tag(base_id: str, cuda_line: str) -> str:
    version = hashlib.sha256(DOCKERFILE.read_bytes() + base_id.encode()).hexdigest()[:12]
    return f"torch-repro:{'' if cuda_line == 'cpu' else 'cuda'}{cuda_line}-{version}"


def _image_id(client: docker.DockerClient, name: str) -> str | None:
    try:
        return client.images.get(name).id
    except ImageNotFound:
        return None


def _pull(client: docker.DockerClient, base: str, progress: Progress) -> str:
    advice = f"Without a registry, make a base with: {MAKE_LOCAL_BASE}"
    if mirror_only():
        raise UnavailableError(f"no image {base}, and mirror-only mode pulls none. {advice}")
    try:
        with progress.task(f"pulling {base}"):
            return str(client.images.pull(base).id)
    except APIError as error:
        raise UnavailableError(f"cannot pull {base}: {error.explanation}. {advice}") from error
