import torch

unit = torch.jit.CompilationUnit("""
def pick(x, flag):
    y = x.sin() if bool(flag) else x.cos()
    return y.squeeze(0)
""")
inputs = (torch.ones(1, 6, 2), torch.tensor([1]))
graph, _, _ = torch.onnx.utils._model_to_graph(
    unit.pick, inputs, input_names=["x", "flag"], dynamic_axes={"x": {1: "length"}}
)
kinds = [node.kind() for node in graph.nodes()]
assert kinds.count("onnx::If") == 1, kinds
