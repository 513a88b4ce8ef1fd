"""The embedded sandbox, for a machine without a container engine."""

import os
import shutil
import signal
import subprocess
import time
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

from torch_repro.model.config import Limits
from torch_repro.sandbox import nvidia
from torch_repro.sandbox.backend import (
    MB,
    NOBODY,
    Channel,
    Environment,
    UnavailableError,
    supervisor_command,
)

# The host's compiler, libraries and basic commands. Not /usr/local, /opt or the rest of /etc.
TOOLCHAIN = (
    "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/include",
    "/bin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache",
)  # fmt: skip
OWN_ETC = {
    "/etc/passwd": f"nobody:x:{NOBODY}:{NOBODY}::/tmp/home:/bin/sh\n",
    "/etc/hosts": "127.0.0.1 localhost\n",
}
ISOLATION = (
    "--unshare-all", "--unshare-user", "--cap-drop", "ALL",
    "--uid", str(NOBODY), "--gid", str(NOBODY), "--hostname", "localhost",
    "--new-session", "--die-with-parent", "--as-pid-1", "--clearenv",
)  # fmt: skip
JOIN_CGROUPS = 'while [ "$1" != -- ]; do echo $$ > "$1" || exit; shift; done; shift; exec "$@"'

# A sandbox dies with the thread that started it, and a parent outlives the thread of its attempt.
STARTER = ThreadPoolExecutor(1)

ROOT = Path("/sys/fs/cgroup")
PREFIX = "torch-repro-"
# An older group that is empty belonged to a bot that was killed.
STALE_SECONDS = 60


def file_system(environment: Environment, limits: Limits) -> list[str]:
    arguments = ["--proc", "/proc", "--dev", "/dev"]
    for path in TOOLCHAIN:
        link = Path(path).is_symlink()
        arguments += (
            ["--symlink", os.readlink(path), path] if link else ["--ro-bind-try", path, path]
        )
    for target, source in environment.mounts.items():
        bind = "--bind" if target == environment.writable else "--ro-bind"
        arguments += ["--dev-bind" if target.startswith("/dev/") else bind, str(source), target]
    for scratch in ("/tmp", "/dev/shm"):
        arguments += ["--size", str(limits.disk_mb * MB), "--tmpfs", scratch]
    return [*arguments, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/"]


def as_nobody(environment: Environment, groups: Sequence[int]) -> tuple[list[str], Environment]:
    """Returns a prefix that drops to `nobody`, and the environment with paths it can reach.

    Started by root, the sandbox's user would be the host's root in all but name.
    """
    prefix = ["bwrap", "--dev-bind", "/", "/", "--die-with-parent", "--tmpfs", "/mnt"]
    moved = {target: Path("/mnt", str(index)) for index, target in enumerate(environment.mounts)}
    for target, source in environment.mounts.items():
        prefix += ["--dev-bind", str(source), str(moved[target])]
    prefix += ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}"]
    prefix.append(f"--groups={','.join(map(str, groups))}" if groups else "--clear-groups")
    return prefix, replace(environment, mounts=moved)


def with_driver(environment: Environment, gpu: nvidia.GpuFiles) -> Environment:
    folders = filter(None, (environment.variables.get("LD_LIBRARY_PATH"), nvidia.DRIVER))
    variables = {"LD_LIBRARY_PATH": ":".join(folders), "TRITON_LIBCUDA_PATH": nvidia.DRIVER}
    mounts = {**environment.mounts, **gpu.mounts}
    return replace(environment, mounts=mounts, variables={**environment.variables, **variables})


