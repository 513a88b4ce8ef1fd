"""Runs each compiled graph beside eager mode and both again in float64, and measures the errors.

The script is given eager mode's results, so its run also tells whether those errors are all
that makes it fail.
"""

from __future__ import annotations

import copy
import importlib
import time
from contextlib import contextmanager
from typing import Any, Callable, Iterator

from . import encodable, rounding
from .hooks import Watcher

# Each call costs some fifteen runs of its graph.
MOST_CALLS, MOST_SECONDS, MOST_ROWS, MOST_PENDING = 200, 120, 200, 4
WIDER = {
    "float16": "float64", "bfloat16": "float64", "float32": "float64", "complex64": "complex128",
}  # fmt: skip
NARROWING_METHODS = {"half": "double", "bfloat16": "double", "float": "double", "cfloat": "cdouble"}
# These draw other numbers for another dtype, so they keep theirs.
DRAWS = ("rand", "randn", "rand_like", "randn_like")
RANDOM = ("rand", "dropout", "bernoulli", "normal", "uniform", "multinomial")


class UnmeasuredError(Exception):
    pass


class Float64(Watcher):
    def __init__(self) -> None:
        self.rows: list[dict[str, Any]] = []
        self.unmeasured: str | None = None
        self.pending: list[Call] = []
        self.calls, self.seconds, self.is_busy, self.is_random = 0, 0.0, False, False

    def watch_dynamo(self, _dynamo: Any) -> None:
        torch = importlib.import_module("torch")
        graphs = importlib.import_module("torch._dynamo.output_graph").OutputGraph
        compile_graph = graphs.call_user_compiler

        def call_user_compiler(output: Any, module: Any, *rest: Any, **more: Any) -> Any:
            if self.is_busy or output.export:
                return compile_graph(output, module, *rest, **more)
            # A back end may change the graph that it is given.
            eager = torch.fx.GraphModule(module, copy.deepcopy(module.graph))
            compiled = compile_graph(output, module, *rest, **more)
            graph = Graph(torch, eager, compiled, output.compiler_fn)
            self.is_random |= graph.is_random
            return lambda *arguments: self._call(graph, arguments)

        graphs.call_user_compiler = call_user_compiler

    def result(self) -> dict[str, Any]:
        self._finish(0)
        unmeasured = self.unmeasured or (None if self.calls else "no graph was compiled")
        return {
            "rows": self.rows[:MOST_ROWS],
            "unmeasured": unmeasured,
            "is_random": self.is_random,
        }

    def _call(self, graph: Graph, arguments: tuple[Any, ...]) -> Any:
        call = None
        with self._measuring():
            self.calls += 1
            if self.calls > MOST_CALLS or self.seconds > MOST_SECONDS:
                raise UnmeasuredError("it calls compiled code too often to measure each call")
            call = Call(graph, arguments)
            self.rows += call.forward_rows()
        if not (call and call.has_same_layout):
            return graph.compiled(*arguments)
        outputs = graph.eager(*arguments)
        if call.watch_gradients(outputs):
            self.pending.append(call)
            self._finish(MOST_PENDING)
        return outputs

    def _finish(self, kept: int) -> None:
        while len(self.pending) > kept:
            with self._measuring():
                self.rows += self.pending.pop(0).gradient_rows()

    @contextmanager
    def _measuring(self) -> Iterator[None]:
        started, self.is_busy = time.monotonic(), True
        try:
            yield
        except UnmeasuredError as error:
            self.unmeasured = str(error)
        except Exception as error:
            words = encodable(str(error).strip().split("\n")[0][:150])
            self.unmeasured = f"measuring it raises {type(error).__name__}: {words}"
        finally:
            self.seconds, self.is_busy = self.seconds + time.monotonic() - started, False


class Graph:
    def __init__(self, torch: Any, eager: Any, compiled: Any, backend: Any) -> None:
        self.torch, self.eager, self.compiled, self._backend = torch, eager, compiled, backend
        self.names = " ".join(_name(node) for node in eager.graph.nodes if "call" in node.op)
        self.is_random = any(word in self.names for word in RANDOM)
        self._wide: Any = None

    def wide(self) -> tuple[Any, Any]:
        """In float64: the graph, and the same compiled. Older releases keep weights in it."""
        if self._wide is None:
            module = copy.deepcopy(self.eager).double()
            for inner in module.modules():
                if isinstance(inner, self.torch.fx.GraphModule):
                    self._widen(inner)
            self._wide = module, self.torch.compile(module, backend=self._backend, dynamic=False)
        module = self._wide[0]
        module.load_state_dict(self.eager.state_dict())
        return module, self._wide[1]

    def widened(self, value: Any) -> Any:
        torch = self.torch
        if isinstance(value, torch.Tensor):
            return value.to(self.widened(value.dtype))
        is_narrow = isinstance(value, torch.dtype) and str(value)[len("torch.") :] in WIDER
        return getattr(torch, WIDER[str(value)[len("torch.") :]]) if is_narrow else value

    def _widen(self, module: Any) -> None:
        graph, each = module.graph, self.torch.fx.node.map_aggregate
        for node in list(graph.nodes):
            if _name(node) in DRAWS and "example_value" in node.meta:
                node.update_kwarg("dtype", node.meta["example_value"].dtype)
                with graph.inserting_after(node):
                    wider = graph.call_method("double", (node,))
                node.replace_all_uses_with(wider)
                wider.args = (node,)
            elif "autocast" not in _name(node):
                node.args, node.kwargs = (
                    each(node.args, self.widened),
                    each(node.kwargs, self.widened),
                )
            if node.op == "call_method":
                node.target = NARROWING_METHODS.get(node.target, node.target)
        module.recompile()


