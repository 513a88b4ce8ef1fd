# What a report's script may import. Anything else ends as "cannot run", with the package named.
# Only wheels are installed, and only from the configured index.

# Part of every build: torch's bundled packages, its dependencies, and NumPy.
always: [torch, functorch, torchgen, numpy, sympy, mpmath, typing_extensions, networkx, jinja2,
         filelock]

# Part of the CUDA builds only.
with_gpu: [triton]

# Import name: distribution. A script that imports one of these uses torch, even if it does not
# import torch itself.
allowed_on_torch:
  accelerate: accelerate
  diffusers: diffusers
  kornia: kornia
  lightning: lightning
  peft: peft
  pytorch_lightning: pytorch-lightning
  tensordict: tensordict
  timm: timm
  torch_geometric: torch-geometric
  torchao: torchao
  torchaudio: torchaudio
  torchmetrics: torchmetrics
  torchvision: torchvision
  transformers: transformers

allowed:
  PIL: pillow
  attr: attrs
  attrs: attrs
  beartype: beartype
  cloudpickle: cloudpickle
  dill: dill
  einops: einops
  expecttest: expecttest
  fsspec: fsspec
  hypothesis: hypothesis
  jaxtyping: jaxtyping
  matplotlib: matplotlib
  ml_dtypes: ml-dtypes
  omegaconf: omegaconf
  onnx: onnx
  onnxruntime: onnxruntime
  onnxscript: onnxscript
  opt_einsum: opt-einsum
  optree: optree
  packaging: packaging
  pandas: pandas
  parameterized: parameterized
  psutil: psutil
  pydantic: pydantic
  pytest: pytest
  safetensors: safetensors
  scipy: scipy
  setuptools: setuptools
  sklearn: scikit-learn
  tabulate: tabulate
  tqdm: tqdm
  yaml: pyyaml

# Packages that torch uses if they are there, with the names in a script that they affect. Such a
# script runs both with and without the package.
optional:
  opt-einsum: [einsum]
  optree: [_cxx_pytree]

# Parts of torch or of a library that need something which it does not depend on.
needed_by:
  torch.testing._internal: [expecttest]
  torch._dynamo.test_case: [expecttest]
  torch._inductor.test_case: [expecttest]
  torch.utils.cpp_extension: [ninja]
  torchmetrics.detection: [torchvision]
  torchmetrics.functional.detection: [torchvision]
