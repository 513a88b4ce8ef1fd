"""What the bot must not read into a report, and must not change in its script."""

import pytest

from tests.reading.reports import SCRIPT, best, fence, reading, repaired


def test_a_key_that_names_a_device_stays_when_the_script_is_moved():
    code = 'import torch\nd = {"cuda": 1, "cpu": 2}\nprint(d["cuda"], torch.ones(1, device="cuda"))'
    script = repaired(code).script
    assert '{"cuda": 1, "cpu": 2}' in script
    assert 'print(d["cuda"], torch.ones(1, device="cpu"))' in script


@pytest.mark.parametrize(("library", "is_added"), [("torchvision", False), ("torch", True)])
def test_a_short_name_with_two_meanings_is_not_imported(library, is_added):
    found = best(fence(f"import torch, {library}\nF.pad(torch.ones(1, 2, 2), [1, 1])"))
    assert ("import torch.nn.functional as F" in found.script) == is_added


def test_words_under_a_forms_heading_for_errors_are_no_error():
    body = f"{fence(SCRIPT)}\n### Error logs\n\n{fence('No exception, silent wrong result', '')}"
    assert reading(body, "Wrong result").claim.errors == ()


def test_a_script_under_the_heading_workaround_is_no_further_bug():
    other = "import torch\nprint(torch.zeros(2).add(1))\n"
    found = reading(f"{fence(SCRIPT)}\n### Workaround\n\n{fence(other)}", "It crashes")
    assert (found.script, found.further_claims) == (SCRIPT, ())


@pytest.mark.parametrize(
    ("said", "is_claimed"),
    [
        ("It became slow once I set the flag.", False),
        ("With more threads it is no longer fast, and very slow.", False),
        ("It is slower than the loop.", False),
        ("It is slower than on 2.3.", True),
        ("It is slow, which is a regression.", True),
    ],
)
def test_only_words_about_an_earlier_version_claim_a_regression(said, is_claimed):
    assert reading(f"{fence(SCRIPT)}\n{said}", "f is slow").claim.regression == is_claimed


def test_code_in_a_comment_stays_there():
    code = "import torch\nx = torch.ones(2)\n# x = x[:0]  # fails\nprint(x.max())\n"
    found = repaired(code)
    assert (found.script, bool(found.role.unmet_condition)) == (code, True)


def test_the_repr_of_an_exception_belongs_to_the_message_above_it():
    quote = 'mylib.WrapError: the call failed with :\n  RuntimeError("the tensor has no storage")'
    (error,) = reading(f"{fence(SCRIPT)}\n{fence(quote, '')}").claim.errors
    assert error.message.endswith('RuntimeError("the tensor has no storage")')
