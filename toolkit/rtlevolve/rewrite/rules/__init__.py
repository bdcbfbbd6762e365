"""The rules, one file to a family. Importing a file registers its rules."""

from rtlevolve.rewrite.rules import (  # noqa: F401
    alu,
    comparisons,
    constants,
    counters,
    differences,
    gating,
    multipliers,
    normalising,
    power,
    radix_4,
    redundancy,
    register_files,
    retiming,
    reuse,
    selection,
    sharing,
    shifting,
    states,
    sums,
    widths,
)
