"""Settles which SDC, or which period, a surveyed design is held to."""

import os

from rtlevolve.core.errors import RtlevolveError
from rtlevolve.hdl.design import Design
from rtlevolve.ppa.liberty.library import load_library
from rtlevolve.ppa.timing.sdc import read_sdc
from rtlevolve.project.survey import ProjectSurvey

_MOST_TRIED = 8


def settle_clock(found: ProjectSurvey, design: Design) -> None:
    """An SDC serves if it reads as it stands, for this top. Otherwise its period alone does."""
    settings = found.settings
    if "flow_config" in settings:
        # The flow gives its SDC the config's variables, the period among them.
        if "sdc" in settings:
            settings.pop("clock_period", None)
    elif "sdc" in settings:
        if fault := _fault(settings["sdc"], design):
            found.notes.append(f"{fault}; so only its clock period is taken")
            _take_period(found, settings.pop("sdc"))
    elif found.outer_sdc:
        _take_period(found, found.outer_sdc)
    elif "clock_period" not in settings and not found.names_a_pdk and found.sdc_files:
        files = found.sdc_files
        fitting = (
            [] if files[_MOST_TRIED:] else [file for file in files if not _fault(file, design)]
        )
        if len(fitting) == 1:
            found.offer("the only SDC here that fits the top", sdc=fitting[0])
        else:
            cause = (
                _fault(files[0], design) if len(files) == 1 else f"there are {len(files)} SDC files"
            )
            found.notes.append(f"no clock was taken, since {cause}: set 'sdc' or 'clock_period'")


def _fault(sdc: str, design: Design) -> str | None:
    try:
        read_sdc(sdc, design, load_library())
    except RtlevolveError as error:
        return error.headline
    return None


def _take_period(found: ProjectSurvey, sdc: str) -> None:
    files = [os.path.expanduser(os.path.expandvars(f)) for f in found.settings.get("liberty", ())]  # noqa: PTH111
    try:
        period = read_sdc(sdc, None, load_library(files), found.variables).period
    except RtlevolveError as error:
        found.notes.append(f"{error.place}: no clock was read: {error.cause}")
    else:
        found.offer(sdc, clock_period=period)
