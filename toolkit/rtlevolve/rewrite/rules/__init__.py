"""The rules, one file to a family. Importing a file registers its rules."""

from rtlevolve.rewrite.rules import (  # noqa: F401
    comparisons,
    constants,
    power,
    redundancy,
    retiming,
    reuse,
    selection,
    sharing,
    states,
    widths,
)
