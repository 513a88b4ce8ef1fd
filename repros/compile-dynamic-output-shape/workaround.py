import torch
import torch._dynamo

torch._dynamo.config.capture_dynamic_output_shape_ops = True


@torch.compile(backend="eager")
def positions(flags):
    return flags.nonzero()


assert positions(torch.tensor([0, 1, 1])).tolist() == [[1], [2]]
