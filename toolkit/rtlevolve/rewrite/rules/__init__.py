"""The rules, one file to a family. Importing a file registers its rules."""

from rtlevolve.rewrite.rules import (  # noqa: F401
    alu,
    comparisons,
    constants,
    multipliers,
    power,
    redundancy,
    retiming,
    reuse,
    selection,
    sharing,
    shifting,
    states,
    sums,
    widths,
)
