import pytest
from hypothesis import given
from hypothesis import strategies as st

from torch_repro.model.claim import Claim
from torch_repro.model.reading import Reading, Reporter
from torch_repro.model.report import Report
from torch_repro.reading.case_file import HELP, case_report, case_text
from torch_repro.reading.read import read
from torch_repro.reading.stored import StoredClaim
from torch_repro.util.errors import BadInputError

BODY = """# Stacking fails
```python
from shapes import sizes
torch.stack([torch.ones(n, device="cuda") for n in sizes()])
```
`shapes.py`:
```python
def sizes():
    return [2, 3]
```
```
$ TORCH_LOGS=guards python repro.py
RuntimeError: stack expects each tensor to be equal size
```
PyTorch version: 2.10.0
Python version: 3.10.4
"""


def written(body=BODY):
    report = Report(body=body)
    return case_text(report, read(report, gpu=True))


@pytest.mark.parametrize("gpu", [False, True])
@pytest.mark.parametrize("saved", [str, lambda text: text.replace("\n", "\r\n")])
def test_an_unchanged_case_reads_as_its_report(gpu, saved):
    case = case_report(saved(written()), "case.yml")
    assert read(case, gpu=gpu) == read(Report(body=BODY), gpu=gpu)


@given(st.text())
def test_any_quoted_text_survives(text):
    reading = Reading(candidates=(), claim=Claim(outputs=(text,)), reporter=Reporter())
    case = case_report(case_text(Report(body="x"), reading), "case.yml")
    assert read(case, gpu=False) == reading


def test_each_key_of_a_claim_is_explained():
    assert {*StoredClaim.model_fields, *Reporter.model_fields} <= HELP.keys()


def test_a_case_written_by_hand():
    text = """
versions: {torch: 2.10, python: 3.10}
bugs:
- claim: {errors: [{message: out of range}]}
  scripts: [{code: "import flash_attn; flash_attn.f()"}, {code: "torch.ones(1)[2]", env: {A: 1}}]
"""
    reading = read(case_report(text, "case.yml"), gpu=False)
    first, second = reading.candidates
    assert (first.script, first.env) == ("import torch\ntorch.ones(1)[2]\n", {"A": "1"})
    assert (second.obstacle.kind, reading.reporter.torch) == ("package", "2.10")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("hangs: false", "hang: true", r"line \d\d: bugs.0.claim.hang: unknown key; did you mean"),
        ("shapes.py:", "../shapes.py:", "files"),
        ("TORCH_LOGS:", "LD_PRELOAD:", "keeps this variable"),
        ("crash_signal: null", "crash_signal: segfault", "SIGSEGV"),
        ("python: '3.10'", "python: three", "python"),
        ("bugs:", "bugs: [", "not valid YAML"),
    ],
)
def test_a_mistake_is_named(old, new, message):
    with pytest.raises(BadInputError, match=message):
        case_report(written().replace(old, new), "case.yml")


def test_its_keywords_count_in_any_letter_case():
    text = "versions: {torch: Nightly, os: macOS, device: CUDA}\nbugs:\n"
    text += "- claim: {crash_signal: sigsegv, unobservable: Speed}\n"
    typed, clean = (read(case_report(one, "a.yml"), gpu=False) for one in (text, text.lower()))
    assert (typed, typed.claim.crash_signal) == (clean, "SIGSEGV")
