import pytest

from tests.search.world import MESSAGE, QUOTED, SCRIPT_TEXT, judged, raising, repro_of, thrown
from torch_repro.model.attempt import Observation
from torch_repro.model.claim import Claim, QuotedError

ON_GPU = repro_of(script=SCRIPT_TEXT, uses_cuda=True)
BF16 = "UserWarning: Tesla T4 does not support bfloat16 compilation natively, skipping"
FEW_SMS = "W0101 utils.py:1] Not enough SMs to use max_autotune_gemm mode"
REFUSALS = {
    "CUDA out of memory. Tried to allocate 20.00 GiB": "more memory",
    "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`": "more memory",
    "CUDA error: no kernel image is available for execution on the device": "has kernels for",
    "FlashAttention only supports Ampere GPUs or newer.": "newer GPU",
    "_weight_int4pack_mm_cuda requires a GPU with compute capability 8.0 or newer": "newer GPU",
    "Feature '.bf16' requires .target sm_80 or higher": "newer GPU",
    "type fp8e4nv not supported in this architecture": "newer GPU",
    "out of resource: shared memory, Required: 98304, Hardware limit: 65536": "shared memory",
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_refusal_is_no_result_even_if_it_is_quoted_wrapped_or_caught(message):
    quoted = Claim(errors=(QuotedError(kind="RuntimeError", message=message),))
    for claim, seen in [
        (quoted, raising("RuntimeError", message)),
        (QUOTED, raising("InductorError", "compiling failed", ("RuntimeError", message))),
        (QUOTED, Observation(exit_code=0, caught=(thrown(("RuntimeError", message)),))),
    ]:
        judgement = judged(seen, claim, repro=ON_GPU)
        assert (judgement.outcome, judgement.obstacle.kind) == ("cannot_run", "hardware")
        assert REFUSALS[message] in judgement.obstacle.subject


@pytest.mark.parametrize(
    ("stderr", "comment", "outcome"),
    [(BF16, "", "cannot_run"), (FEW_SMS, "# max-autotune", "cannot_run"), (FEW_SMS, "", "passes")],
)
def test_a_skipped_compile_is_no_pass_but_hides_no_failure(stderr, comment, outcome):
    repro = ON_GPU.model_copy(update={"script": SCRIPT_TEXT + comment})
    passing = Observation(exit_code=0, stderr=stderr)
    failing = raising("RuntimeError", MESSAGE).model_copy(update={"stderr": stderr})
    outcomes = [judged(seen, repro=repro).outcome for seen in (passing, failing)]
    assert outcomes == [outcome, "same_failure"]
