"""Finds the data folders that ship with the package."""

from pathlib import Path
from typing import Literal

_PACKAGE = Path(__file__).resolve().parents[1]


def data_folder(name: Literal["rtl", "testbenches", "synth", "flows"]) -> Path:
    """A wheel holds them inside the package; a checkout holds them at its top."""
    installed = _PACKAGE / "data" / name
    return installed if installed.is_dir() else _PACKAGE.parents[1] / name
