import torch

net, example = torch.nn.Conv1d(1, 2, 3), torch.ones(1, 1, 8)
torch.export.save(torch.export.export(net, (example,)), "net.pt2")
torch.testing.assert_close(torch.export.load("net.pt2").module()(example), net(example))
