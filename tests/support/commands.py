"""Runs the command line as a user would."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner

from rtlevolve.cli import main

ROOT = Path(__file__).resolve().parents[2]


def invoke(*arguments, **options):
    """In this process, which saves the imports. Has exit_code, stdout and stderr."""
    return CliRunner().invoke(main, [str(argument) for argument in arguments], **options)


def start(*arguments, cwd=None, **variables):
    """In a process of its own, for signals and the environment."""
    return subprocess.Popen(
        [sys.executable, "-m", "rtlevolve", *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, "PYTHONPATH": str(ROOT / "toolkit"), **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell starts a background job with Ctrl-C ignored, which children would inherit.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
