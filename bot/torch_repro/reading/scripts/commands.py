"""Environment variables and torchrun, from the command line that a report shows."""

import re
from dataclasses import dataclass, field

from torch_repro.reading.claim import phrases
from torch_repro.reading.text.posts import Post
from torch_repro.reading.text.prompts import shell_command
from torch_repro.source.logs import MAX_LINE

# Each process imports torch, and bugs that need several rarely need more.
MAX_PROCESSES = 4

_ASSIGNMENT = re.compile(r"""(?<![\w-])([A-Z][A-Z0-9_]{1,80})=("[^"]*"|'[^']*'|[^\s;"']*)""")
_LAUNCH = re.compile(r"\b(?:python[\d.]*|torchrun|pytest)\b")
_TORCHRUN = re.compile(r"\btorchrun\b|torch\.distributed\.(?:run|launch)")
_PROCESSES = re.compile(r"--nproc[-_]per[-_]node[= ]+(\d{1,4})\b")
_ARGUMENTS = re.compile(r"\.py((?: +[\w=,.:/-]++){1,40}) *+(?:$|[|#]|2?>)")
_INLINE = re.compile(r"`([^`\n]{1,500})`")
# Only variables that steer torch and its libraries; the rest describe the reporter's machine.
_STEERING = re.compile(
    r"(?:TORCH|PYTORCH|AOT|ATEN|OMP|MKL|ONEDNN|DNNL|TRITON|CUDA|CUBLAS|NCCL|KMP)"
)
_DROPPED = re.compile(
    r"VISIBLE_DEVICES|SUPPRESS_ERRORS|DISABLE$|VERBOSE|_DIR$|_HOME$|_PATH$|_FILE$|_OUT$|IFNAME"
    r"|^TORCH_(?:TRACE|COMPILE_DEBUG|CUDA_ARCH_LIST|SHOW_CPP_STACKTRACES)$|^NCCL_DEBUG|_REPRO_"
)
_VALUE = re.compile(r"[\w+,.:= -]{1,200}", re.A)
_FLOODING_LOGS = re.compile(r"\+|\b(?:all|dynamo|inductor|aot|bytecode)\b")


@dataclass(frozen=True)
class Launch:
    env: dict[str, str] = field(default_factory=dict)
    processes: int | None = None
    arguments: tuple[str, ...] = ()


def launch_of(post: Post, *, keep_logs: bool) -> Launch:
    """The exports, and the first command that is not shown as one that works."""
    env: dict[str, str] = {}
    launch = None
    for command, said in _commands(post):
        if phrases.says_it_works(said) or phrases.offers_remedy(said):
            continue
        if command.startswith("export "):
            env |= _variables(command, keep_logs)
        elif (
            launch is None and (program := _LAUNCH.search(command)) and "collect_env" not in command
        ):
            launch = command
            env |= _variables(command[: program.start()], keep_logs)
    shown = _ARGUMENTS.search(launch or "")
    arguments = tuple(shown[1].split()) if shown else ()
    if launch is None or not _TORCHRUN.search(launch):
        return Launch(env, None, arguments)
    count = _PROCESSES.search(launch)
    default = 2 if "nproc" in launch else 1
    return Launch(env, max(1, min(int(count[1]) if count else default, MAX_PROCESSES)), arguments)


def _commands(post: Post) -> list[tuple[str, str]]:
    """Each command, with the words around it."""
    found = []
    for block in post.blocks:
        for line in block.text.replace("\\\n", " ").split("\n"):
            line = line[:MAX_LINE]
            if block.kind == "code" and not line.startswith("#"):
                continue
            said = line if block.kind == "prose" else phrases.last_sentence(block.lead)
            start = re.search(r"(?:\b[A-Z_]{4,80}=\S{0,200} +){0,8}\b(?:python3?|torchrun) ", line)
            tail = [line[start.start() :]] if start and block.kind == "code" else []
            for text in (line, *_INLINE.findall(line), *tail):
                if command := shell_command(text):
                    found.append((command, said))
    return found


def _variables(text: str, keep_logs: bool) -> dict[str, str]:
    found = {}
    for name, quoted in _ASSIGNMENT.findall(text):
        value = quoted.strip("\"'")
        floods = name == "TORCH_LOGS" and not keep_logs and _FLOODING_LOGS.search(value)
        if (
            _STEERING.match(name)
            and _VALUE.fullmatch(value)
            and not (_DROPPED.search(name) or floods)
        ):
            found[name] = value
    return found
