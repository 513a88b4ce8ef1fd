"""What to ask of a sandbox, so that the claim can be judged."""

from torch_repro.claim import Claim, means_values
from torch_repro.inquiry.model import Probe
from torch_repro.repro import Repro
from torch_repro.sandbox.model import Spec


def spec_for(repro: Repro, claim: Claim, probe: Probe) -> Spec:
    env = dict(repro.env)
    if claim.graph_break and "graph_breaks" not in env.get("TORCH_LOGS", ""):
        env["TORCH_LOGS"] = ",".join(filter(None, (env.get("TORCH_LOGS"), "graph_breaks")))
    if probe.mode == "eager":
        env["TORCHDYNAMO_DISABLE"] = "1"
    compares = claim.wrong_result or (
        means_values(claim) and repro.compiles and "print" in repro.script
    )
    return Spec(
        script=repro.script,
        files=repro.files,
        env=env,
        processes=repro.processes,
        # Outputs compare only under one seed. Otherwise, a new seed shows what was luck.
        seed=0 if compares or probe.mode == "eager" else probe.repeat,
        trace_output=True,
        eager_random=compares,
    )
