"""What to ask of a sandbox, so that the claim can be judged."""

from torch_repro.claim import Claim
from torch_repro.code.loops import watchable_loops
from torch_repro.inquiry.judge.symptoms import compares_values, runs_for
from torch_repro.inquiry.model import Probe
from torch_repro.repro import Repro
from torch_repro.sandbox.model import Spec


def spec_for(repro: Repro, claim: Claim, probe: Probe) -> Spec:
    runs, is_eager = runs_for(claim, repro), probe.mode == "eager"
    env = {**runs.env, **repro.env}
    if runs.logs and runs.logs not in env.get("TORCH_LOGS", ""):
        env["TORCH_LOGS"] = ",".join(filter(None, (env.get("TORCH_LOGS"), runs.logs)))
    if is_eager:
        env["TORCHDYNAMO_DISABLE"] = "1"
    loops = watchable_loops(repro.script) if runs.measure == "memory" else ()
    return Spec(
        script=repro.script,
        files=repro.files,
        env=env,
        processes=repro.processes,
        # Where nothing is compared, a new seed shows what was luck.
        seed=0 if runs.one_seed or is_eager else probe.repeat,
        trace_output=True,
        eager_random=compares_values(claim, repro),
        replaceable=repro.replaceable,
        reported_errors=tuple(error.message for error in claim.errors if repro.replaceable),
        measure=None if is_eager else runs.measure,
        watched_loops=() if is_eager else tuple(loop.lineno for loop in loops),
    )
