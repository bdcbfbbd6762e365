"""Liberty's syntax: nested groups of attributes. Knows nothing of what they mean."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from rtlevolve.core.errors import InputError
from rtlevolve.core.text import line_of

# Atomic groups: before 3.11.5, Python misplaces the end of a group that is repeated possessively.
_GAP = r"(?>(?:[\s\\]++|/\*.*?\*/|//[^\n]*+)*)"
_STATEMENT = re.compile(
    rf"""{_GAP}(?:
        (?P<close>\}}) | ; | (?P<end>\Z)
      | (?P<name>[\w.]++){_GAP}(?:
            :{_GAP}(?P<value>"[^"]*+"|(?>(?:[^;\n{{}}/"]++|/(?![*/]))+))
          | \((?P<arguments>(?>(?:"[^"]*+"|[^()"{{}};]++)*))\){_GAP}(?P<open>\{{)?
        )[ \t]*+;?
    )""",
    re.VERBOSE | re.DOTALL,
)
_DEEPEST = 32
_FIX = "check that this is a whole Liberty (.lib) file"


class MalformedError(Exception):
    """A fault at an offset. Whoever holds the file's name and text turns it into a message."""

    def __init__(self, cause: str, offset: int) -> None:
        super().__init__(cause, offset)
        self.cause = cause
        self.offset = offset

    def placed(self, path: str, text: str) -> InputError:
        return InputError(self.cause, f"{path}:{line_of(text, self.offset)}", _FIX)


@dataclass(slots=True)
class Group:
    kind: str
    arguments: str = ""
    """As written between the brackets."""
    values: dict[str, str] = field(default_factory=dict)
    """`name : value;`, as written."""
    calls: list[tuple[str, str]] = field(default_factory=list)
    """`name (arguments);`, as written."""
    groups: list["Group"] = field(default_factory=list)
    start: int = 0

    @property
    def names(self) -> list[str]:
        return split(self.arguments)

    @property
    def name(self) -> str:
        return next(iter(self.names), "")

    def text(self, name: str) -> str:
        return self.values.get(name, "").strip('" \t\r').replace("\\\n", "")

    def flag(self, name: str) -> bool:
        return self.text(name).lower() == "true"

    def number(self, name: str, default: float = 0.0) -> float:
        if name not in self.values:
            return default
        numbers = self.numbers(name, self.values[name])
        if len(numbers) != 1:
            raise MalformedError(f"'{name}' must be one number", self.start)
        return numbers[0]

    def numbers(self, name: str, written: str) -> list[float]:
        """The numbers in `written`, which is the text of this group's attribute `name`."""
        try:
            numbers = list(map(float, split(written)))
        except ValueError:
            numbers = [float("nan")]
        if not abs(sum(numbers)) < float("inf"):
            cause = f"'{name}' of this {self.kind} holds something that is not a number"
            raise MalformedError(cause, self.start)
        return numbers

    def call(self, name: str) -> str | None:
        return next((written for called, written in self.calls if called == name), None)

    def all(self, kind: str) -> list["Group"]:
        return [group for group in self.groups if group.kind == kind]

    def first(self, kind: str) -> "Group | None":
        return next(iter(self.all(kind)), None)

    def write(self, without: Collection[str] = ()) -> str:
        """Liberty text, less the groups of the kinds in `without`."""
        parts = [f"{self.kind} ({self.arguments}) {{\n"]
        parts += [f"{name} : {value};\n" for name, value in self.values.items()]
        parts += [f"{name} ({text.replace(' ' * 8, ' ')});\n" for name, text in self.calls]
        parts += [group.write(without) for group in self.groups if group.kind not in without]
        return "".join(parts) + "}\n"


def split(written: str) -> list[str]:
    return written.replace('"', " ").replace(",", " ").replace("\\", " ").split()


def parse(text: str) -> Group:
    """The file's statements, as the contents of one nameless group."""
    open_groups = [Group("")]
    offset = 0
    while found := _STATEMENT.match(text, offset):
        offset = found.end()
        group = open_groups[-1]
        close, end, name, value, arguments, opens = found.groups()
        if value is not None:
            group.values[name] = value.strip()
        elif opens:
            if len(open_groups) > _DEEPEST:
                raise MalformedError("groups are nested too deeply", offset)
            inner = Group(name, arguments, start=found.start("name"))
            group.groups.append(inner)
            open_groups.append(inner)
        elif name:
            group.calls.append((name, arguments))
        elif close:
            if len(open_groups) == 1:
                raise MalformedError("this '}' closes no group", offset)
            open_groups.pop()
        elif end is not None:
            if len(open_groups) > 1:
                cause = f"the file ends inside this {group.kind} group"
                raise MalformedError(cause, group.start)
            return group
    rest = text[offset : offset + 400]
    shown = rest.strip().partition("\n")[0][:40]
    offset += len(rest) - len(rest.lstrip())
    raise MalformedError(f"expected a Liberty attribute or group, found {shown!r}", offset)
