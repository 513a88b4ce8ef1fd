# APIs that were removed, and what does exactly the same today. The bot makes a replacement only
# after the script has stopped with `error` on that build.
#
# `call` is the name of a torch function, which is also replaced as a method of tensors. It becomes
# a function with these `parameters` that returns `by`. A `name` is replaced by `by` wherever it
# stands, and a `keyword` is left out of calls. `removed` is the first line of torch without it.

- call: symeig
  removed: "2.0"
  error: torch\.symeig|has no attribute 'symeig'
  parameters: input, eigenvectors=False, upper=True
  by: torch.linalg.eigh(input, UPLO='U' if upper else 'L')
- call: solve
  removed: "2.0"
  error: torch\.solve\b|has no attribute 'solve'
  parameters: input, A
  by: (torch.linalg.solve(A, input), torch.linalg.lu_factor(A)[0])
- call: matrix_rank
  removed: "2.0"
  error: torch\.linalg\.matrix_rank|has no attribute 'matrix_rank'
  parameters: input, tol=None, symmetric=False
  by: torch.linalg.matrix_rank(input, atol=tol, hermitian=symmetric)
- call: qr
  removed: "2.14"
  error: torch\.qr\b|has no attribute 'qr'
  parameters: input, some=True
  by: torch.linalg.qr(input, mode='reduced' if some else 'complete')
- call: cholesky
  removed: "2.14"
  error: torch\.cholesky\b|has no attribute 'cholesky'
  parameters: input, upper=False
  by: torch.linalg.cholesky(input, upper=upper)

- name: .next
  removed: "2.0"
  error: DataLoaderIter' object has no attribute 'next'
  by: .__next__
- name: torch._six.inf
  removed: "2.0"
  error: has no attribute '_six'
  by: torch.inf
- name: from torch._six import inf
  removed: "2.0"
  error: No module named 'torch\._six'
  by: from torch import inf

- keyword: verbose
  removed: "2.7"
  error: (?:LR\w*|Plateau|Restarts)\.__init__\(\) got an unexpected keyword argument 'verbose'
  of: (?:LR|Plateau|Restarts)$

# Each build has the NumPy of its day.
- {name: np.float, error: "'numpy' has no attribute 'float'", by: float}
- {name: np.int, error: "'numpy' has no attribute 'int'", by: int}
- {name: np.bool, error: "'numpy' has no attribute 'bool'", by: bool}
- {name: np.object, error: "'numpy' has no attribute 'object'", by: object}
- {name: np.Inf, error: "`np.Inf` was removed", by: np.inf}
- {name: np.NaN, error: "`np.NaN` was removed", by: np.nan}
