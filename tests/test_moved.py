"""Every name of release 0.1.0 still imports from its old path, and takes its old arguments."""

import inspect
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from torch_repro.moved.table import MODULES, NAMES, PARTS

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def released():
    modules = {}
    for line in Path(__file__).with_name("released-names.txt").read_text().splitlines()[1:]:
        if not line.startswith(" "):
            names = modules[line] = {}
        else:
            name, _, arguments = line.strip(" )").partition("(")
            names[name] = list(filter(None, arguments.split(",")))
    return modules


RELEASED = released()


def parameters(value):
    if hasattr(value, "model_fields"):
        return list(value.model_fields)
    listed = inspect.signature(value).parameters.values()
    return [one.name for one in listed if one.name != "self" and one.kind != one.VAR_POSITIONAL]


@pytest.mark.parametrize("module", RELEASED)
def test_released_names_take_their_arguments(module):
    is_listed = module.removeprefix("torch_repro.") in MODULES
    for name, arguments in RELEASED[module].items():
        value = import_module(module)
        for part in name.split("."):
            value = getattr(value, part)
        if arguments:
            taken = parameters(value)
            renamed = [one if one in taken or not is_listed else PARTS[one] for one in arguments]
            in_order = not hasattr(value, "model_fields")
            assert renamed == taken[: len(renamed)] if in_order else {*renamed} <= {*taken}, name


def test_the_table_holds_only_what_was_released_and_leads_somewhere():
    assert {f"torch_repro.{module}" for module in MODULES} <= RELEASED.keys()
    for old, new in NAMES.items():
        (old_module, old_name), (module, name) = old.split(":"), new.split(":")
        served = getattr(import_module(f"torch_repro.{old_module}"), old_name)
        today = getattr(import_module(f"torch_repro.{module}"), name)
        assert inspect.unwrap(served) is inspect.unwrap(today), old


def test_a_program_is_warned_at_its_own_line_and_keeps_working():
    program = (
        "from torch_repro.driver.finished import Inquiry\n"
        "from torch_repro.finding import Layer\n"
        "from torch_repro.inquiry.minimising import signs\n"
        "from torch_repro.reading.syntax import *\n"
        "print(Inquiry(1, 2, 3, bench=4).bench, Layer(name='dynamo', torch='2.4.0').name)\n"
        "print(dotted(parse('a.b').body[0].value), list(signs.SIGNS)[0])\n"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "4 dynamo\na.b exception\n"
    assert "<string>:1: DeprecationWarning: torch_repro.driver.finished is now" in done.stderr
    assert "<string>:2: DeprecationWarning: torch_repro.finding.Layer is now" in done.stderr


def test_a_name_that_never_was_is_an_import_error():
    with pytest.raises(ImportError):
        exec("from torch_repro.cli.wiring import frobnicate")
