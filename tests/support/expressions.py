"""Random modules that mix widths, signs and contexts, where Verilog's rules are least obvious."""

import random

INPUTS = {"a": (5, True), "b": (4, False), "c": (7, True), "d": (3, False), "e": (1, False)}
BINARY = ["+", "+", "-", "-", "*", "&", "|", "^", "<", ">=", "==", "&&"]


def random_module(seed, outputs=24):
    """Output `y<n>` is one random expression of the inputs and of some wires."""
    chance = random.Random(seed)
    names = dict(INPUTS)
    lines = []
    for name in [f"w{n}" for n in range(4)] + [f"y{n}" for n in range(outputs)]:
        shape = (chance.randint(2, 14), chance.random() < 0.5)
        kind = "wire" if name[0] == "w" else "output"
        lines.append(f"    {kind} {declared(name, shape)};")
        lines.append(f"    assign {name} = {expression(chance, names, 3)};")
        if kind == "wire":
            names[name] = shape
    ports = ", ".join([*INPUTS, *(f"y{n}" for n in range(outputs))])
    inputs = [f"    input {declared(name, shape)};" for name, shape in INPUTS.items()]
    return "\n".join([f"module top ({ports});", *inputs, *lines, "endmodule", ""])


def declared(name, shape):
    width, signed = shape
    return f"{'signed ' * signed}[{width - 1}:0] {name}"


def expression(chance, names, depth):
    def below():
        return expression(chance, names, depth - 1)

    name = chance.choice(list(names))
    if depth == 0 or chance.random() < 0.15:
        top = names[name][0] - 1
        part = f"{name}[{top}:{chance.randint(0, top)}]"
        constant = chance.choice(["3", "11", "4'd9", "5'sd7", "3'sb101"])
        return chance.choice([name, name, name, part, f"$signed({part})", constant])
    kind = chance.random()
    if kind < 0.62:
        return f"({below()} {chance.choice(BINARY)} {below()})"
    if kind < 0.72:
        return f"({below()} {chance.choice(['<<', '>>', '>>>'])} {chance.choice(['d', '2'])})"
    if kind < 0.87:
        return f"({chance.choice(['e', 'd[0]', 'a < c'])} ? {below()} : {below()})"
    if kind < 0.95:
        return f"({chance.choice(['-', '~', '|', '$signed', '$unsigned'])}({below()}))"
    return f"{{{name}, {chance.choice(list(names))}}}"
