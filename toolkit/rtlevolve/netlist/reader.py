"""Has Yosys read a netlist, as Verilog, RTLIL or JSON, into one flat module."""

import json
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rtlevolve.core.edit import Json
from rtlevolve.core.errors import InputError, did_you_mean
from rtlevolve.core.text import TextFile
from rtlevolve.ppa.netlist import module_name
from rtlevolve.tools.scratch import scratch_folder
from rtlevolve.tools.yosys import ScriptError, run_yosys

YOSYS_SECONDS = 600


@dataclass(frozen=True)
class Form:
    file: str
    read: str
    write: str


VERILOG = Form("netlist.v", "read_verilog -sv", "write_verilog")
RTLIL = Form("netlist.il", "read_rtlil", "write_rtlil")
JSON = Form("netlist.json", "read_json", "write_json")


@dataclass(frozen=True)
class NetlistFile:
    path: str
    form: Form
    top: str
    modules: dict[str, Any]
    """As in Yosys's JSON: the top, and the modules that it holds as black boxes."""
    was_flattened: bool

    @property
    def module(self) -> Json:
        module: Json = self.modules[self.top]
        return module

    def place(self, item: Json) -> str:
        line = re.match(rf"{VERILOG.file}:(\d+)", str(item["attributes"].get("src", "")))
        return f"{self.path}:{line[1]}" if line and self.form == VERILOG else self.path


def read_source(file: TextFile, top: str | None, cells: Container[str]) -> NetlistFile:
    """Definitions of library `cells` in the file are passed over: the library's word counts."""
    form = _form_of(file)
    modules = _through_yosys(file, form, "hierarchy\nproc")
    for name in modules:
        if name in cells:
            modules[name]["attributes"]["blackbox"] = 1
    own = {name: each for name, each in modules.items() if not has_flag(each, "blackbox")}
    top = _top(file.path, own, top)
    is_nested = any(cell["type"] in own for cell in own[top]["cells"].values())
    if is_nested:
        cells_inside = (cell for module in own.values() for cell in module["cells"].values())
        for item in (*own.values(), *(cell for cell in cells_inside if cell["type"] in own)):
            if is_kept(item):
                item["attributes"]["keep_hierarchy"] = 1
        marked = TextFile(file.path, json.dumps({"modules": modules}, ensure_ascii=False))
        modules = _through_yosys(marked, JSON, "flatten -noscopeinfo")
    used = {name: modules[name] for name in _under(top, modules, cells)}
    source = NetlistFile(file.path, form, top, used, is_nested)
    if form != JSON:
        _refuse_parameters(source)
    return source


def json_text(data: bytes) -> str:
    """Yosys spells each byte that is not ASCII as an escape of eight digits, which is not JSON."""

    def mended(found: re.Match[bytes]) -> bytes:
        return bytes([int(found[1], 16)]) if found[1] else found[0]

    return re.sub(rb"\\(?:uFFFFFF(\w\w)|.)", mended, data).decode(errors="replace")


def is_kept(item: Json) -> bool:
    return has_flag(item, "keep") or has_flag(item, "dont_touch")


def has_flag(item: Json, name: str) -> bool:
    return str(item["attributes"].get(name, "")).strip().lower().strip("0") not in ("", "false")


def _refuse_parameters(source: NetlistFile) -> None:
    """Yosys's JSON drops their declarations, and whether a value is signed or real."""
    for module in source.modules.values():
        for name, cell in module["cells"].items():
            if cell["parameters"] and not cell["type"].startswith("$"):
                cause = f"{name} sets parameters of {cell['type']}, which cannot be written back"
                fix = "wrap it in a module, and declare that one here as a (* blackbox *)"
                raise InputError(cause, source.place(cell), fix)


def _form_of(file: TextFile) -> Form:
    if file.text.lstrip().startswith("{"):
        return JSON
    is_rtlil = re.search(r"(?m)^\s*(autoidx \d|wire .*\\\S+\s*$|module [\\$]\S+\s*$)", file.text)
    suffix = Path(file.path).suffix.lower()
    return RTLIL if suffix in (".il", ".rtlil") or (is_rtlil and ";" not in file.text) else VERILOG


def _through_yosys(file: TextFile, form: Form, commands: str) -> dict[str, Any]:
    with scratch_folder() as folder:
        given = json_text(file.text.encode()) if form == JSON else file.text
        (folder / form.file).write_text(given.replace("\r\n", "\n"), "utf-8")
        script = f"{form.read} {form.file}\n{commands}\nwrite_json read.json\n"
        try:
            run_yosys(script, folder, YOSYS_SECONDS)
        except ScriptError as error:
            found = re.fullmatch(rf"(?:{form.file}(:\d+)?\S* )?(.*)", error.cause)
            assert found is not None
            fix = "give a mapped netlist as Verilog, or as Yosys's RTLIL or JSON"
            raise InputError(found[2], file.path + (found[1] or ""), fix) from None
        text = json_text((folder / "read.json").read_bytes())
    modules: dict[str, Any] = json.loads(text)["modules"]
    return modules


def _top(path: str, modules: Json, named: str | None) -> str:
    if not modules:
        raise InputError("it holds no module with cells", path, "give a mapped netlist")
    if named is not None:
        if named not in modules:
            raise InputError(f"there is no module '{named}'", path, did_you_mean(named, modules))
        return named
    used = {cell["type"] for module in modules.values() for cell in module["cells"].values()}
    # Beside each copy that Yosys makes for a set of parameters, the module itself stays.
    used |= set(map(module_name, used))
    tops = [name for name, module in modules.items() if has_flag(module, "top")]
    if len(tops := tops or sorted(modules.keys() - used)) != 1:
        fix = f"name one with --top: {', '.join(sorted(tops or modules)[:8])}"
        raise InputError("it is not plain which module is the top", path, fix)
    return tops[0]


def _under(name: str, modules: Json, cells: Container[str]) -> Iterator[str]:
    yield name
    for kind in dict.fromkeys(cell["type"] for cell in modules[name]["cells"].values()):
        if kind in modules and kind not in cells:
            yield from _under(kind, modules, cells)