class Run:
    """One way to compute a call, on inputs of its own."""

    def __init__(
        self, call: Call, function: Any, module: Any, context: Callable[[], Any], wide: bool
    ) -> None:
        torch, self.context = call.torch, context
        # One copy of all keeps their strides, and the memory that they share.
        inputs = copy.deepcopy(
            [one.detach() if torch.is_tensor(one) else one for one in call.arguments]
        )
        self.inputs = [call.graph.widened(one) if wide else one for one in inputs]
        wanted = (getattr(one, "requires_grad", False) for one in call.arguments)
        self.leaves = [one.requires_grad_() for one, wants in zip(self.inputs, wanted) if wants]
        self.leaves += [one for one in module.parameters() if one.requires_grad]
        buffers = [(one, one.clone()) for one in module.buffers()]
        with torch.random.fork_rng(
            range(torch.cuda.device_count() * torch.cuda.is_initialized())
        ), context():
            self.outputs = list(function(*self.inputs))
        for buffer, before in buffers:
            buffer.data.copy_(before)

    def gradients(self, torch: Any, incoming: dict[int, Any]) -> list[Any]:
        outputs = [self.outputs[at] for at in incoming]
        given = [one.to(output.dtype) for one, output in zip(incoming.values(), outputs)]
        with self.context():
            return list(torch.autograd.grad(outputs, self.leaves, given, allow_unused=True))


class Call:
    def __init__(self, graph: Graph, arguments: tuple[Any, ...]) -> None:
        self.graph, self.arguments, self.torch = graph, arguments, graph.torch
        if "empty" in graph.names:
            raise UnmeasuredError("its graph allocates memory without filling it")
        self._incoming: dict[int, Any] = {}
        self._runs = [
            Run(self, one, graph.eager, self._default_dtype(None), False)
            for one in (graph.eager, graph.compiled)
        ]
        layouts = [_layout(self.torch, [*one.outputs, *one.inputs]) for one in self._runs]
        self.has_same_layout = layouts[0] == layouts[1]

    def forward_rows(self) -> list[dict[str, Any]]:
        count = len(self._runs[0].outputs)
        names = [f"output {at + 1}" for at in range(count)]
        names += [f"changed input {at + 1}" for at in range(len(self.arguments))]
        own = [[*one.outputs, *one.inputs] for one in self._runs]
        needs_gradients = any(getattr(one, "requires_grad", False) for one in own[0][:count])
        if not needs_gradients and all(map(rounding.is_equal, *own)):
            return []
        module, compiled = self.graph.wide()
        wide = self._default_dtype(self.torch.float64)
        self._runs += [Run(self, one, module, wide, True) for one in (module, compiled)]
        eager = self.graph.eager
        self._runs += [Run(self, eager, eager, one, False) for one in rounding.other_roundings()]
        return self._rows(names, [[*one.outputs, *one.inputs] for one in self._runs])

    def watch_gradients(self, outputs: Any) -> bool:
        """They are measured with what the script's own backward pass brings to the outputs."""

        def keeper(at: int) -> Callable[[Any], None]:
            return lambda gradient: self._incoming.update(
                {at: gradient.detach()} if gradient is not None else {}
            )

        self.arguments = ()
        watched = [(at, one) for at, one in enumerate(outputs) if getattr(one, "grad_fn", None)]
        for at, output in watched:
            output.register_hook(keeper(at))
        return bool(watched)

    def gradient_rows(self) -> list[dict[str, Any]]:
        if not self._incoming:
            return []
        found = [one.gradients(self.torch, self._incoming) for one in self._runs]
        return self._rows([f"gradient {at + 1}" for at in range(len(found[0]))], found)

    def _rows(self, names: list[str], by_run: list[list[Any]]) -> list[dict[str, Any]]:
        return [
            {"name": name, "is_random": self.graph.is_random, **row}
            for name, values in zip(names, zip(*by_run))
            for row in rounding.errors_of(*values)
        ]

    def _default_dtype(self, dtype: Any) -> Callable[[], Any]:
        @contextmanager
        def context() -> Iterator[None]:
            before = self.torch.get_default_dtype()
            self.torch.set_default_dtype(dtype or before)
            try:
                yield
            finally:
                self.torch.set_default_dtype(before)

        return context


def _name(node: Any) -> str:
    return str(getattr(node.target, "__name__", node.target))


def _layout(torch: Any, values: list[Any]) -> list[object]:
    """All but the numbers. Where this differs, eager mode's results would hide another bug."""
    tensors = [one for one in values if torch.is_tensor(one)]
    memory = [one.untyped_storage().data_ptr() for one in tensors]
    return [
        (
            one.dtype,
            one.shape,
            one.requires_grad,
            memory.index(place),
            [step for step, size in zip(one.stride(), one.shape) if size > 1],
        )
        for one, place in zip(tensors, memory)
    ]
