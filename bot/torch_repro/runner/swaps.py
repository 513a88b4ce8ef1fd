"""Has C++ files of torch compiled in a sandbox, to take the place of the wheel's own."""

import platform
import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from difflib import ndiff
from pathlib import Path, PurePosixPath
from typing import Literal

from pydantic import Base64Bytes, Field, ValidationError

from torch_repro.builds.installer import BuildRequest
from torch_repro.builds.native_sources import NativeSources, NeedsBuildError
from torch_repro.builds.store import SITE, Recipe
from torch_repro.model.attempt import Spec
from torch_repro.model.library import Additions
from torch_repro.runner.environments import harness_recipe
from torch_repro.runner.overlays import Files
from torch_repro.runner.provisioner import Provisioner
from torch_repro.sandbox.backend import HARNESS_PACKAGE
from torch_repro.sandbox.harness import SWAP
from torch_repro.util.errors import ObstacleError
from torch_repro.util.values import Value, digest

# Ten times what the largest files take.
SECONDS_PER_FILE = 200
# These run when the wheel's own library is loaded, and nothing takes them back.
REGISTERS = re.compile(r"\bm\.(?:impl|def|fallback)|TORCH_LIBRARY|REGISTER_|[rR]egister\w*\(")


class Swap(Value):
    """What the compiler's sandbox sends. Untrusted, and loaded only in another sandbox."""

    # The compiler's first error.
    failure: str | None = None
    libraries: dict[Literal["libswap.so", "libbridge.so"], Base64Bytes] = Field(
        default_factory=dict
    )
    redirects: tuple[tuple[str, int, int, bool], ...] = ()
    capability: str = ""
    # The lines that an `#if` has left out, and the variables of which the wheel keeps its own.
    skipped: frozenset[str] = frozenset()
    unreplaced: tuple[str, ...] = ()

    @property
    def files(self) -> Files:
        """For an overlay."""
        about = self.model_dump_json(include={"redirects", "capability"}).encode()
        return {
            f"{SWAP}/{name}": text
            for name, text in (*self.libraries.items(), ("about.json", about))
        }


class Swaps:
    """For some changed files on one build. All of its methods can raise `ObstacleError`."""

    def __init__(
        self,
        provisioner: Provisioner,
        wanted: BuildRequest,
        sources: NativeSources,
        paths: Sequence[str],
    ) -> None:
        if platform.machine() != "x86_64":
            raise ObstacleError("toolchain", "C++ can be tried only on x86-64")
        self._provisioner = replace(provisioner, adapt=None)
        self._wanted = replace(wanted, packages={}, additions=Additions())
        self._sources, self._compiled = sources, sources.to_compile(paths)
        self.before = sources.read({*paths, *self._compiled})

    def control(self) -> Swap:
        """The files as they are. They come from a branch or a tag, so the store may keep it."""
        provisioner, wanted = self._provisioner, self._wanted

        def make(layer: Path, _scratch: Path) -> None:
            swap = _parsed(sent := self._compile(self.before))
            if swap.failure and "No such file" in swap.failure:
                raise NeedsBuildError(f"it needs a header that no wheel has: {swap.failure}")
            if swap.failure:
                cause = f"this g++ cannot compile the unchanged file for the wheel: {swap.failure}"
                raise ObstacleError("toolchain", cause)
            (layer / "swap.json").write_bytes(sent)

        sandbox = provisioner.sandbox_identity(provisioner.cuda_line(wanted))
        inputs = [provisioner.torch_recipe(wanted).name, sandbox, harness_recipe().name]
        inputs += [self._sources.commit, digest(sorted(self.before))]
        with provisioner.store.use(
            Recipe("compiled-control", inputs, make), provisioner.cancellation
        ) as layer:
            return _parsed((layer / "swap.json").read_bytes())

    def changed(self, files: Files) -> Swap:
        """It may be a stranger's code, so nothing keeps it."""
        if gone := [path for path, text in files.items() if text is None]:
            raise NeedsBuildError(f"it removes {gone[0]}")
        return _parsed(
            self._compile(self.before | {path: text or b"" for path, text in files.items()})
        )

    def why_not_in_force(self, files: Files, control: Swap, changed: Swap) -> str | None:
        """Without a reason, a script that behaves as before has shown that it has no effect."""
        for path, text in files.items():
            old, new = (
                (one or b"").decode(errors="replace").split("\n")
                for one in (self.before.get(path), text)
            )
            for sign, line in ((row[0], row[2:].strip()) for row in ndiff(old, new)):
                if sign in "+-" and line in (changed if sign == "+" else control).skipped:
                    return f"an `#if` leaves a changed line of {path} out here"
                if sign == "-" and REGISTERS.search(line):
                    return f"the wheel keeps a registration that it removes from {path}"
        return next((f"the wheel keeps its own {name}" for name in changed.unreplaced), None)

    def _compile(self, files: Mapping[str, bytes]) -> bytes:
        paths = [path for path in self._compiled if path in files]
        limits = self._provisioner.limits.but(seconds=SECONDS_PER_FILE * max(len(paths), 1))
        provisioner, sent = replace(self._provisioner, limits=limits), bytearray()
        names = ", ".join(PurePosixPath(path).name for path in paths)
        with ExitStack() as held:
            environment = provisioner.environment(self._wanted, held)
            installed = environment.mounts["/opt/torch"] / SITE / "torch/include"
            sources = self._sources.with_headers(files, installed)
            spec = Spec(
                script=f"from {HARNESS_PACKAGE} import swap_building as b\nb.build({paths!r})",
                files={path: text.decode(errors="replace") for path, text in sources.items()},
            )
            held.enter_context(provisioner.progress.task(f"compiling {names}"))
            seen = held.enter_context(provisioner.start(environment)).stream(spec, sent.extend)
        if not seen.ran_through:
            why = f"the {seen.limit} limit" if seen.limit else seen.stderr.strip().split("\n")[-1]
            raise ObstacleError("toolchain", f"compiling {names} was cut short: {why}")
        return bytes(sent)


def _parsed(sent: bytes) -> Swap:
    try:
        return Swap.model_validate_json(sent)
    except ValidationError as error:
        raise ObstacleError("sandbox", "the compiler's sandbox garbled its result") from error
