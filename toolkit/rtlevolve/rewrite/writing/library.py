"""Verilog functions for the rewrites that need a loop. Their text is in `functions/`."""

import functools
from collections.abc import Sequence
from pathlib import Path

import jinja2

from rtlevolve.rewrite.view.elaborate import elaborate
from rtlevolve.rewrite.view.sizes import Size
from rtlevolve.rewrite.writing.terms import Term, constant, repeat
from rtlevolve.rewrite.writing.writer import Writer

_LOCALS = {
    "multiply": "multiplicand multiplier extended raised times0 times1 times2 times3 row digits "
    "digit inverse place",
    "multiply_in_tree": "multiplicand multiplier times1 times2 times3 row digits digit inverse "
    "carry place",
    "multiply_recoded": "multiplicand multiplier times1 times2 row digits digit negated total "
    "place",
    "leading_zeros": "word place",
    "shift_left": "word distance unused_low",
    "normalise": "mantissa exponent distance spare place",
    "divide": "dividend divisor remainder widened trial place",
    "mirror": "original place",
    "square": "root row total place",
    "shift_right": "operand distance moved too_high seen overflow sticky stage",
}


def call(
    writer: Writer, function: str, name: str, args: Sequence[Term], result: Size, **values: object
) -> Term:
    """Declare a function under a name like `name`, once, and call it."""
    module = writer.module
    taken = {signal.name for signal in module.signals if not signal.is_local} | {module.name}
    instances = [each for view in elaborate(module.design) for each in view.instances]
    for named in (module.parameters, module.processes, instances):
        taken |= {each.name for each in named}
    # Lint warns of a local name that hides one of the module's, its own, or an instance's.
    names = {each: f"{each}_here" if each in taken else each for each in _LOCALS[function].split()}
    template = _templates().get_template(f"{function}.v.j2")
    lines = template.render(name="NAME", result=result, **names, **values).splitlines()
    return Term(f"{writer.function(name, lines)}({', '.join(map(str, args))})", result)


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("functions")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    templates.globals.update(
        zeros=lambda size: constant(0, size),
        ones=lambda size: repeat(constant(1, 1), size),
        copies=lambda size, text: repeat(Term(text, Size(1)), size),
    )
    return templates
