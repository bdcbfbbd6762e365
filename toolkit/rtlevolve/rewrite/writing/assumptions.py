"""What a rewrite takes for granted about the parameters, as a generate condition."""

from collections.abc import Iterable

from rtlevolve.rewrite.view.sizes import Size
from rtlevolve.rewrite.writing.terms import UnwritableError


class Assumptions:
    def __init__(self, facts: Iterable[Size]) -> None:
        self._facts = list(facts)
        self._margins: list[Size] = []
        self._pins: list[str] = []

    @property
    def condition(self) -> str:
        """Empty if the rewrite holds at every legal value."""
        return " && ".join([*self._pins, *map(_inequality, self._margins)])

    def always(self, larger: Size, smaller: Size | int) -> bool:
        """Whether `larger >= smaller` needs no further guard."""
        return (larger - smaller).never_negative([*self._facts, *self._margins])

    def assume(self, larger: Size | int, smaller: Size | int) -> None:
        """Guard the rewrite with `larger >= smaller`, unless that always holds."""
        margin = Size.of(larger) - smaller
        if margin.value < 0:
            raise UnwritableError("a width is too small for this rewrite")
        if not self.always(margin, 0):
            self._margins = [each for each in self._margins if not each.never_negative([margin])]
            self._margins.append(margin)

    def know(self, larger: Size, smaller: Size) -> None:
        """The new text itself makes sure that `larger >= smaller`."""
        self._facts.append(larger - smaller)

    def pin(self, amount: Size) -> None:
        """Guard the rewrite with the present value of a constant that parameters decide."""
        if not amount.fixed and (pin := f"{amount} == {amount.value}") not in self._pins:
            self._pins.append(pin)


def _inequality(margin: Size) -> str:
    margin = margin if len(margin.terms) <= len(margin.expanded.terms) else margin.expanded
    larger = Size(0, tuple(term for term in margin.terms if term[1] > 0))
    if not larger.terms:
        return f"{Size(margin.constant) - margin} <= {margin.constant}"
    return f"{larger} >= {larger - margin}"
