"""Picks Docker or bubblewrap."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from torch_repro.progress import Progress
from torch_repro.sandbox import SandboxName
from torch_repro.sandbox.backend import Backend, UnavailableError
from torch_repro.values import Value

__all__ = ["Images", "SandboxName", "choose_backend"]


class Images(Value):
    # None takes the locally made base if there is one, else the default from a registry.
    base: str | None = None
    # Other bases for CUDA lines, by major version.
    cuda: dict[Literal[11, 12, 13], str] = Field(default_factory=dict)


def choose_backend(
    name: SandboxName, images: Images, progress: Progress, store: Path | None = None
) -> Backend:
    """`store` is the folder from which the sandbox must be able to mount."""
    from torch_repro.sandbox.bubblewrap import BubblewrapBackend
    from torch_repro.sandbox.containers import DockerBackend

    if name == "bubblewrap":
        return BubblewrapBackend()
    bases = {"cpu": images.base, **{str(line): base for line, base in images.cuda.items()}}
    try:
        docker = DockerBackend(bases, progress)
        if store:
            docker.check_sees(store)
        return docker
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
