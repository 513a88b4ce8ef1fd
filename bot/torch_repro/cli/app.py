"""The `torch-repro` command. Commands import what they need late, so that `--help` is quick."""

import json
import signal
import sys

import typer

from torch_repro.cli import action, arguments, builds, catalogue, sweep
from torch_repro.errors import ReproError

app = typer.Typer(
    help="Runs the code in a PyTorch bug report across torch builds, and bisects the failure.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(sweep.app)
app.add_typer(builds.app, name="builds")
app.add_typer(catalogue.app, name="catalogue")
app.add_typer(action.app, name="action")


@app.command("minimize", help="Run a report, and shrink its script while the same failure holds.")
@app.command()
def run(
    context: typer.Context,
    source: arguments.Source,
    json_file: arguments.JsonFile = None,
    versions: arguments.Versions = None,
    no_bisect: arguments.NoBisect = False,
    good: arguments.Good = None,
    bad: arguments.Bad = None,
    device: arguments.Device = None,
    python: arguments.Python = None,
    error: arguments.QuotedError = None,
    sandbox: arguments.SandboxChoice = None,
    config_file: arguments.ConfigFile = None,
    with_python: arguments.WithPython = None,
) -> None:
    """Run a report and print the comment. Never posts."""
    from torch_repro.cli.config import load_config
    from torch_repro.cli.sources import load_report
    from torch_repro.cli.wiring import investigate
    from torch_repro.comment.render import render
    from torch_repro.comment.text import printable

    options = arguments.options_from(
        versions=arguments.split_versions(versions),
        bisect=not no_bisect,
        good=good,
        bad=bad,
        device=device,
        python=python,
        error=error,
        minimize=context.info_name == "minimize",
    )
    arguments.check_writable(json_file)
    config = load_config(config_file)
    report, local_builds = load_report(source), arguments.local_builds(with_python)
    finding = investigate(report, options, config, sandbox=sandbox, local_builds=local_builds)
    try:
        print(printable(render(finding, config.templates)))
    finally:
        arguments.write_json(json_file, finding.model_dump_json(indent=2))


@app.command()
def extract(
    source: arguments.Source,
    json_file: arguments.JsonFile = None,
    config_file: arguments.ConfigFile = None,
) -> None:
    """Print the script that would be tried first. Runs nothing."""
    from torch_repro.builds.gpus import find_gpus
    from torch_repro.cli.config import load_config
    from torch_repro.cli.sources import load_report
    from torch_repro.comment.text import printable
    from torch_repro.reading.read import read

    arguments.check_writable(json_file)
    config = load_config(config_file)
    reading = read(load_report(source), gpu=bool(find_gpus()), extra_packages=config.packages)
    best = reading.candidates[0] if reading.candidates else None
    result = {"script": best and best.script, "repairs": best.repairs if best else []}
    arguments.write_json(json_file, json.dumps(result | reading.model_dump(), indent=2))
    if best is None:
        print("the report holds no script to run", file=sys.stderr)
        return
    remarks = [f"repair: {repair}" for repair in best.repairs]
    if best.obstacle:
        remarks.append(f"cannot run ({best.obstacle.kind}): {best.obstacle.subject}")
    for remark in remarks:
        print(printable(remark), file=sys.stderr)
    print(printable(best.script).rstrip("\n"))


@app.command()
def doctor(config_file: arguments.ConfigFile = None) -> None:
    """Show what this machine has, and what to do about what it lacks."""
    from torch_repro.cli import doctor
    from torch_repro.cli.config import load_config

    doctor.doctor(load_config(config_file))


def main() -> None:
    # So that sandboxes are removed and half-made layers dropped, as on Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app()
    except ReproError as error:
        from torch_repro.comment.text import printable

        print(printable(f"error: {error}"), file=sys.stderr)
        sys.exit(error.exit_code)
