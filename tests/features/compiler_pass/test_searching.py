import pytest

from torch_repro.features.compiler_pass.searching import DECOMPOSING, Answer, find_pass
from torch_repro.model.attempt import BisectorRun

APPLIED = {
    "decomposition": ("add", "var"),
    "post_grad_passes": ("noops", "fuse", "reinplace"),
    "lowerings": tuple("abcdefgh"),
}
SUBSYSTEMS = {
    DECOMPOSING: (f"{DECOMPOSING}_cse", "decomposition"),
    "inductor": ("post_grad_passes", "inductor_layout_optimization", "cudagraphs", "lowerings"),
}
RUN = BisectorRun(subsystems=SUBSYSTEMS, applied=APPLIED)


def compiler(backend, subsystem, *faulty, crashes=False):
    """It fails from that back end on, for as long as one of the faulty applications is on."""

    def ask(step):
        names = APPLIED.get(subsystem, ())
        on = [one for one in names if one != step.name] if step.name else names[: step.last + 1]
        is_off = step.subsystem == subsystem and not {*faulty} & {*on}
        fails = step.backend in (backend, "inductor") and not is_off
        return Answer("same_failure" if fails else "passes", None if fails and crashes else RUN)

    return ask


@pytest.mark.parametrize("crashes", [False, True])
@pytest.mark.parametrize(
    ("fault", "name"),
    [
        *((("inductor", "lowerings", one), one) for one in "adh"),
        (("inductor", "post_grad_passes", "fuse"), "fuse"),
        ((DECOMPOSING, "decomposition", "var"), "var"),
        (("inductor", "inductor_layout_optimization"), None),
        # The script still fails without either, so neither is named.
        (("inductor", "lowerings", "b", "f"), None),
    ],
)
def test_the_part_without_which_the_script_passes(fault, name, crashes):
    *_, found = find_pass(compiler(*fault, crashes=crashes))
    assert (found.subsystem, found.name) == (fault[1], name)


def test_nothing_is_named_where_no_subsystem_cures_it_or_the_bisector_is_missing():
    assert [*find_pass(compiler("inductor", "scheduler"))] == []
    assert [
        *find_pass(lambda _: Answer("same_failure", BisectorRun(subsystems={}, applied={})))
    ] == []
