"""Declares the commands on one report, and `doctor`."""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from torch_repro.app.config import load_config
from torch_repro.app.context import Context, read_report
from torch_repro.app.project import FORM, explain_command
from torch_repro.app.reproduce import reproduce
from torch_repro.app.shell import open_shell
from torch_repro.builds.gpus import find_gpus
from torch_repro.cli import arguments
from torch_repro.cli.arguments import FAIL_ON_STATUS, RunFlags, with_run_flags
from torch_repro.cli.terminal import Lines, attach_terminal, interruptible, showing_progress
from torch_repro.comment.render import render
from torch_repro.comment.templates import compile_templates_soon
from torch_repro.github.sources import CASE_SUFFIXES, load_finding, load_report
from torch_repro.reading.case_file import case_text
from torch_repro.reading.stored import stored_reading
from torch_repro.util.errors import BadInputError, ReproError
from torch_repro.util.files import has_content, write_text
from torch_repro.util.text import one_line, printable

LONGEST_LINE = 400

app = typer.Typer()


@app.command("minimize")
@app.command()
@with_run_flags
def run(
    context: typer.Context,
    source: arguments.Source,
    command: Annotated[
        list[str] | None, typer.Argument(metavar="[-- COMMAND]", help="To run in a folder.")
    ] = None,
    data: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Mount this in the folder's project.")
    ] = None,
    named: arguments.Named = None,
    *,
    flags: RunFlags,
) -> None:
    is_project = os.path.isdir(source) and context.info_name == "run"
    if (command or data or named) and not is_project:
        raise BadInputError(
            f"a command, --data and --with need a folder, and {source} is none",
            f"For example: {FORM}",
        )
    sides = flags.good, flags.bad
    flags = replace(flags, good=None, bad=None) if is_project else flags
    options = flags.options(minimize=context.info_name == "minimize")
    failing = flags.failing_verdicts()
    arguments.check_json_file(flags.json_file, *arguments.input_files(source, flags.config_file))
    config = flags.config()
    report, environments = None if is_project else load_report(source), flags.with_python or ()
    patch = flags.load_patch(source)
    compile_templates_soon()
    with interruptible() as cancellation:
        with showing_progress() as progress:
            own = Context(
                config, options, flags.sandbox, progress, environments, cancellation, patch
            )
            finding = (
                reproduce(report, own)
                if report
                else explain_command(
                    Path(source), own, command or (), sides, named or (), data or ()
                )
            )
        try:
            print(printable(render(finding, config.templates)))
        finally:
            if flags.json_file:
                write_text(flags.json_file, finding.model_dump_json(indent=2) + "\n")
    if finding.verdict in failing:
        sys.exit(FAIL_ON_STATUS)


@app.command()
def extract(
    source: arguments.Source,
    json_file: arguments.JsonFile = None,
    config_file: arguments.ConfigFile = None,
    case_file: Annotated[
        Path | None,
        typer.Option("--case", metavar="FILE", help="Also write a case to correct and run."),
    ] = None,
    package: arguments.Package = None,
    force: arguments.Force = False,
) -> None:
    options, config = RunFlags(package=package).options(), load_config(config_file)
    inputs = arguments.input_files(source, config.file)
    (arguments.check_writable if force else arguments.check_json_file)(
        json_file, *inputs, case_file
    )
    arguments.check_writable(case_file, *inputs)
    if case_file and case_file.suffix.lower() not in CASE_SUFFIXES:
        raise BadInputError(
            f"--case: {case_file} must end in .yml, so that `run` knows it as a case"
        )
    report = load_report(source)
    reading = read_report(report, options, config, gpu=bool(find_gpus()))
    if case_file:
        case = case_text(report, read_report(report, options, config, gpu=True))
        if not force and has_content(case_file) and case_file.read_bytes() != case.encode():
            raise BadInputError(f"{case_file} is there already, and differs", "--force replaces it")
        write_text(case_file, case)
    if json_file:
        write_text(json_file, json.dumps(stored_reading(reading), indent=2) + "\n")
    if reading.script is None:
        print("the report holds no script to run", file=sys.stderr)
        return
    remarks = [f"repair: {repair}" for repair in reading.repairs]
    if obstacle := reading.candidates[0].obstacle:
        remarks.append(f"cannot run ({obstacle.kind}): {obstacle.subject}")
    for remark in remarks:
        print(printable(remark), file=sys.stderr)
    print(printable(reading.script).rstrip("\n"))


@app.command("render")
def render_file(
    finding: Annotated[str, typer.Argument(metavar="FINDING", help="From run --json, or -.")],
    config_file: arguments.ConfigFile = None,
) -> None:
    templates = load_config(config_file).templates
    print(printable(render(load_finding(finding), templates)))


@app.command()
def shell(
    source: arguments.Source,
    version: Annotated[
        str | None, typer.Option(metavar="BUILD", help="By default, the reporter's.")
    ] = None,
    python: arguments.Python = None,
    device: arguments.Device = None,
    env: arguments.Env = None,
    package: arguments.Package = None,
    sandbox: arguments.SandboxChoice = None,
    config_file: arguments.ConfigFile = None,
) -> None:
    if len(arguments.split_versions(version)) > 1:
        raise BadInputError("--version takes one build")
    flags = RunFlags(versions=version, python=python, device=device, env=env, package=package)
    options, config = flags.options(), load_config(config_file)
    report = load_report(source)
    with open_shell(report, Context(config, options, sandbox, Lines())) as start:
        sys.exit(attach_terminal(start))


@app.command()
def doctor(config_file: arguments.ConfigFile = None) -> None:
    # Late, since it imports Docker's client, which a run in bubblewrap does without.
    from torch_repro.app.doctor import check_machine

    missing = []
    for check in check_machine(load_config(config_file)):
        print(f"{check.state:9}{check.subject:14}{one_line(check.found, LONGEST_LINE)}", flush=True)
        if check.advice:
            print(f"{'':23}-> {check.advice}")
        missing += [check.subject] * (check.state == "missing")
    if missing:
        sys.stdout.flush()
        raise ReproError(f"no report can run until this is put right: {', '.join(missing)}")
