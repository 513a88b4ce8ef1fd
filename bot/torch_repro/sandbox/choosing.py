"""Picks Docker or bubblewrap."""

from contextlib import suppress
from pathlib import Path

from torch_repro.model.config import Images, SandboxName
from torch_repro.sandbox.backend import Backend, UnavailableError
from torch_repro.util.progress import Progress


def choose_backend(
    name: SandboxName, images: Images, progress: Progress, store: Path | None = None
) -> Backend:
    """`store` is the folder from which the sandbox must be able to mount."""
    from torch_repro.sandbox.bubblewrap import BubblewrapBackend

    if name == "bubblewrap":
        return BubblewrapBackend()
    from torch_repro.sandbox.containers import DockerBackend

    try:
        return DockerBackend(images, progress, store)
    except UnavailableError as no_docker:
        if name == "docker":
            raise
        try:
            backend = BubblewrapBackend()
        except UnavailableError as no_bubblewrap:
            message = f"no sandbox is available.\n- {no_docker}\n- {no_bubblewrap}"
            raise UnavailableError(message) from no_bubblewrap
        progress.say(f"not using Docker: {no_docker}")
        return backend


def backend_for_gpus(backend: Backend, name: SandboxName, progress: Progress) -> Backend:
    """`backend` is the one that was chosen for the CPU. A sandbox that was asked for stays."""
    from torch_repro.sandbox.bubblewrap import BubblewrapBackend

    if name == "auto" and not backend.can_pass_gpus:
        with suppress(UnavailableError):
            if (other := BubblewrapBackend()).can_pass_gpus:
                progress.say(f"sandbox for the GPU: {other.name}")
                return other
    return backend
