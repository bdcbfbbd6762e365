"""Renders reports from templates. Whatever a template is given comes out as text."""

import base64
import hashlib
import re
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from rtlevolve.core import wording

TEMPLATES = Path(__file__).with_name("templates")


class Markdown(str):
    """Text that is Markdown already, and is not escaped again."""


def render(template: Path, **values: object) -> str:
    """An .html template may extend "frame.html" and import "charts.html" and "tables.html"."""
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
        prose=_markdown_prose if is_markdown else _html_prose,
        code=_code_span,
        fenced=_code_block,
        verbatim=Markdown,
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
    line = wording.printable(re.sub(r"\s+", " ", str(value)))
    text = re.sub(r"[\\`*\[\]<>|&#~!$]|(?<!\w)_|_(?!\w)", r"\\\g<0>", line)
    # A word joiner stops a forge from making a mention or a link of it.
    return re.sub(r"@|:(?=//)|(?<=www)\.", "\\g<0>\u2060", text)


def _pieces(text: str) -> list[tuple[bool, str]]:
    """Titles and reasons put signal names in backticks. Each piece says whether it is one."""
    parts = re.split(r"`([^`]+)`", wording.one_line(text))
    return [(bool(index % 2), part) for index, part in enumerate(parts)]


def _html_prose(text: str) -> Markup:
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(p) if is_code else escape(p) for is_code, p in _pieces(text))


def _markdown_prose(text: str) -> Markdown:
    # Two code spans that touched would run into one another, so they are kept apart.
    parts = (
        _code_span(p) if is_code else _as_markdown(p) or "\u2060" for is_code, p in _pieces(text)
    )
    return Markdown("".join(parts).strip("\u2060"))


def _code_span(value: object) -> Markdown:
    text = wording.one_line(str(value))
    fence, space = wording.code_fence(text, 1), " " * ("`" in text)
    return Markdown(f"{fence}{space}{text}{space}{fence}")


def _code_block(text: str, language: str = "") -> Markdown:
    fence = wording.code_fence(text, 3)
    return Markdown(
        "\n".join([fence + language, wording.printable_lines(text.rstrip("\n")), fence])
    )
