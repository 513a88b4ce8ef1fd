"""Measures errors, and how far a program's own rounding can move its results.

Eager mode can be lucky, so its error alone does not tell. The program is run several more times,
with each result moved by as much as another order or another formula could move it.
"""

from __future__ import annotations

import importlib
import re
import sys
from functools import partial
from typing import Any, Callable, Iterator

# In units of the last place. The larger ones find the ties that the smaller ones miss.
NUDGES = (1,) * 6 + (4,) * 6
# Compiled float64 code may still hold constants and approximations of float32's precision.
FLOAT32_LEFT = 4e-7
# Float64 rounds 2**29 times finer than float32. This leaves a wide margin.
ROUNDING_LEFT = 1e-5
# The floats in a vector of AVX2.
LANES = 8

# These only select, move or compare numbers, and so round nothing.
EXACT = re.compile(
    r"_?(?:unsafe_)?(?:clone|copy|detach|lift|cat|stack|where|index|gather|scatter$|select|slice|view"
    r"|masked|a?max|a?min|sort|topk|kthvalue|median|neg|abs|relu|threshold|clamp|hardtanh|floor|ceil"
    r"|round|trunc|sign|sgn|flip|roll|repeat|tri[ul]|constant_pad|embedding$|fill|full|zero|ones"
    r"|new_|eye|arange|scalar_tensor|nan_to_num|rand|bernoulli|empty)"
)
# These add many numbers in one step, in an order of their own.
ADDS_UP = re.compile(r"sum|mean|var|std|norm|dot|mm|mv|conv|softmax|prod|loss|pool|attention")


