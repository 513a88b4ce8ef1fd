"""Makes the workflows that `torch-repro init` writes, and reads the versions in a user's own."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import yaml

from torch_repro.util.files import DATA

PLACEHOLDER = "OWNER/torch-repro@VERSION"
FOLDER = ".github/workflows"
# By the name of each reusable workflow: the user's file that calls it.
PLACES = {
    "issues": f"{FOLDER}/torch-repro.yml",
    "cache": f"{FOLDER}/torch-repro-cache.yml",
    "sweep": f"{FOLDER}/torch-repro-sweep.yml",
    "nightly": f"{FOLDER}/torch-repro-nightly.yml",
}
# How a reusable workflow names the Action at its own commit.
OWN_ACTION = "uses: $/."
# Both a caller and a reusable workflow have it after their triggers.
END_OF_TRIGGERS = "\npermissions: {}\n"
FOR_ENTERPRISE_SERVER = {
    r"(?<=upload-artifact@).*": "a8a3f3ad30e3422c9c7b888a15615d19a852ae32 # v3.1.3",
    r"(?<=download-artifact@).*": "9bc31d5ccc31df68ecc42ccf4149144866c47d8a # v3.0.2",
    # Version 3 lacks these inputs.
    r", overwrite: true|(?m:^ *overwrite: true\n)|pattern: \S+ ": "",
    r"(?m:^ *(?:queue|cache-mode): \w+\n)": "",
    r"ubuntu-24\.04": "self-hosted",
}
USES = re.compile(r"""\buses:\s*['"]?(?P<action>[\w./@-]+)['"]?(?P<comment> +#[^\r\n]*)?""")
CALLED = re.compile(rf"/{re.escape(FOLDER)}/(?:{'|'.join(PLACES)})\.yml(?=@)")


@dataclass(frozen=True)
class Form:
    action: str = PLACEHOLDER
    # The jobs are written out, instead of being called.
    is_full: bool = False
    enterprise_server: bool = False
    # By the name of another action: the commit that the user has pinned it to.
    pins: Mapping[str, str] = field(default_factory=dict)


def workflow_text(name: str, form: Form) -> str:
    caller = (DATA / "workflows" / f"call-{name}.yml").read_text("utf-8")
    # Enterprise Server lacks `$/`, and needs other versions of two actions.
    if not (form.is_full or form.enterprise_server):
        repository, _, version = form.action.partition("@")
        return caller.replace("OWNER/torch-repro", repository).replace("@VERSION", f"@{version}")
    text = f"{caller.partition(END_OF_TRIGGERS)[0]}\n{END_OF_TRIGGERS}{_jobs_of(name)}"
    text = text.replace(OWN_ACTION, f"uses: {form.action}")
    for pattern, new in FOR_ENTERPRISE_SERVER.items() if form.enterprise_server else ():
        text = re.sub(pattern, new, text)
    for action, pin in form.pins.items():
        if not form.action.startswith(f"{action}@"):
            text = re.sub(rf"(?<=uses: {re.escape(action)}@)(?!{pin}).*", pin, text)
    return text


def _jobs_of(name: str) -> str:
    """Those of the reusable workflow, with each input at its default."""
    head, _, jobs = (
        (DATA / "workflows" / f"{name}.yml").read_text("utf-8").partition(END_OF_TRIGGERS)
    )
    for key, about in yaml.load(head, yaml.BaseLoader)["on"]["workflow_call"]["inputs"].items():
        jobs = jobs.replace(f"${{{{ inputs.{key} }}}}", about["default"])
        jobs = jobs.replace(f" inputs.{key} ", f" '{about['default']}' ")
    return jobs


def called_version(workflows: Sequence[str]) -> str | None:
    """Finds the repository and version whose reusable workflows these call, with the comment."""
    used = (
        one for text in workflows for one in USES.finditer(text) if CALLED.search(one["action"])
    )
    return _first_real([CALLED.sub("", one["action"]) + (one["comment"] or "") for one in used])


def own_action(workflows: Sequence[str]) -> str | None:
    """Finds the Action in these workflows, with the comment after it. A fork has any name."""
    steps = (step for text in workflows for step in re.split(r"\n\s*- ", text))
    uses = (
        USES.search(step) for step in steps if re.search(r"\bstep['\"]?:|/torch-repro['\"@]", step)
    )
    return _first_real([one["action"] + (one["comment"] or "") for one in uses if one])


def _first_real(actions: Sequence[str]) -> str | None:
    return next((one for one in actions if not one.startswith(("OWNER/", "actions/"))), None)


def pins(workflows: Sequence[str]) -> dict[str, str]:
    used = (one for text in workflows for one in USES.finditer(text))
    pinned = (re.fullmatch(r"(.+)@([0-9a-f]{40})", one["action"]) for one in used)
    # Those that `init` itself writes give way to the user's.
    own = "".join(map(_jobs_of, PLACES))
    return {one[1]: one[2] for one in pinned if one and one[0] not in own}
