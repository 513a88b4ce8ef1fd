"""Computes each sum of products again in float64, and measures the error of every element.

TF32 shortens the factors, and atomics add in any order. The script is given the exact results,
so its run also tells whether those errors are all that makes it fail.
"""

from __future__ import annotations

import importlib
import re
from typing import Any, Callable

from .hooks import Watcher

PRODUCTS = re.compile(r"convolution(?:_backward)?|(?:add|badd)?b?mm|(?:add)?mv|dot")
SUMS = re.compile(r"(?:index_add|scatter_add|index_put|embedding_dense_backward|cumsum|sum)_?")
# TF32 keeps ten bits of each factor. Four of those units cover the worst of millions of elements.
TF32, UNITS = 2.0**-10, 4


class ExactSums(Watcher):
    def __init__(self, are_given: bool) -> None:
        self._are_given = are_given
        self._worst: dict[str, float] = {}

    def watch_torch(self, torch: Any) -> None:
        self._torch, measured = torch, self._measured
        base: Any = importlib.import_module("torch.utils._python_dispatch").TorchDispatchMode

        class Measuring(base):  # type: ignore[misc]
            def __torch_dispatch__(
                self, op: Any, _types: Any, args: Any = (), kwargs: Any = None
            ) -> Any:
                name = op.overloadpacket.__name__
                is_sum = (PRODUCTS.fullmatch(name) or SUMS.fullmatch(name)) and not kwargs
                return measured(op, name, args) if is_sum else op(*args, **kwargs or {})

        Measuring().__enter__()

    def result(self) -> list[tuple[str, float]]:
        return [(name, worst) for name, worst in self._worst.items() if worst]

    def _is_narrow(self, value: Any) -> bool:
        is_plain = self._torch.is_tensor(value) and value.layout == self._torch.strided
        return bool(is_plain and value.is_floating_point() and value.element_size() < 8)

    def _measured(self, op: Any, name: str, args: Any) -> Any:
        torch = self._torch

        def listed(results: Any) -> list[Any]:
            return list(results) if isinstance(results, (tuple, list)) else [results]

        def in_float64(change: Callable[[Any], Any]) -> list[Any]:
            return listed(
                op(*(change(one.double()) if self._is_narrow(one) else one for one in args))
            )

        if not any(map(self._is_narrow, args)):
            return op(*args)
        # For each element: its value, the size of its terms, and how many they are.
        wide = [in_float64(change) for change in (torch.clone, torch.square, torch.ones_like)]
        results = op(*args)
        for own, exact, squares, count in zip(listed(results), *wide):
            if self._is_narrow(own) and own.numel():
                unit = torch.finfo(own.dtype)
                is_product = bool(PRODUCTS.fullmatch(name))
                factors = max(TF32 * (is_product and own.is_cuda), unit.eps)
                # Products are added up in float32, whatever their own dtype is.
                adding = torch.finfo(torch.float32).eps if is_product else unit.eps
                size = squares.abs().sqrt() + exact.abs()
                bound = size * (UNITS * factors + adding * count.abs().sqrt()) + unit.tiny
                is_same = (own == exact.to(own.dtype)) | (own.isnan() & exact.isnan())
                times = ((own - exact).abs() / bound).nan_to_num(1e9, 1e9).masked_fill(is_same, 0)
                self._worst[name] = max(self._worst.get(name, 0), float(times.max()))
                own.copy_(exact if self._are_given else own)
        return results
