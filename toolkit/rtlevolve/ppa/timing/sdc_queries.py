"""The arguments of SDC commands, and the commands that only find objects."""

import math
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from rtlevolve.core.errors import InputError
from rtlevolve.core.wording import counted
from rtlevolve.ppa.timing.constraints import Ignored
from rtlevolve.ppa.timing.sdc_objects import EVERY_REGISTER, Kind, Objects, SdcObject

_ANY: tuple[Kind, ...] = ("clock", "port", "register")
_GETTERS: dict[str, Kind] = {
    "get_clocks": "clock",
    "get_ports": "port",
    "get_nets": "port",
    "get_cells": "register",
    "get_pins": "register",
}
_NAMERS = ("get_name", "get_full_name", "get_object_name")
QUERIES = (
    *(*_GETTERS, *_NAMERS, "all_inputs", "all_outputs", "all_clocks", "all_registers"),
    *("add_to_collection", "remove_from_collection", "delete_from_list", "sizeof_collection"),
    *("get_property", "get_attribute", "get_lib_cells", "current_design"),
)


class UnhonouredError(Exception):
    """The whole command is left out. The arguments are what is at fault, and why."""


class CommandOptions:
    """A command's options, each of which may be cut short, and its other arguments."""

    def __init__(self, place: str, name: str, words: Sequence[str], ignored: list[Ignored]) -> None:
        self.place = place
        self.name = name
        self.arguments: list[str] = []
        self.options: dict[str, list[str]] = {}
        self._words = words
        self._ignored = ignored

    def parse(self, flags: str = "", valued: str = "", most: int = 1, least: int = 0) -> None:
        known = [*flags.split(), *valued.split()]
        words = iter(self._words)
        for word in words:
            if not re.match(r"-[A-Za-z]\w*$", word):
                self.arguments.append(word)
                continue
            fitting = [word] if word in known else [o for o in known if o.startswith(word)]
            if len(fitting) != 1:
                raise UnhonouredError(word, "the command is left out, for this unknown option")
            value = next(words, None) if fitting[0] in valued.split() else ""
            if value is None:
                raise InputError(f"{self.name} {word} needs a value", fix="add it")
            self.options.setdefault(fitting[0], []).append(value)
        if not least <= len(self.arguments) <= most:
            cause = f"{self.name} takes {counted(most, 'argument')} besides its options"
            raise InputError(f"{cause}, not {len(self.arguments)}", fix="put a list in braces")

    def __contains__(self, option: str) -> bool:
        return option in self.options

    def __getitem__(self, option: str) -> str:
        return self.options.get(option, [""])[-1]

    def number(self, text: str) -> float:
        try:
            if math.isfinite(value := float(text)):
                return value
        except ValueError:
            pass
        raise InputError(f"{self.name} needs a number, not '{text}'", fix="write it with no unit")

    def ignore(self, what: str, reason: str) -> None:
        self._ignored.append(Ignored(self.place, f"{self.name} {what}".strip(), reason))

    def ignore_options(self, options: str, reason: str) -> None:
        for option in filter(self.__contains__, options.split()):
            self.ignore(option, reason)

    def refuse_options(self, options: str, reason: str) -> None:
        for option in filter(self.__contains__, options.split()):
            raise UnhonouredError(option, f"{reason}, so the command is left out")


def items(text: str) -> list[str]:
    """Of a list of names, however deeply it is nested."""
    return re.findall(r'[^\s{}"]+', text)


def resolve(
    call: CommandOptions, text: str, objects: Objects, kinds: Sequence[Kind] = _ANY
) -> list[SdcObject]:
    """Handles, or patterns for the first of the kinds that has a match."""
    found: list[SdcObject] = []
    options = {
        "regexp": "-regexp" in call,
        "nocase": "-nocase" in call,
        "anywhere": "-hierarchical" in call,
    }
    for word in items(text):
        if known := objects.of_handle(word):
            matches = [known] if known.kind in kinds else objects.matching(kinds[0], known.name)
        else:
            try:
                matches = next(
                    filter(None, (objects.matching(k, word, **options) for k in kinds)), []
                )
            except re.error:
                raise InputError(f"'{word}' is no regular expression", fix="correct it") from None
        if not matches:
            call.ignore(
                known.name if known else word, f"it names no {' or '.join(kinds)} of the design"
            )
        found += matches
    return list(dict.fromkeys(found))


def query(
    call: CommandOptions, objects: Objects, clock_ports: set[tuple[str, int]]
) -> str | list[str]:
    match call.name:
        case "all_inputs" | "all_outputs":
            call.parse("-no_clocks", most=0)
            wanted = (call.name[4:-1], "inout")
            found = [port for port in objects.matching("port", "*") if port.direction in wanted]
            found = [
                port for port in found if "-no_clocks" not in call or port.bit not in clock_ports
            ]
        case "all_clocks":
            found = objects.matching("clock", "*")
        case "all_registers":
            call.parse("-cells -data_pins -clock_pins -output_pins -edge_triggered", most=0)
            found = [EVERY_REGISTER]
        case "add_to_collection" | "remove_from_collection" | "delete_from_list":
            call.parse("-unique", most=2, least=2)
            found = resolve(call, call.arguments[0], objects)
            kinds = tuple(dict.fromkeys(each.kind for each in found)) or _ANY
            others = dict.fromkeys(resolve(call, call.arguments[1], objects, kinds))
            if EVERY_REGISTER in found and others and call.name[0] != "a":
                found = objects.matching("register", "*")
            found = [each for each in found if each not in others] + list(others) * (
                call.name[0] == "a"
            )
        case "sizeof_collection":
            call.parse(least=1)
            return str(len(items(call.arguments[0])))
        case "get_lib_cells" | "current_design":
            call.parse("-quiet")
            return call.arguments[0] if call.arguments else "design"
        case name if name in _GETTERS:
            found = _get(call, objects)
        case _:
            call.parse(most=2, least=1)
            return _property(call, objects)
    return [objects.handle(each) for each in found]


def _get(call: CommandOptions, objects: Objects) -> list[SdcObject]:
    call.parse("-quiet -regexp -nocase -hierarchical", "-filter -hsc")
    found = resolve(call, " ".join(call.arguments or ["*"]), objects, [_GETTERS[call.name]])
    if "-filter" not in call:
        return found
    test = re.fullmatch(r'\s*@?(\w+)\s*([=!])[=~]\s*"?([^\s"]+)"?\s*', call["-filter"])
    if not test or not (
        test[1].endswith("name") or (test[1].endswith("direction") and call.name == "get_ports")
    ):
        raise UnhonouredError("-filter", "only a test of a name or a port's direction is read")

    def passes(each: SdcObject) -> bool:
        if test[1].endswith("name"):
            return fnmatchcase(each.name, test[3].replace("[", "[[]").replace("/", "."))
        return each.direction in (test[3], f"{test[3]}put")

    return [each for each in found if passes(each) == (test[2] == "=")]


def _property(call: CommandOptions, objects: Objects) -> str | list[str]:
    wanted = "name" if call.name in _NAMERS else call.arguments[-1]
    if wanted not in ("name", "full_name", "direction"):
        raise InputError(f"the property '{wanted}' is not known here", fix="write its value")
    found = resolve(call, call.arguments[0], objects)
    values = [each.direction if wanted == "direction" else each.name for each in found]
    return values[0] if len(values) == 1 else values
