"""Which scripts the host's GPUs are enough for."""

from torch_repro.finding import Obstacle
from torch_repro.reading.model import Reading
from torch_repro.repro import Repro


def with_gpus(reading: Reading, found: int) -> Reading:
    """For a run on CUDA: each script that needs more GPUs than were found gets an obstacle."""

    def checked(repro: Repro) -> Repro:
        if found >= repro.gpus or (found and repro.obstacle):
            return repro
        subject = f"{repro.gpus} CUDA GPUs (found {found})" if found else "a CUDA GPU"
        return repro.model_copy(update={"obstacle": Obstacle(kind="hardware", subject=subject)})

    return reading.model_copy(update={"candidates": tuple(map(checked, reading.candidates))})
