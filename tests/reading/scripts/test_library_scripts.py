"""Scripts as they are written in a library's own tracker."""

import pytest

from tests.reading.reports import best, fence, reading
from torch_repro.reading.repair.exports import import_lines

GIZMO = {"extra_packages": {"gizmo": "gizmo"}}
FIX = "def spin(wheel):\n    return wheel\n"
SOURCES = {
    "gizmo/__init__.py": "from torch import Size\nfrom .parts import Wheel\n",
    "gizmo/parts/__init__.py": "from gizmo.parts.round import *\n",
    "gizmo/parts/round.py": "class Wheel: ...\nclass Rim: ...\ndef spin(): ...\n",
    "gizmo/left/__init__.py": "class Axle: ...\n",
    "gizmo/right/__init__.py": "class Axle: ...\n",
    "gizmo/tools.py": "class Wrench: ...\ndef train(): ...\n",
    "gizmo/_inner.py": "class Secret: ...\n",
}


@pytest.mark.parametrize(
    ("library", "code", "line"),
    [
        ("gizmo", "gizmo.spin(3)", "import gizmo"),
        ("kornia", "K.color.rgb_to_hsv(torch.ones(3))", "import kornia as K"),
        ("lightning", "pl.Trainer().fit(None)", "import lightning.pytorch as pl"),
    ],
)
def test_the_librarys_own_import_is_added(library, code, line):
    repro = best(fence(code), extra_packages={library: library})
    assert (repro.obstacle, repro.packages) == (None, (library,))
    assert f"added {line}" in repro.repairs


def test_a_short_name_is_a_variable_outside_the_librarys_tracker():
    assert best(fence("import torch\ntorch.ones(K.shape)")).obstacle.subject == "K"


def test_a_name_comes_from_the_topmost_package_that_offers_it():
    names = ["Wheel", "Rim", "spin", "Wrench", "Axle", "train", "Secret", "Size"]
    assert import_lines(names, SOURCES) == {
        "Wheel": "from gizmo import Wheel",
        "Rim": "from gizmo.parts import Rim",
        "spin": "from gizmo.parts import spin",
        "Wrench": "from gizmo.tools import Wrench",
    }


def test_only_classes_and_functions_are_sought_and_a_guessed_import_clears_nothing():
    body = fence("spin(Wheel.large, speed)")
    names = reading(body, "It fails", **GIZMO).unknown_names
    assert names == ("spin", "Wheel")
    repro = best(body.replace(", speed", ""), exports=import_lines(names, SOURCES), **GIZMO)
    assert (repro.obstacle, repro.packages, repro.role.differs) == (None, ("gizmo",), True)


@pytest.mark.parametrize(
    ("script", "lead"),
    [
        ("from gizmo.wheels import spin\nspin(1)", "Put this in wheels.py:"),
        ("from gizmo.wheels import spin\nspin(1)", "Change `src/gizmo/wheels.py` to:"),
        ("from gizmo import spin\nspin(1)", "It could read:"),
        ("import gizmo\nspin(gizmo.Wheel())", "### Proposed fix"),
        ("import gizmo\nspin(gizmo.Wheel())", "In gizmo/wheels.py:"),
    ],
)
def test_a_proposed_fix_never_takes_the_librarys_place(script, lead):
    repro = best(f"{fence(script)}\n{lead}\n\n{fence(FIX)}", **GIZMO)
    assert (repro.script, repro.files, repro.packages) == (f"{script}\n", {}, ("gizmo",))


def test_an_unlisted_import_is_tried_only_beside_the_maintainers_library():
    assert best(fence("import gizmo, grease\ngizmo.spin(grease.tin)"), **GIZMO).obstacle is None
    alone = best(fence("import torch, grease\ntorch.ones(grease.tin)"), **GIZMO)
    assert (alone.obstacle.kind, alone.obstacle.subject) == ("package", "grease")


def test_an_import_that_was_retyped_from_the_projects_name_is_corrected():
    repro = best(fence("import PyGizmo\nPyGizmo.spin()"), **GIZMO)
    assert (repro.script, repro.packages) == ("import gizmo\ngizmo.spin()\n", ("gizmo",))
    both = "import gizmo, pygizmo\npygizmo.spin(gizmo)\n"
    assert best(fence(both), **GIZMO).script == both


def test_the_librarys_import_alone_is_a_script():
    assert best(fence("import gizmo"), "The import fails", **GIZMO).packages == ("gizmo",)


@pytest.mark.parametrize(
    "pasted", ["\nOutput:\nWheel(\n    spokes=3)", '"""\nWheel(\n    spokes=3)\n"""\nsize = 1']
)
def test_output_that_is_pasted_under_a_statement_is_printed_and_not_run(pasted):
    body = "It should give four spokes.\n" + fence(f"import gizmo\ngizmo.wheel()\n{pasted}")
    found = reading(body, "A spoke is lost", **GIZMO)
    assert (found.candidates[0].obstacle, found.script.split("\n")[1]) == (
        None,
        "print(gizmo.wheel())",
    )


def test_a_comment_can_say_in_words_what_was_printed():
    code = "import gizmo\nprint(gizmo.spokes())\n# this prints 3 instead of 4\n# returns the count"
    assert best(fence(code), **GIZMO).traits.print_comments == {2: "this prints 3 instead of 4"}


def test_a_script_whose_output_is_called_right_is_no_second_bug():
    def shown(size, sentence, output):
        return (
            f"{fence(f'import gizmo; print(gizmo.share({size}))')}{sentence}\n{fence(output, '')}"
        )

    body = shown(2, "The result is fine:", "0.5") + "But an empty wheel is broken:\n"
    body += shown(0, "", "0.25") + "It should be 1.0 as all 0 spokes are there."
    found = reading(body, "Wrong result", **GIZMO)
    assert (found.further_claims, found.claim.outputs) == ((), ("0.25",))
    assert "share(0)" in found.script