def other_roundings() -> Iterator[Callable[[], Any]]:
    torch = sys.modules["torch"]
    base: Any = importlib.import_module("torch.utils._python_dispatch").TorchDispatchMode
    generator = torch.Generator()

    def noise(like: Any) -> Any:
        drawn = torch.rand(like.shape, generator=generator, dtype=torch.float64, device="cpu")
        return (drawn * 2 - 1).to(like.device)

    def nudged(value: Any, units: float, more: Any = 0.0) -> Any:
        size = _wide(value).abs() * torch.finfo(value.dtype).eps + more
        moved = (_wide(value) + noise(value) * size * units).to(value.dtype)
        return torch.where(value.isfinite(), moved, value)

    class Nudging(base):  # type: ignore[misc]
        def __init__(self, units: int) -> None:
            super().__init__()
            self.units = units

        def __torch_dispatch__(
            self, op: Any, _types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            name = op.overloadpacket.__name__
            if op.is_view or EXACT.match(name):
                return op(*args, **kwargs or {})
            terms = [one for one in args if _rounds(one)] if ADDS_UP.search(name) else []
            if terms and not op._schema.is_mutable and "batch_norm" not in name:
                args = [nudged(one, self.units / 2) if _rounds(one) else one for one in args]
            result = op(*args, **kwargs or {})
            for one in filter(_rounds, result if isinstance(result, (tuple, list)) else [result]):
                one.copy_(nudged(one, self.units, _error_of_adding(name, terms, one)))
            return result

    return (partial(Nudging, units) for units in NUDGES)


def _error_of_adding(name: str, terms: list[Any], result: Any) -> Any:
    """What a plain loop can lose; eager mode adds in pairs. Half precision adds in float32."""
    torch = sys.modules["torch"]
    if not terms or not re.search("sum|mean|var|std|norm|dot|loss", name):
        return 0.0
    count = max(terms[0].numel() // result.numel(), 1)
    unit = min(torch.finfo(result.dtype).eps, torch.finfo(torch.float32).eps)
    size = _wide(result).abs()
    if name == "sum" and terms[0].isfinite().all():
        # Terms that cancel leave their errors behind.
        size = size + _rms(_wide(terms[0])) * count**0.5
    drift = _drift(terms[0].flatten()[:count]) if name in ("sum", "mean") else 0.0
    return size * unit * count**0.5 / 4 + drift / (count if name == "mean" else 1)


def _drift(terms: Any) -> float:
    """The error of adding these up in a vector loop. Equal terms all round the same way."""
    if terms.is_complex() or terms.element_size() > 4 or len(terms) < LANES**2:
        return 0.0
    rows = terms[: len(terms) // LANES * LANES].detach().float().cpu().numpy().reshape(-1, LANES)
    error = abs(rows.cumsum(0)[-1].sum(dtype="float64") - rows.sum(dtype="float64"))
    return float(error) if error < float("inf") else 0.0


def _rounds(value: Any) -> bool:
    is_tensor = sys.modules["torch"].is_tensor(value)
    return bool(is_tensor and (value.is_floating_point() or value.is_complex()) and value.numel())


def _wide(value: Any) -> Any:
    return value.detach().cdouble() if value.is_complex() else value.detach().double()


def _rms(values: Any) -> float:
    peak = _peak(values)
    return peak and peak * float((values.abs() / peak).square().mean().sqrt())


def _peak(values: Any) -> float:
    return min(float(values.abs().max()), sys.float_info.max) if values.numel() else 0.0


def is_equal(a: Any, b: Any) -> bool:
    if not all(map(sys.modules["torch"].is_tensor, (a, b))):
        return type(a) is type(b) and (a == b or not isinstance(a, (int, float)))
    return (
        a.dtype == b.dtype and a.shape == b.shape and bool(((a == b) | ((a != a) & (b != b))).all())
    )


def errors_of(*values: Any) -> Iterator[dict[str, Any]]:
    """Of one result: eager, compiled, both again in float64, and with each other rounding."""
    torch = sys.modules["torch"]
    if is_equal(*values[:2]) or any(one is None for one in values):
        return
    tensors = [torch.as_tensor(one).detach() for one in values]
    eager, compiled = tensors[:2]
    about = {"dtype": str(eager.dtype)[len("torch.") :]}
    if (eager.dtype, eager.shape) != (compiled.dtype, compiled.shape):
        yield {**about, "kind": "shape"}
    elif not _rounds(eager):
        yield {**about, "kind": "whole", **_mismatches(tensors)}
    else:
        tensors = [
            torch.view_as_real(one.resolve_conj()) if one.is_complex() else one for one in tensors
        ]
        classes = [one.double().nan_to_num(1, 2, 3) * ~one.isfinite() for one in tensors]
        if not is_equal(*classes[:2]):
            yield {**about, "kind": "infinite", **_mismatches(classes)}
        is_finite = torch.stack([one.isfinite() for one in tensors[:4]]).all(0)
        finite = [one.double()[is_finite] for one in tensors]
        if not is_equal(*finite[:2]):
            yield {**about, "kind": "fraction", **_distances(finite), **_worst(finite, eager.dtype)}


def _mismatches(tensors: list[Any]) -> dict[str, Any]:
    """As shares of the elements."""
    eager, compiled, exact, compiled_exact, *others = tensors

    def share(a: Any, b: Any) -> float:
        return float((a != b).double().mean()) if a.shape == b.shape else 1.0

    errors = {
        "eager": share(eager, exact),
        "compiled": share(compiled, exact),
        "compiled_float64": share(compiled_exact, exact),
        "rounding": max(share(one, eager) for one in others),
    }
    return {"size": 1.0, "typical": errors, "largest": errors}


def _distances(tensors: list[Any]) -> dict[str, Any]:
    eager, compiled, exact, compiled_exact, *others = tensors
    moves = [
        (one - eager).nan_to_num(0, 0, 0) * NUDGES[0] / units for one, units in zip(others, NUDGES)
    ]

    def errors(measure: Callable[[Any], float]) -> dict[str, float]:
        return {
            "eager": measure(eager - exact),
            "compiled": measure(compiled - exact),
            "compiled_float64": measure(compiled_exact - exact),
            "rounding": max(map(measure, moves)),
        }

    return {"size": _rms(exact), "typical": errors(_rms), "largest": errors(_peak)}


def _worst(tensors: list[Any], dtype: Any) -> dict[str, float]:
    """The largest error of any element, as a multiple of what rounding can do to that element."""
    torch = sys.modules["torch"]
    eager, compiled, exact, compiled_exact, *others = tensors
    unit = torch.finfo(dtype)
    moves = torch.stack([(one - eager).nan_to_num(0, 0, 0).abs() for one in others]).amax(0)
    # Eager mode can be lucky in one element, but not in all of the same magnitude.
    magnitudes = exact.abs().clamp(min=unit.tiny).frexp()[1].long()
    magnitudes -= magnitudes.min()
    errors = exact.new_zeros(int(magnitudes.max()) + 1)
    errors.scatter_reduce_(0, magnitudes, (eager - exact).abs(), "amax")
    rounding = moves.maximum(errors[magnitudes]).maximum(exact.abs() * unit.eps + unit.tiny)
    in_float32 = (rounding * (FLOAT32_LEFT / unit.eps)).clamp(max=FLOAT32_LEFT * _rms(exact))
    left = in_float32.maximum(FLOAT32_LEFT * exact.abs()).maximum(ROUNDING_LEFT * rounding)
    return {
        "worst": _peak((compiled - exact) / rounding),
        "worst_in_float64": _peak(((compiled_exact - exact) / left).nan_to_num(0)),
    }
