from tests.inquiry.world import case_of, play, spelled
from torch_repro.driver.finished import Inquiry
from torch_repro.driver.minimising import minimise


class BrokenBench:
    @property
    def workshop(self):
        raise OSError("no space left")


def test_trouble_becomes_a_reason_and_not_an_error():
    case = case_of(reported="2.3.1")
    finding, history = play(case, spelled("F" * 12))
    result = minimise(Inquiry(case, history, finding, BrokenBench()), 60)
    assert result.script is None
    assert result.stopped == "the minimiser failed (OSError: no space left)"
