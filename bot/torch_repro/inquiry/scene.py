"""Everything that judging one attempt may look at."""

from dataclasses import dataclass, field

from torch_repro.inquiry.model import Confirmed
from torch_repro.reading.model import Claim, Repro
from torch_repro.sandbox.model import Observation


@dataclass(frozen=True)
class Scene:
    repro: Repro
    claim: Claim
    seen: Observation
    # The same script on the same build with compilation off; None for a run that did not start.
    eager: tuple[Observation | None, ...] = ()
    confirmed: Confirmed = field(default_factory=Confirmed)
    # The report quotes nothing, so what this build shows may be taken for what it means.
    anchoring: bool = False
    # The run is not on the kind of device that the report is about.
    other_device: bool = False
