import warnings

import torch

warnings.filterwarnings("error", message=".*mismatched.*")
layer = torch.nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)
ahead, padding = torch.zeros(3, 3, dtype=torch.bool), torch.zeros(1, 3, dtype=torch.bool)
torch.nn.TransformerEncoder(layer, 1)(torch.ones(1, 3, 4), ahead, padding)
