"""Finds the top's instance in a waveform, and the variables that make up each of its inputs."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from rtlevolve.core.errors import InputError
from rtlevolve.hdl.elaboration.port_shapes import PortShape
from rtlevolve.ppa.power.wavefile import Variable, Wavefile, plain_name
from rtlevolve.ppa.power.workload import Workload

_MOST_NAMED = 8


@dataclass(frozen=True)
class PortPiece:
    variable: Variable
    is_reversed: bool = False


Inputs = Mapping[str, Sequence[PortPiece]]
"""Each port's pieces, least significant first."""


def find_scope(
    file: Wavefile, workload: Workload, shapes: Mapping[str, PortShape], signals: Collection[str]
) -> tuple[str, Inputs]:
    """Of the scopes that hold every input, the one that holds most of the top's `signals`."""
    scopes = file.scopes if workload.scope is None else _named(file, workload.scope)
    found = {
        scope: {n: _pieces(file, _inside(scope, n), shape) for n, shape in shapes.items()}
        for scope in scopes
    }
    fitting = [scope for scope in scopes if all(found[scope].values())]
    if not scopes:
        cause = f"the waveform has no scope '{workload.scope}'"
        choices = [s for s in file.scopes if s and _holds_all(file, s, shapes)]
        fix = f"give --waveform-scope one of: {_some(choices or file.scopes[1:])}"
        raise InputError(cause, workload.place, fix)
    if not fitting:
        raise _misfit(file, workload.place, found, shapes)
    if workload.scope is None:
        held = {s: sum(_inside(s, name) in file.variables for name in signals) for s in fitting}
        most = max(held.values())
        fitting = [scope for scope in fitting if held[scope] == most]
    # A bench and the instance in it often name the same nets alike.
    chosen = max(fitting, key=lambda scope: (scope.count("."), bool(scope)))
    if not all(_are_alike(found[scope], found[chosen]) for scope in fitting if scope != chosen):
        cause = f"several scopes fit the design, with different activity: {_some(fitting)}"
        raise InputError(cause, workload.place, "name one with --waveform-scope")
    return chosen, found[chosen]


def _named(file: Wavefile, typed: str) -> list[str]:
    """A whole path, or else the end of one."""
    wanted = plain_name(typed.strip().replace("/", ".")).strip(".")
    if wanted in file.scopes:
        return [wanted]
    return [scope for scope in file.scopes if scope.endswith(f".{wanted}")]


def _inside(scope: str, name: str) -> str:
    return plain_name(f"{scope}.{name}" if scope else name)


def _holds_all(file: Wavefile, scope: str, shapes: Mapping[str, PortShape]) -> bool:
    return all(_pieces(file, _inside(scope, name), shape) for name, shape in shapes.items())


def _pieces(file: Wavefile, name: str, shape: PortShape) -> list[PortPiece]:
    """Empty if any part is missing."""
    if (whole := file.variables.get(name)) and whole.width == shape.width:
        # The reader joins one-bit elements into a vector with the highest index on the left.
        indices = [int(select[1:-1]) for select, _ in shape.parts if select.startswith("[")]
        return [PortPiece(whole, len(indices) == shape.width and indices[0] < indices[-1])]
    pieces = []
    for select, part in reversed(shape.parts):
        if not (inner := _pieces(file, name + select, part)):
            return []
        pieces += inner
    return pieces


def _are_alike(one: Inputs, other: Inputs) -> bool:
    def variables(inputs: Inputs) -> Iterator[Variable]:
        return (piece.variable for pieces in inputs.values() for piece in pieces)

    pairs = zip(variables(one), variables(other), strict=False)
    return all(first.changes() == second.changes() for first, second in pairs)


def _misfit(
    file: Wavefile, place: str, found: Mapping[str, Inputs], shapes: Mapping[str, PortShape]
) -> InputError:
    """What is wrong with the scope that comes nearest."""

    def nearness(scope: str) -> tuple[int, int, bool]:
        named = sum(_inside(scope, name) in file.variables for name in shapes)
        return sum(map(bool, found[scope].values())), named, bool(scope)

    scope = max(found, key=nearness)
    missing = [name for name, pieces in found[scope].items() if not pieces]
    for name in missing:
        if other := file.variables.get(_inside(scope, name)):
            widths = f"{other.width} bits in the waveform and {shapes[name].width} in the design"
            return InputError(f"'{name}' has {widths}", place, "record it with the same parameters")
    cause = f"the waveform does not match the design: its scope '{scope}' lacks {_some(missing)}"
    fix = "dump the top's own scope, with every input"
    if not all(shapes[name].is_packed for name in missing):
        fix += "; many simulators leave out unpacked arrays unless told, and --testbench does not"
    return InputError(cause, place, fix)


def _some(names: Sequence[str]) -> str:
    return ", ".join(filter(None, names[:_MOST_NAMED])) + ", ..." * (len(names) > _MOST_NAMED)
