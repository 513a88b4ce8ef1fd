import pytest

from torch_repro.reading.repair.paste_damage import restore_indentation

PROGRAMS = {
    "class": """class Net(Base):
    def __init__(self):
        super(Net, self).__init__()
        self.scale = 2
    def forward(self, x):
        y = x + 1
        return y * self.scale
net = Net()
print(net(1))""",
    "static methods": """class Double(Function):
    @staticmethod
    def forward(ctx, x):
        return x * 2
    @staticmethod
    def backward(ctx, grad):
        return grad
Double.apply(1)""",
    "branches": """def sign(x):
    if x > 0:
        y = 1
        z = y
    else:
        z = -1
    return z
sign(2)""",
    "early return": """def f(x):
    if x:
        return 1
    return 2
f(0)""",
    "loop in a function": """@decorate
def total(xs):
    result = 0
    for x in xs:
        result += x
    return result
total([1])""",
    "nested function": """def outer(x):
    y = x + 1
    def inner(z):
        return y + z
    return inner(x)
outer(1)""",
    "no return": """def bump(x):
    x.add_(1)
x = make()
bump(x)""",
    "main": """def main():
    x = 1
    print(x)
if __name__ == "__main__":
    main()
    print("done")""",
    "try": """try:
    x = 1
    print(x)
except ValueError:
    print("no")""",
    "blank lines": """with context():
    x = 1
    y = x

print(y)""",
}


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_restores(program):
    flat = "\n".join(line.strip() for line in program.split("\n"))
    assert restore_indentation(flat) == program


def test_gives_up_on_prose():
    assert restore_indentation("def f():\nand then it broke") is None
