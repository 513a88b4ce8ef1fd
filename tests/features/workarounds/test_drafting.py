import pytest

from tests.comment.samples import BY_VERDICT, finding, run
from torch_repro.features.workarounds.catalogue import load_folder, save_entry
from torch_repro.features.workarounds.drafting import draft
from torch_repro.features.workarounds.matching import matches
from torch_repro.util.errors import BadInputError

GIVEN = {"title": "Pad it", "explanation": "Five is odd."}


def test_a_drafted_entry_loads_and_matches_the_same_error_with_other_numbers(tmp_path):
    save_entry(tmp_path / "odd", draft(BY_VERDICT["fixed"], "pass\n", GIVEN, []))
    (made,) = load_folder(tmp_path)
    assert made.about.affected == ">=2.4.0,<2.14.0"
    assert made.about.source == "https://github.com/acme/widgets/issues/7"
    assert made.about.signature.messages == ("is invalid for input of size",)
    again = run("x2.5.1", summary="RuntimeError: shape '[7]' is invalid for input of size 9")
    assert matches([made], finding("reproduced", runs=[again]))
    with pytest.raises(BadInputError, match="File exists"):
        save_entry(tmp_path / "odd", {})


def test_the_workaround_comes_from_the_finding_if_it_was_verified_on_that_script():
    workarounds = [
        {"title": "Known", "origin": "catalogue", "verified": True, "script": "a"},
        {"title": "Untried", "origin": "reply", "script": "b"},
        {"title": "Eager", "origin": "ladder", "verified": True, "script": "c"},
    ]
    seen = finding("reproduced", "x2.4.1", workarounds=workarounds)
    files = draft(seen, None, {"explanation": "Why."}, [])
    assert files["workaround.py"] == "c"
    assert "title: Eager\n" in files["entry.yml"]
    assert "affected: '>=2.4'\n" in files["entry.yml"]


@pytest.mark.parametrize(
    ("seen", "workaround", "given", "complaint"),
    [
        (BY_VERDICT["not_reproduced"], "pass", GIVEN, "shows no failure"),
        (BY_VERDICT["fixed"], None, GIVEN, "give --workaround"),
        (BY_VERDICT["fixed"], "(", GIVEN, "--workaround: line 1"),
        (BY_VERDICT["fixed"], "suppress_errors = 1", GIVEN, "no workaround"),
        (BY_VERDICT["fixed"], "pass", {"explanation": "Why."}, "title"),
        (BY_VERDICT["fixed"], "pass", GIVEN | {"kind": "oops"}, "kind"),
        (finding("reproduced", "x2.4.0", symptom="wrong_output"), "pass", GIVEN, "without uses"),
        (finding("reproduced", "x2.4.0", files={"a.py": ""}), "pass", GIVEN, "imports a.py"),
    ],
)
def test_what_cannot_become_an_entry(seen, workaround, given, complaint):
    with pytest.raises(BadInputError, match=complaint):
        draft(seen, workaround, given, [])
