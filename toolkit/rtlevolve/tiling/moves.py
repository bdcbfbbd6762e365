"""Mutations of a heuristic's text. Each draws at random, and returns None if it does not apply."""

import ast
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

from rtlevolve.core.edit import Replacement
from rtlevolve.tiling.accelerator import K, M, N
from rtlevolve.tiling.idioms import ROOM_NAMES, others
from rtlevolve.tiling.legality import ORDERS, Shape
from rtlevolve.tiling.outline import FunctionOutline, StatementPlace, assigned


@dataclass(frozen=True)
class Draw:
    """What a move works from."""

    code: FunctionOutline
    random: Random
    shapes: Sequence[Shape]
    """The training shapes. Thresholds fall among them, so that a condition splits them."""
    relatives: Sequence[FunctionOutline]

    def size(self, least: float, most: float) -> int:
        """Log-uniform, and more often than not a round number."""
        value = math.exp(self.random.uniform(math.log(least), math.log(max(least, most))))
        return _rounded(value, self.random.choice((1, 1, 2, 3)))

    def tile_size(self, axis: int) -> int:
        step, largest = self.code.idioms.accelerator.steps[axis], self.code.idioms.largest(axis)
        reach = min(largest, self.random.choice(self.shapes)[axis] * 2)
        size = min(largest, self.size(max(step, reach // 32), reach))
        return max(step, size - size % step)

    def limit(self, axis: int) -> int | str:
        """A bound on a tile: a number, a share of its dimension, or a share of a buffer."""
        idioms, other = self.code.idioms, self.random.choice(others(axis))
        area = _rounded(self.tile_size(axis) * self.tile_size(other), 2)
        limits: list[int | str] = [
            self.tile_size(axis),
            f"cdiv({idioms.sizes[axis]}, {self.size(2, 12)})",
            f"{area} // {idioms.tiles[other]}",
        ]
        return self.random.choices(limits, (3, 1, 1))[0]

    def condition(self) -> str:
        sizes, tiles = self.code.idioms.sizes, self.code.idioms.tiles
        first, second = self.random.sample((M, N, K), 2)
        shape, relation = self.random.choice(self.shapes), self.random.choice(("<=", ">"))
        conditions = (
            f"{sizes[first]} {relation} {_rounded(shape[first], 2)}",
            f"{sizes[first]} * {sizes[second]} {relation} "
            f"{_rounded(shape[first] * shape[second], 2)}",
            f"{sizes[first]} {relation} {sizes[second]}",
            f"{sizes[first]} {relation} {tiles[first]}",
        )
        return self.random.choices(conditions, (5, 1, 1, 2))[0]

    def sometimes_guarded(self, lines: list[str], chance: float) -> list[str]:
        if self.random.random() >= chance:
            return lines
        return [f"if {self.condition()}:", *self.code.indented(lines)]

    def place_knowing(self, lines: list[str]) -> StatementPlace | None:
        """Somewhere that the tiles which `lines` read have been set. Later places are likelier."""
        needed = set(re.findall(r"\w+", "\n".join(lines))) & set(self.code.idioms.tiles)
        places = self.code.places
        for index, place in enumerate(places):
            if not needed:
                later = places[index:]
                return self.random.choice(self.random.choice((later, later, later[-2:])))
            if isinstance(place.statement, ast.Assign):
                needed -= assigned(place.statement)
        return None


@dataclass(frozen=True)
class Alteration:
    title: str
    replacements: Sequence[Replacement]


Move = Callable[[Draw], Alteration | None]
MOVES: dict[str, list[tuple[Move, float]]] = {"numeric": [], "structural": []}


def move(kind: str, weight: float) -> Callable[[Move], Move]:
    def register(function: Move) -> Move:
        MOVES[kind].append((function, weight))
        return function

    return register


@move("numeric", 1)
def tune_number(draw: Draw) -> Alteration | None:
    numbers = [
        (node, node.value)
        for node in draw.code.expressions
        if isinstance(node, ast.Constant) and type(node.value) is int
    ]
    if not numbers:
        return None
    # Ones are mostly steps and floors, which are seldom worth changing.
    node, old = draw.random.choices(numbers, [1 + 9 * (value > 1) for _, value in numbers])[0]
    spread = draw.random.choice((0.15, 0.5, 1.0))
    scaled = max(1, min(old, 1 << 64)) * math.exp(draw.random.gauss(0, spread))
    new = _rounded(scaled, draw.random.choice((1, 2, 3, 4)))
    if new == old:
        new = draw.random.choice((old * 2, max(1, old // 2)))
    return Alteration(f"Change {old} to {new}", [draw.code.replace(node, str(new))])


@move("structural", 3)
def shrink_tile(draw: Draw) -> Alteration | None:
    """A smaller tile starts sooner, and leaves room that another may take."""
    idioms, axis = draw.code.idioms, draw.random.randrange(3)
    lines = [idioms.shrink(axis, draw.limit(axis))]
    if draw.random.random() < 0.3:
        lines.append(idioms.fill(draw.random.choice(others(axis))))
    return _insert(draw, f"Shrink {idioms.tiles[axis]}", draw.sometimes_guarded(lines, 0.6))


@move("structural", 1)
def fill_buffers(draw: Draw) -> Alteration | None:
    idioms, axis = draw.code.idioms, draw.random.randrange(3)
    lines = draw.sometimes_guarded([idioms.fill(axis)], 0.5)
    return _insert(draw, f"Grow {idioms.tiles[axis]} into the room left", lines)


@move("structural", 1)
def balance_tiles(draw: Draw) -> Alteration | None:
    idioms, axis = draw.code.idioms, draw.random.randrange(3)
    lines = draw.sometimes_guarded([idioms.balance(axis)], 0.3)
    return _insert(draw, f"Cut {idioms.sizes[axis]} into equal tiles", lines)


@move("structural", 2)
def favour_dimension(draw: Draw) -> Alteration | None:
    """A dimension that is whole keeps an operand in its buffer from one step to the next."""
    idioms, axis = draw.code.idioms, draw.random.randrange(3)
    most = draw.tile_size(axis)
    lines = idioms.favour(axis, most)
    if draw.random.random() < 0.5:
        lines = [f"if {idioms.sizes[axis]} <= {most}:", *draw.code.indented(lines)]
        return _insert(draw, f"Keep a small {idioms.sizes[axis]} whole", lines)
    return _insert(
        draw, f"Give {idioms.tiles[axis]} first claim", draw.sometimes_guarded(lines, 0.6)
    )


@move("structural", 2)
def vary_number_by_shape(draw: Draw) -> Alteration | None:
    """tn = fit(n, 256, COLS)  ->  tn = fit(n, 128 if m > 512 else 256, COLS)"""
    numbers = [
        (argument, argument.value)
        for node in draw.code.expressions
        if isinstance(node, ast.Call)
        for argument in node.args
        if isinstance(argument, ast.Constant) and type(argument.value) is int and argument.value > 1
    ]
    if not numbers:
        return None
    node, old = draw.random.choice(numbers)
    text = f"{draw.size(max(1, old / 6), old * 6)} if {draw.condition()} else {old}"
    return Alteration(f"Make {old} depend on the shape", [draw.code.replace(node, text)])


@move("structural", 1)
def change_order(draw: Draw) -> Alteration | None:
    choices = [
        node
        for node in draw.code.expressions
        if _is_order(node) or (isinstance(node, ast.IfExp) and _is_order(node.body))
    ]
    if not choices:
        return None
    node = draw.random.choice(choices)
    likely = draw.random.choice((ORDERS[:2], ORDERS if draw.code.idioms.accelerator.spill else ()))
    first, second = draw.random.sample(likely or ORDERS[:2], 2)
    text = f'"{first}"'
    if draw.random.random() < 0.5 and isinstance(node, ast.IfExp):
        text += f' if {draw.condition()} else "{second}"'
    elif draw.random.random() < 0.5:
        text = f"({text} if {draw.condition()} else {draw.code.text(node)})"
    return Alteration("Change the loop order", [draw.code.replace(node, text)])


@move("structural", 1)
def change_condition(draw: Draw) -> Alteration | None:
    tests = [
        place.statement.test for place in draw.code.places if isinstance(place.statement, ast.If)
    ]
    tests += [node.test for node in draw.code.expressions if isinstance(node, ast.IfExp)]
    if not tests:
        return None
    test, text = draw.random.choice(tests), draw.condition()
    if isinstance(test, ast.Compare) and draw.random.random() < 0.6:
        text = f"{draw.code.text(test)} {draw.random.choice(('and', 'or'))} {text}"
    return Alteration("Change a condition", [draw.code.replace(test, text)])


@move("structural", 0.5)
def guard_statement(draw: Draw) -> Alteration | None:
    statements = [p.statement for p in draw.code.places if isinstance(p.statement, ast.Assign)]
    if not statements:
        return None
    statement = draw.random.choice(statements)
    lines = draw.sometimes_guarded(draw.code.lines(statement), 1)
    return Alteration("Make a statement conditional", [draw.code.rewrite(statement, lines)])


@move("structural", 1)
def move_statement(draw: Draw) -> Alteration | None:
    if len(draw.code.places) < 3:
        return None
    moved, target = (place.statement for place in draw.random.sample(draw.code.places, 2))
    if isinstance(moved, ast.Return) or target in ast.walk(moved):
        return None
    changes = [draw.code.insert(target, draw.code.lines(moved)), draw.code.rewrite(moved, [])]
    return Alteration("Move a statement", changes)


@move("structural", 1.5)
def delete_statement(draw: Draw) -> Alteration | None:
    places = [p for p in draw.code.places if len(p.block) > 1 and p not in draw.code.returns]
    if not places:
        return None
    statement = draw.random.choice(places).statement
    if isinstance(statement, ast.If) and not statement.orelse and draw.random.random() < 0.4:
        body = draw.code.lines(*statement.body)
        return Alteration("Drop a condition", [draw.code.rewrite(statement, body)])
    return Alteration("Delete a statement", [draw.code.rewrite(statement, [])])


@move("structural", 0.7)
def simplify_expression(draw: Draw) -> Alteration | None:
    """Keeps one operand in place of the whole."""
    choices = [(node, part) for node in draw.code.expressions for part in _alternatives(node)]
    if not choices:
        return None
    node, part = draw.random.choice(choices)
    return Alteration("Simplify an expression", [draw.code.replace(node, draw.code.text(part))])


@move("structural", 1)
def borrow_statement(draw: Draw) -> Alteration | None:
    """Crossover: a statement that a relative has and this heuristic lacks."""
    own = {tuple(draw.code.lines(place.statement)) for place in draw.code.places}
    theirs = [other.lines(place.statement) for other in draw.relatives for place in other.places]
    new = [lines for lines in theirs if tuple(lines) not in own]
    return _insert(draw, "Borrow a relative's statement", draw.random.choice(new)) if new else None


def name_the_tiles(code: FunctionOutline) -> Alteration | None:
    """return min(m, 64), 64, 64, "mnk"  ->  tm = min(m, 64) and so on, so that moves can apply."""
    changes = []
    for place in code.returns:
        assert isinstance(place.statement, ast.Return)
        if isinstance(answer := place.statement.value, ast.Tuple) and len(answer.elts) == 4:
            *sizes, order = map(code.text, answer.elts)
            pairs = zip(code.idioms.tiles, sizes, strict=True)
            lines = [f"{tile} = {size}" for tile, size in pairs if tile != size]
            lines.append(f"return {', '.join(code.idioms.tiles)}, {order}")
            changes.append(code.rewrite(place.statement, lines))
    return Alteration("Name the tile sizes", changes) if changes else None


def _insert(draw: Draw, title: str, lines: list[str]) -> Alteration | None:
    place = draw.place_knowing(lines)
    return Alteration(title, [draw.code.insert(place.statement, lines)]) if place else None


def _alternatives(node: ast.expr) -> Sequence[ast.expr]:
    match node:
        case ast.IfExp():
            return node.body, node.orelse
        case ast.BoolOp():
            return node.values
        case ast.Call(func=ast.Name(id="min" | "max")):
            # The buffers' limits stay: dropping one only makes illegal tilings.
            names = {name.id for name in ast.walk(node) if isinstance(name, ast.Name)}
            return node.args if names.isdisjoint(ROOM_NAMES) else ()
    return ()


def _is_order(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value in ORDERS


def _rounded(value: float, bits: int) -> int:
    """The nearest positive integer with so many significant bits."""
    unit: int = 2 ** max(0, math.floor(math.log2(max(1, value))) + 1 - bits)
    return max(1, round(value / unit) * unit)
