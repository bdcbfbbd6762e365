"""Writes rtlevolve.toml, and the make rules that use it."""

import importlib.util
import json
import re
from collections.abc import Iterator
from pathlib import Path

import jinja2

from rtlevolve.config import CONFIG_FILE, CONFIG_VERSION, Settings
from rtlevolve.core.data import data_folder
from rtlevolve.core.errors import InputError
from rtlevolve.core.wording import counted
from rtlevolve.project.clock import settle_clock
from rtlevolve.project.survey import ProjectSurvey
from rtlevolve.tools.versions import pip_line

_RULES = "rtlevolve.mk"
_INCLUDE = f"include {_RULES}"


def scaffold(found: ProjectSurvey, *, force: bool) -> Iterator[str]:
    """Write what is missing, and say what was done. No file of the user's is changed."""
    if Path(CONFIG_FILE).exists() and not force:
        raise InputError("it exists already", CONFIG_FILE, "edit it, or replace it with --force")
    if not found.has_sources:
        fix = "\n  note: ".join(["name it: rtlevolve init FILE...", *found.notes])
        raise InputError("no Verilog was found here", fix=fix)
    remark = _try_out(found)
    Path(CONFIG_FILE).write_text(_render(found), encoding="utf-8")
    yield f"Wrote {CONFIG_FILE}: {remark}"
    if "flow" in found.settings and importlib.util.find_spec("librelane") is None:
        found.notes.append(f'flow = "librelane" needs LibreLane: {pip_line("librelane")}')
    yield from (f"note: {note}" for note in dict.fromkeys(found.notes) if note not in remark)
    if not Path(_RULES).exists():
        Path(_RULES).write_bytes((data_folder("flows") / _RULES).read_bytes())
        yield f"Wrote {_RULES}"
    makefiles = [Path(name) for name in ("GNUmakefile", "makefile", "Makefile")]
    if (makefile := next((path for path in makefiles if path.exists()), None)) is None:
        Path("Makefile").write_text(f"{_INCLUDE}\n")
        yield "Wrote Makefile"
    elif _RULES.encode() not in makefile.read_bytes():
        yield f"For make targets, add this line at the end of your {makefile}: {_INCLUDE}"


def _try_out(found: ProjectSurvey) -> str:
    """A design that does not load yet still gets its file, since that is where to mend it."""
    try:
        design = Settings.of(**found.settings).design()
    except InputError as error:
        return f"it needs an edit before the first run.\n{error}"
    found.offer("the hierarchy", top=design.top)
    settle_clock(found, design)
    return f"top {design.top}, in {counted(len(design.files), 'file')}"


def _render(found: ProjectSurvey) -> str:
    environment = jinja2.Environment(keep_trailing_newline=True, undefined=jinja2.StrictUndefined)
    environment.filters["toml"] = _toml
    environment.filters["one_line"] = lambda text: re.sub(r"[\x00-\x1f\x7f]", " ", text)
    template = Path(__file__).with_name(f"{CONFIG_FILE}.j2").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        version=CONFIG_VERSION, settings=found.settings, origins=found.origins
    )


def _toml(value: object) -> str:
    """Strings and lists of them are spelt in TOML as in JSON."""
    if isinstance(value, float):
        return f"{value:.6g}"
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) < 60 else json.dumps(value, ensure_ascii=False, indent=4)
