"""Renders reports from templates. Whatever a template is given comes out as text."""

import base64
import hashlib
import re
from pathlib import Path

import jinja2

from rtlevolve.review import wording

TEMPLATES = Path(__file__).with_name("templates")


class Markdown(str):
    """Text that is Markdown already, and is not escaped again."""


def render(template: Path, **values: object) -> str:
    """An .html template may extend "frame.html" and import "charts.html"."""
    is_markdown = template.suffix == ".md"
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, TEMPLATES]),
        autoescape=not is_markdown,
        finalize=_as_markdown if is_markdown else None,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        figure=wording.figure,
        percent=wording.percent,
        counted=wording.counted,
        one_line=wording.one_line,
        code=_code_span,
        fenced=_code_block,
    )
    script = (TEMPLATES / "frame.js").read_text(encoding="utf-8")
    environment.globals.update(
        change=wording.change,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return environment.get_template(template.name).render(values)


def _as_markdown(value: object) -> str:
    if isinstance(value, Markdown):
        return value
    text = re.sub(r"[\\`*\[\]<>|&#~!$]|(?<!\w)_|_(?!\w)", r"\\\g<0>", wording.one_line(str(value)))
    # A word joiner stops a forge from making a mention or a link of it.
    return re.sub(r"@|:(?=//)|(?<=www)\.", "\\g<0>\u2060", text)


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code_span(value: object) -> Markdown:
    text = wording.one_line(str(value))
    fence, space = _fence(text, 1), " " * ("`" in text)
    return Markdown(f"{fence}{space}{text}{space}{fence}")


def _code_block(text: str, language: str = "") -> Markdown:
    lines = (wording.printable(line.rstrip("\r")) for line in text.rstrip("\n").split("\n"))
    fence = _fence(text, 3)
    return Markdown("\n".join([fence + language, *lines, fence]))
