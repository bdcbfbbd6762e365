"""The rules, one file to a family. Importing a file registers its rules."""

from rtlevolve.rewrite.rules import (  # noqa: F401
    constants,
    sharing,
    widths,
)
