import pytest

from tests.comment.samples import finding
from tests.github.reports import BODY, issue_event
from tests.github.server import Fault
from tests.sweep.libraries import FIXED_ON_MAIN
from torch_repro.features.triage.labels import suggested_labels
from torch_repro.github.answer import LabelError
from torch_repro.github.publish import publish
from torch_repro.github.runner import Request
from torch_repro.model.config import Config, LabelSuggestions
from torch_repro.model.options import Options
from torch_repro.model.report import Report

CAME = {"introduced": ("2.3.1", "2.4.0")}
STATIC = {"title": "t", "verified": True, "option": "static"}


def commit(*paths, proof="run"):
    return {"commits": {"gone": {"sha": "a" * 40, "title": "t", "proof": proof, "paths": paths}}}


@pytest.mark.parametrize(
    ("verdict", "fields", "labels"),
    [
        ("reproduced", {}, ""),
        ("reproduced", CAME | {"symptom": "crash"}, "regression, crash"),
        ("fixed", CAME | {"symptom": "wrong_output"}, "correctness (silent)"),
        ("not_reproduced", {"symptom": "crash"}, ""),
        ("reproduced", CAME | {"workarounds": [{"title": "t", "cause": "change"}]}, ""),
        ("reproduced", {"layer": {"name": "aot_autograd", "torch": "2.4.0"}}, "pt2-dispatcher"),
        ("reproduced", {"layer": {"name": "outside", "torch": "2.4.0"}}, ""),
        ("reproduced", {"workarounds": [STATIC]}, "dynamic shapes"),
        ("fixed", commit("test/nn/test_a.py", "torch/nn/functional.py"), "nn"),
        ("fixed", commit("torch/nn/functional.py", proof="suspect"), ""),
        ("fixed", commit("torch/nnapi.py"), ""),
        ("fixed", commit("torch/_functorch/_aot_autograd/utils.py"), "pt2-dispatcher"),
        ("fixed", commit("torch/fx/a", "torch/nn/a", "torch/jit/a", "torch/nn/b"), "nn, fx"),
    ],
)  # fmt: skip
def test_pytorchs_labels(verdict, fields, labels):
    found = suggested_labels(finding(verdict, "x2.4.0", **fields), LabelSuggestions())
    assert ", ".join(label.removeprefix("module: ") for label in found) == labels


def test_a_library_gets_only_the_labels_of_its_config():
    fields = {"verdict": "reproduced", "symptom": "crash", **commit("kornia/color/rgb.py")}
    found = FIXED_ON_MAIN.model_validate(FIXED_ON_MAIN.model_dump() | fields)
    assert suggested_labels(found, LabelSuggestions()) == ()
    own = LabelSuggestions(results={"regression": "regressed"}, paths={"./kornia/color/": "colour"})
    assert suggested_labels(found, own) == ("regressed", "colour")


@pytest.fixture
def labels_after(github, thread):
    github.issue["body"] = BODY
    found = finding("reproduced", "+2.3.1 x2.4.0", suggested_labels=["high priority"], **CAME)

    def post(**suggest):
        publish(
            found,
            Request(report=Report(body=""), options=Options(), fingerprint="0" * 16),
            issue_event(github),
            thread,
            Config(github={"suggest": suggest}),
        )
        return [label["name"] for label in github.issue["labels"]]

    return post


def test_they_are_shown_and_applied_only_on_request_and_never_forged(github, labels_after):
    assert labels_after() == []
    assert "**Suggested labels:** `module: regression`\n" in github.posted[0]
    assert labels_after(apply=True) == ["module: regression"]


def test_a_label_that_a_person_took_off_stays_off(github, labels_after):
    github.faults.append(Fault("POST", "/labels", 502))
    with pytest.raises(LabelError):
        labels_after(apply=True)
    assert labels_after(apply=True) == ["module: regression"]
    github.issue["labels"].clear()
    assert labels_after(apply=True) == []
