"""The commands that the comment gives for running a report again."""

import shlex

from torch_repro.finding import Finding, Run
from torch_repro.library import is_checkout
from torch_repro.privacy import private_variables
from torch_repro.repro import SCRIPT_NAME
from torch_repro.resources import environment_data
from torch_repro.versions import is_nightly, numpy_for


def rerun_command(finding: Finding) -> str:
    """It names all that the first run was given, so that it gives the same result."""
    options = finding.options
    source, error = finding.source, options.error
    if options.code is not None:
        # The code is not in the report, so the script stands in for it and needs the claim.
        source = SCRIPT_NAME
        error = error or (finding.reported if finding.symptom == "exception" else None)
    elif source.startswith("-") and source != "-":
        source = f"./{source}"
    private = private_variables(options.env)
    kept_off_the_gpu = finding.moved_to_cpu and not options.allow_gpu
    flags = [
        ("--versions", ",".join(options.versions)),
        ("--package", options.package),
        ("--good", options.good),
        ("--bad", options.bad),
        ("--device", "cpu" if kept_off_the_gpu else options.device),
        ("--python", options.python),
        ("--error", error),
        *(
            ("--env", f"{name}={value}")
            for name, value in options.env.items()
            if name not in private
        ),
        ("--history", finding.commits.history),
        ("--sandbox", finding.sandbox),
        ("--config", finding.config_file),
        *(("--with-python", run.path) for run in finding.local_runs),
    ]
    words = [word for flag, value in flags if value for word in (flag, value)]
    switches = {"--no-bisect": not options.bisect, "--fresh": options.fresh}
    switches["--find-commit"] = options.find_commit
    switches["--fetch-models"] = options.fetch_models
    command = "minimize" if options.minimize else "run"
    line = shlex.join(["torch-repro", command, source, *words, *filter(switches.get, switches)])
    return line + "".join(f' --env {name}="${name}"' for name in private)


def pip_command(finding: Finding, run: Run) -> str:
    """What a person installs to have that build without the bot. Empty for a library's checkout."""
    if any(map(is_checkout, run.libraries.values())):
        return ""
    pins = {name: f"{name}=={version}" for name, version in run.libraries.items()}
    packages = (pins.get(name, name) for name in finding.packages)
    numpy = pins.get("numpy", numpy_for(run.torch))
    words = ["pip", "install", f"torch=={run.torch}", numpy, *packages]
    if is_nightly(run.torch):
        index = environment_data("indexes")["nightlies"].replace("{variant}", "cpu")
        words += ["--pre", "--extra-index-url", index]
    return shlex.join(words)
