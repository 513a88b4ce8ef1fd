import torch
import torch._dynamo

torch._dynamo.config.capture_scalar_outputs = True


@torch.compile(backend="eager")
def repeat(values, times):
    return values * times.item()


assert repeat(torch.ones(2), torch.tensor(3)).tolist() == [3, 3]
