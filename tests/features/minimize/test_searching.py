from torch_repro.features.minimize.reducing import Shrunk, StoppedError, shrink

SCRIPT = "".join(f"print({number})\n" for number in range(8))


def keeping(*numbers):
    return lambda script: all(f"print({number})" in script for number in numbers)


def only(times, test):
    answers = iter(range(times))

    def limited(*script):
        if next(answers, None) is None:
            raise StoppedError("spent")
        return test(*script)

    return limited


def unhurried():
    pass


def test_a_right_result_is_confirmed_once():
    assert shrink(SCRIPT, keeping(2), only(1, keeping(2)), unhurried) == Shrunk("print(2)\n")


def test_what_only_the_thorough_test_needs_is_kept_and_the_rest_still_goes():
    assert shrink(SCRIPT, keeping(2), keeping(2, 5), unhurried) == Shrunk("print(2)\nprint(5)\n")


def test_the_best_so_far_is_confirmed_when_time_runs_out():
    shrunk = shrink(SCRIPT, only(1, keeping(2)), keeping(2), unhurried)
    assert shrunk == Shrunk("print(0)\nprint(1)\nprint(2)\nprint(3)\n", "spent")


def test_time_runs_out_even_where_nothing_needs_a_run():
    assert shrink(SCRIPT, keeping(2), keeping(2), only(0, unhurried)) == Shrunk(SCRIPT, "spent")


def test_an_unconfirmed_script_is_never_the_result():
    assert shrink(SCRIPT, keeping(2), only(0, keeping()), unhurried) == Shrunk(SCRIPT, "spent")
    for times in range(1, 5):
        shrunk = shrink(SCRIPT, keeping(2), only(times, keeping(2, 1)), unhurried)
        assert keeping(2, 1)(shrunk.script)
