# The imports to add when a script uses one of these names without defining it.
# A name belongs here only if it means one thing in nearly every PyTorch report.

# import NAME
modules: [abc, argparse, asyncio, collections, contextlib, copy, ctypes, dataclasses, datetime,
          einops, enum, faulthandler, functools, functorch, gc, importlib, inspect, io, itertools,
          json, logging, math, multiprocessing, numpy, operator, os, pathlib, pickle, pytest,
          random, re, scipy, shutil, struct, subprocess, sympy, sys, tempfile, textwrap, threading,
          time, timeit, timm, torch, torchaudio, torchvision, traceback, transformers, triton,
          types, typing, unittest, warnings, weakref]

# import MODULE as NAME
aliases:
  F: torch.nn.functional
  dist: torch.distributed
  dynamo: torch._dynamo
  fwAD: torch.autograd.forward_ad
  fx: torch.fx
  mp: torch.multiprocessing
  nn: torch.nn
  np: numpy
  optim: torch.optim
  pd: pandas
  pytree: torch.utils._pytree
  th: torch
  tl: triton.language

# Where the title, the searched library or the script names one of these, the name may be theirs.
unless:
  F: [torchvision, torchaudio, torchmetrics]

# from MODULE import NAME
members:
  abc: [ABC, abstractmethod]
  collections: [OrderedDict, defaultdict, deque, namedtuple]
  contextlib: [contextmanager, nullcontext]
  copy: [deepcopy]
  dataclasses: [dataclass, field]
  enum: [Enum, IntEnum]
  functools: [lru_cache, partial, wraps]
  io: [BytesIO]
  pathlib: [Path]
  typing: [Any, Callable, Dict, Iterable, List, NamedTuple, Optional, Sequence, Set, Tuple, Type,
           TypeVar, Union]
  torch: [Tensor]
  torch._dynamo.testing: [CompileCounter, CompileCounterWithBackend, rand_strided, same]
  torch._subclasses.fake_tensor: [FakeTensor, FakeTensorMode]
  torch.autograd: [Function, Variable, gradcheck]
  torch.export: [Dim, export]
  torch.func: [functional_call, jacfwd, jacrev, jvp, vjp, vmap]
  torch.fx: [GraphModule, symbolic_trace]
  torch.fx.experimental.proxy_tensor: [make_fx]
  torch.fx.experimental.symbolic_shapes: [ShapeEnv]
  torch.nn: [Module, Parameter]
  torch.nn.attention: [SDPBackend, sdpa_kernel]
  torch.nn.attention.flex_attention: [create_block_mask, flex_attention]
  torch.overrides: [TorchFunctionMode]
  torch.testing: [assert_close, make_tensor]
  torch.testing._internal.common_utils: [TestCase, run_tests]
  torch.utils._python_dispatch: [TorchDispatchMode]
  torch.utils.checkpoint: [checkpoint]
  torch.utils.data: [DataLoader, Dataset, IterableDataset, TensorDataset]

# import MODULE as NAME, only where the library is searched or in the config. Elsewhere `K` and `L`
# are tensors. A library's own name needs no entry.
libraries:
  kornia: {K: kornia, KA: kornia.augmentation, KF: kornia.feature, KG: kornia.geometry}
  lightning: {L: lightning, pl: lightning.pytorch}
  pytorch_lightning: {L: pytorch_lightning, pl: pytorch_lightning}
  torch_geometric: {T: torch_geometric.transforms, pyg: torch_geometric}
  torchmetrics: {tm: torchmetrics}
