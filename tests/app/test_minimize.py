from tests.search.world import case_of, play, spelled
from torch_repro.features.minimize.stage import minimize
from torch_repro.features.stage import Result


class BrokenExecutor:
    @property
    def progress(self):
        raise OSError("no space left")


def test_an_error_becomes_a_reason():
    case = case_of(reported="2.3.1")
    finding, history = play(case, spelled("F" * 12))
    result = minimize(Result(case, history, finding, BrokenExecutor()), 60)
    assert result.script is None
    assert result.stopped == "the minimiser failed (OSError: no space left)"
