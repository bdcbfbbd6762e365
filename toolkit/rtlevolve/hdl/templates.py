"""Verilog that is kept as Jinja templates beside the code that fills them."""

import functools

import jinja2

from rtlevolve.hdl.lexical import spelled


@functools.cache
def template(package: str, name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package, "."),
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["spelled"] = spelled
    return environment.get_template(name)
