import pytest

from torch_repro.github.markers import RESULT, State, is_marked, mark, state_of

# As stored on GitHub by release 0.1. It must stay readable.
STORED = (
    "**Fixed:** text\n\n<!-- torch-repro:result "
    '{"v":1,"verdict":"fixed","report":"00ff00ff00ff00ff","runs":3,"counted_to":492} -->'
)
STATE = State(verdict="fixed", report="00ff00ff00ff00ff", runs=3, counted_to=492)


def test_the_stored_format():
    assert mark("**Fixed:** text\n", RESULT, STATE) == STORED
    assert state_of(STORED) == STATE


def test_it_survives_an_edit_in_the_browser_and_new_keys():
    assert state_of(STORED.replace("\n", "\r\n") + "\r\n") == STATE
    assert state_of(STORED.replace('"v":1', '"v":1,"later":[1]')) == STATE


@pytest.mark.parametrize(("old", "new"), [('"v":1', '"v":2'), ("}", ""), (":3", ":-3")])
def test_a_state_that_cannot_be_read_counts_as_none(old, new):
    body = STORED.replace(old, new)
    assert is_marked(body, RESULT)
    assert state_of(body) == State()


def test_only_the_last_line_is_a_marker():
    assert not is_marked(f"```\n{STORED}\n```")
    assert not is_marked(STORED.replace("\n", "\n> "))
