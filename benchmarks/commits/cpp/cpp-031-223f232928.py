import torch

graph = torch.jit.CompilationUnit("""
def upsample(x, w):
    return torch.conv_transpose2d(x, w, None, [2, 2], [0, 0], [1, 1], 2, [1, 1])
""").upsample.graph
for value, shape in zip(graph.inputs(), ([1, 4, 5, 5], [4, 3, 2, 2])):  # noqa: B905
    value.setType(value.type().with_sizes(shape))
torch._C._jit_pass_constant_propagation(graph)
torch._C._jit_pass_propagate_shapes_on_graph(graph)
inferred = next(graph.outputs()).type().symbolic_sizes()
assert inferred == [1, 6, 11, 11], inferred
