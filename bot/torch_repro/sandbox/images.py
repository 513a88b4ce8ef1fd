"""The versioned images: one for the CPU, and one for each CUDA line."""

import hashlib
import io

import docker
from docker.errors import APIError, BuildError, ImageNotFound

from torch_repro.sandbox.backend import UnavailableError
from torch_repro.util.files import DATA
from torch_repro.util.host import mirror_only
from torch_repro.util.progress import Progress

DOCKERFILE = DATA / "environments/Dockerfile"
DEFAULT_BASE = "debian:bookworm-slim"
LOCAL_BASE = "torch-repro-base:local"
MAKE_LOCAL_BASE = (
    f"mmdebstrap --variant=minbase --include=g++,openssl bookworm - | docker import - {LOCAL_BASE}"
)


def ensure_image(
    client: docker.DockerClient, base: str | None, cuda_line: str, progress: Progress
) -> str:
    """The image's tag, which changes with its base and with the Dockerfile."""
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
    """The base, whether the engine has it, and the image's tag if that is built."""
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
