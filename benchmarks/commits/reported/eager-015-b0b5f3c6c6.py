from torch import tensor
from torch.distributions import Gumbel

print(Gumbel(tensor(0.0), tensor(1.0), validate_args=False).cdf(tensor(30.0)))
