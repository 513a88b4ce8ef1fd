import pytest

from tests.comment.samples import SCRIPT, finding
from tests.comment.test_safety import PIECES, Page
from torch_repro.comment.render import render

SHORTER = {"script": "f()\n", "lines_before": 2, "lines_after": 1, "fails_on": "2.4.0"}


def comment(**result):
    return render(finding("reproduced", "x2.4.0", minimized=result))


@pytest.mark.parametrize(
    ("result", "said"),
    [
        (SHORTER, "\n\n**Minimised** from 2 to 1 line: same failure on 2.4.0.\n\n```python\nf()\n"),
        (SHORTER | {"passes_on": ["2.3.1", "2.5.0"]}, "; still passes on 2.3.1 and 2.5.0."),
        (SHORTER | {"unchecked": True}, "check that its result is still a wrong one"),
        (SHORTER | {"script": SCRIPT}, "can be removed.\n\n<details>"),
        ({"stopped": "it is a hang"}, "**Not minimised:** it is a hang.\n"),
    ],
)
def test_each_kind_of_result(result, said):
    assert said in comment(**result)


def test_its_text_stays_text():
    hostile, plain = (
        Page(comment(**SHORTER | {"script": text, "stopped": text}))
        for text in ("\n".join(PIECES), "x")
    )
    assert hostile.tags == plain.tags
    assert "@" not in hostile.live_text