class BubblewrapBackend:
    name: Literal["bubblewrap"] = "bubblewrap"
    has_own_libraries, can_be_shared = False, True
    gpu_advice = (
        "Run `nvidia-modprobe -u -c=0`, and let this user open the files /dev/nvidia*. "
        "If libcuda.so.1 lies in an unusual folder, name that in LD_LIBRARY_PATH."
    )

    def __init__(self) -> None:
        if not shutil.which("bwrap"):
            raise UnavailableError("bubblewrap is not installed (the package is `bubblewrap`)")
        with self._launch(Environment({}, {}), Limits(), ["/bin/true"]) as process:
            complaint = process.communicate()[0].decode(errors="replace").strip()
        if process.returncode:
            raise UnavailableError(
                f"bubblewrap cannot make a sandbox here ({complaint}). "
                "It must be version 0.8 or newer, and be allowed to make user namespaces."
            )

    @property
    def can_pass_gpus(self) -> bool:
        return nvidia.has_devices()

    def identity(self, cuda_line: str) -> str:
        compiler = Path("/usr/bin/g++").resolve()
        return f"bubblewrap {compiler} {compiler.stat().st_mtime if compiler.exists() else None}"

    @contextmanager
    def start(self, environment: Environment, limits: Limits) -> Iterator[Channel]:
        command = supervisor_command(environment, limits, own_user_namespace=True)
        with self._launch(environment, limits, command) as process:
            assert process.stdin
            assert process.stdout
            requests = process.stdin

            def send(request: bytes) -> None:
                requests.write(request)
                requests.flush()

            def kill() -> None:
                # The whole group: a parent's death does not reach a child of another user.
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

            chunks = iter(partial(os.read, process.stdout.fileno(), 65536), b"")
            try:
                yield Channel(send, chunks, kill)
            finally:
                kill()
                with suppress(OSError):
                    requests.close()

    @contextmanager
    def _launch(
        self, environment: Environment, limits: Limits, command: list[str]
    ) -> Iterator[subprocess.Popen[bytes]]:
        prefix, gpu = list[str](), nvidia.GpuFiles({}, {})
        if environment.gpus:
            gpu = nvidia.files_for(environment.gpus)
            environment = with_driver(environment, gpu)
        if os.geteuid() == 0:
            prefix, environment = as_nobody(environment, gpu.groups)
        arguments = [*prefix, "bwrap", *ISOLATION]
        for place, target in gpu.links.items():
            arguments += ["--symlink", target, place]
        # In a shared sandbox, the harness does that inside the namespaces of each attempt.
        arguments += [] if environment.is_shared else ["--disable-userns"]
        for name, value in environment.variables.items():
            arguments += ["--setenv", name, value]
        files = {path: _memory_file(text) for path, text in OWN_ETC.items()}
        for path, descriptor in files.items():
            arguments += ["--ro-bind-data", str(descriptor), path]
        arguments += [*file_system(environment, limits), *command]

        def start(groups: list[Path]) -> subprocess.Popen[bytes]:
            return subprocess.Popen(
                ["sh", "-c", JOIN_CGROUPS, "sh", *groups, "--", *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=list(files.values()),
                start_new_session=True,
                env={"PATH": os.environ["PATH"]},
            )

        try:
            with capped_groups(limits) as groups, STARTER.submit(start, groups).result() as process:
                yield process
        finally:
            for descriptor in files.values():
                os.close(descriptor)


def _memory_file(text: str) -> int:
    descriptor = os.memfd_create("torch-repro")
    os.pwrite(descriptor, text.encode(), 0)
    return descriptor


@contextmanager
def capped_groups(limits: Limits) -> Iterator[list[Path]]:
    """Yields the `cgroup.procs` files to join, or none where no cgroup is writable."""
    made, capped = [], []
    try:
        for parent, settings in _hierarchies(limits):
            with suppress(OSError):
                _remove_stale(parent)
                group = parent / f"{PREFIX}{uuid.uuid4().hex}"
                group.mkdir()
                made.append(group)
                for name, value in settings.items():
                    # The swap files exist only where the kernel accounts for swap.
                    if (group / name).exists() or "sw" not in name:
                        (group / name).write_text(str(value))
                capped.append(group / "cgroup.procs")
        yield capped
    finally:
        for group in made:
            _remove_once_empty(group)


def _hierarchies(limits: Limits) -> Iterator[tuple[Path, dict[str, int]]]:
    memory = limits.memory_mb * MB
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, own = line.split(":", 2)
        if controllers == "memory":
            names = ("memory.limit_in_bytes", "memory.memsw.limit_in_bytes")
            yield ROOT / "memory" / own[1:], dict.fromkeys(names, memory)
        elif controllers == "pids":
            yield ROOT / "pids" / own[1:], {"pids.max": limits.processes}
        elif not controllers and (ROOT / "cgroup.controllers").exists():
            # In version 2, a group that holds processes cannot cap its children: make a sibling.
            parent = ROOT / Path(own[1:]).parent
            if os.access(parent / "cgroup.procs", os.W_OK):
                settings = {"memory.max": memory, "memory.swap.max": 0}
                yield parent, settings | {"pids.max": limits.processes}


def _remove_stale(parent: Path) -> None:
    for group in parent.glob(f"{PREFIX}*"):
        with suppress(OSError):
            if time.time() - group.stat().st_mtime > STALE_SECONDS:
                group.rmdir()


def _remove_once_empty(group: Path) -> None:
    # Killed processes take a moment to leave.
    deadline = time.monotonic() + 10
    with suppress(OSError):
        while (group / "cgroup.procs").read_text() and time.monotonic() < deadline:
            time.sleep(0.01)
        group.rmdir()


def can_cap_memory(limits: Limits) -> bool:
    with capped_groups(limits) as groups:
        return any(any(procs.parent.glob("memory.*")) for procs in groups)
