from dataclasses import dataclass, field

import torch


@dataclass
class Settings:
    hooks: list = field(default_factory=list)
    scale: int = 3


torch.compile(lambda values: values * Settings().scale, backend="eager")(torch.ones(2))
